"""A fitted method. Its items are images (n, height, width) or vectors (n, length)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from sweep.arrays import Floats, Indices
from sweep.methods.linalg import Axes, Panels


class Basis(ABC):
    """A linear projection of items, less their training mean.

    Args:
        components: the axes that were kept, as rows.
        most_dims: the largest dimension that the training data can give.
        eigenvalues: of the axes, where they have any.

    Attributes:
        dim: the dimension that was kept.
        picks, criterion: only after forward selection; see `pca_fs.select_forward`.
    """

    first_panel = 12
    batch_pixels = 200_000  # how much to transform at once: here, what stays in the core's cache
    picks: Indices | None = None
    criterion: Floats | None = None

    def __init__(
        self, mean: Floats, components: Floats, most_dims: int, eigenvalues: Floats | None = None
    ) -> None:
        self.mean, self.most_dims, self.eigenvalues = mean, most_dims, eigenvalues
        self.dim = len(components)
        self._axes = Panels(components, self.first_panel, "F")
        self._projected_mean = self._project(mean[None])

    @property
    def components(self) -> Floats:
        return self._axes.axes

    @property
    def batch_size(self) -> int:
        """How many items to transform at once. Another size may change the last bits."""
        return 1 + self.batch_pixels // self.mean.size

    def transform(self, items: Floats, divisors: Floats | None = None) -> Floats:
        """The features (n, features) of the items, or of each over its divisor."""
        if items.shape[1:] != self.mean.shape:
            raise ValueError(f"each item must have shape {self.mean.shape}, got {items.shape[1:]}")
        features = self._project(np.asarray(items, np.float64))
        if divisors is not None:
            features /= divisors[:, None]
        features -= self._projected_mean  # far cheaper than centring the items
        return features

    def inverse_transform(self, features: Floats) -> Floats:
        """The items nearest to the mean that have the given features."""
        return self._reconstruct(features).reshape(-1, *self.mean.shape) + self.mean

    @abstractmethod
    def _project(self, items: Floats) -> Floats:
        """A new array (n, features)."""

    @abstractmethod
    def _reconstruct(self, features: Floats) -> Floats: ...


@dataclass(frozen=True, eq=False)
class ProductBasis:
    """Gives items' features from their inner products with the training items.

    Attributes:
        mixtures: (dimension, training items): each axis as a weighted sum of those items.
        projected_mean: the features of the mean item, were it not subtracted.
    """

    mixtures: Floats
    projected_mean: Floats
    most_dims: int
    picks = None

    @property
    def dim(self) -> int:
        return len(self.mixtures)

    def from_products(self, products: Floats) -> Floats:
        """`products` is (n, training items)."""
        return np.ascontiguousarray((Panels(self.mixtures) @ products.T).T) - self.projected_mean


class VectorBasis(Basis):
    """Projects the flattened item on `components` (dimension, pixels): a feature for each.

    Attributes:
        by_products: the same projection, where the components were made as sums of training items.
    """

    first_panel = 32
    batch_pixels = 4_000_000  # the axes are large, so each pass over them should serve many images

    def __init__(
        self, mean: Floats, axes: Axes, most_dims: int, eigenvalues: Floats | None = None
    ) -> None:
        super().__init__(mean, axes.components, most_dims, eigenvalues)
        self.by_products = None
        if axes.mixtures is not None:
            self.by_products = ProductBasis(axes.mixtures, self._projected_mean, most_dims)

    def _project(self, items: Floats) -> Floats:
        return self._axes.project(np.ascontiguousarray(items).reshape(len(items), self.mean.size))

    def _reconstruct(self, features: Floats) -> Floats:
        return features @ np.linalg.pinv(self.components.T)


class ColumnBasis(Basis):
    """Projects the image's rows on `components` (dimension, width): a column for each.

    The features are those columns, one after another.
    """

    def _project(self, items: Floats) -> Floats:
        columns = self._axes.project_rows(np.ascontiguousarray(items))
        return columns.reshape(len(items), self.dim * items.shape[1])

    def _reconstruct(self, features: Floats) -> Floats:
        columns = features.reshape(len(features), self.dim, -1)
        return columns.transpose(0, 2, 1) @ np.linalg.pinv(self.components.T)
