"""A fitted method. Its items are images (n, height, width) or vectors (n, length)."""

from abc import ABC, abstractmethod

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
        self._axes = Panels(components, self.first_panel)
        self._projected_mean = self._project(mean[None])

    @property
    def components(self) -> Floats:
        return self._axes.padded[: self._axes.count]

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


class VectorBasis(Basis):
    """Projects the flattened item on `components` (dimension, pixels): a feature for each.

    Attributes:
        mixtures: (dimension, training items), where the components were made as sums of those.
    """

    first_panel = 32
    batch_pixels = 4_000_000  # the axes are large, so each pass over them should serve many images

    def __init__(
        self, mean: Floats, axes: Axes, most_dims: int, eigenvalues: Floats | None = None
    ) -> None:
        super().__init__(mean, axes.components, most_dims, eigenvalues)
        self.mixtures = axes.mixtures

    def from_products(self, products: Floats) -> Floats:
        """Items' features, from their inner products (n, training items) with the training set."""
        assert self.mixtures is not None
        return np.ascontiguousarray((Panels(self.mixtures) @ products.T).T) - self._projected_mean

    def _project(self, items: Floats) -> Floats:
        rows = items.reshape(len(items), self.mean.size)
        return np.ascontiguousarray((self._axes @ rows.T).T)

    def _reconstruct(self, features: Floats) -> Floats:
        return features @ np.linalg.pinv(self.components.T)


class ColumnBasis(Basis):
    """Projects the image's rows on `components` (dimension, width): a column for each.

    The features are those columns, one after another.
    """

    def _project(self, items: Floats) -> Floats:
        count, height, width = items.shape
        columns = self._axes @ items.reshape(-1, width).T
        by_image = columns.reshape(self.dim, count, height).transpose(1, 0, 2)
        return np.ascontiguousarray(by_image).reshape(count, self.dim * height)

    def _reconstruct(self, features: Floats) -> Floats:
        columns = features.reshape(len(features), self.dim, -1)
        return columns.transpose(0, 2, 1) @ np.linalg.pinv(self.components.T)
