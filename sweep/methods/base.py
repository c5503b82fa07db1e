"""The scikit-learn transformer that the methods build on."""

from abc import ABC, abstractmethod
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from sweep.arrays import Floats
from sweep.methods.linalg import Panels


class Subspace(TransformerMixin, BaseEstimator, ABC):
    """A linear projection of grey images, less their training mean.

    Args:
        n_components: the dimension. If the data gives fewer, those are kept.

    Attributes:
        mean_: (height, width), the mean training image.
        n_components_: the dimension that was kept.
        max_components_: the largest dimension that the training data can give.
    """

    mean_: Floats
    _axes: Panels
    first_panel = 12
    batch_pixels = 200_000  # how much to transform at once: here, what stays in the core's cache

    def __init__(self, n_components: int = 10) -> None:
        self.n_components = n_components

    @property
    def components_(self) -> Floats:
        """The axes, as rows."""
        return self._axes.padded[: self._axes.count]

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the axes from images (n, height, width) and, where needed, their subjects (n,)."""
        self._fit(self._centre(X), y)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The features (n, features) of images (n, height, width)."""
        if not hasattr(self, "_axes"):  # the full check is slower than a small batch
            check_is_fitted(self, "_axes")
        images = np.asarray(X, dtype=np.float64)
        if images.shape[1:] != self.mean_.shape:
            raise ValueError(f"X must have shape (n, *{self.mean_.shape}), got {images.shape}")
        features = self._project(images)
        features -= self._projected_mean  # far cheaper than centring the images
        return features

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """The images nearest to the mean that have the given features."""
        check_is_fitted(self)
        return self._reconstruct(np.asarray(X, dtype=np.float64)) + self.mean_

    def _centre(self, X: ArrayLike) -> Floats:
        images = np.asarray(X, dtype=np.float64)
        if not isinstance(self.n_components, Integral) or self.n_components < 1:
            raise ValueError(f"n_components must be an integer from 1, got {self.n_components!r}")
        if images.ndim != 3:
            raise ValueError(f"X must have shape (n, height, width), got {images.shape}")
        self.mean_ = images.mean(axis=0)
        if not np.isfinite(self.mean_).all():
            raise ValueError("X holds NaN or infinite pixels")
        return images - self.mean_

    def _limit(self, most: int) -> int:
        self.max_components_, self.n_components_ = most, min(self.n_components, most)
        return self.n_components_

    def _use(self, components: Floats) -> None:
        self._axes = Panels(components, self.first_panel)
        self._projected_mean = self._project(self.mean_[None])

    def _subjects(self, y: ArrayLike | None) -> Any:
        if y is None or len(np.unique(y)) == np.size(y):
            raise ValueError(f"{type(self).__name__} needs y, with two images of some subject")
        return np.asarray(y)

    @abstractmethod
    def _fit(self, centred: Floats, y: ArrayLike | None) -> None:
        """Call `_limit` with what the data can give, then `_use` with the axes."""

    @abstractmethod
    def _project(self, images: Floats) -> Floats: ...

    @abstractmethod
    def _reconstruct(self, features: Floats) -> Floats: ...


class VectorSubspace(Subspace):
    """Projects the flattened image on `components_` (dimension, pixels): a feature for each."""

    first_panel = 32
    batch_pixels = 4_000_000  # the axes are large, so each pass over them should serve many images

    def _project(self, images: Floats) -> Floats:
        pixels = images.reshape(len(images), -1)
        return np.ascontiguousarray((self._axes @ pixels.T).T)

    def _reconstruct(self, features: Floats) -> Floats:
        return (features @ np.linalg.pinv(self.components_.T)).reshape(-1, *self.mean_.shape)


class ColumnSubspace(Subspace):
    """Projects the image's rows on `components_` (dimension, width): a column for each.

    The features are those columns, one after another. `eigenvalues_` has an entry for each.
    """

    def _project(self, images: Floats) -> Floats:
        count, height, width = images.shape
        columns = self._axes @ images.reshape(-1, width).T
        by_image = columns.reshape(-1, count, height).transpose(1, 0, 2)
        return np.ascontiguousarray(by_image).reshape(count, -1)

    def _reconstruct(self, features: Floats) -> Floats:
        columns = features.reshape(len(features), self.n_components_, -1)
        return columns.transpose(0, 2, 1) @ np.linalg.pinv(self.components_.T)
