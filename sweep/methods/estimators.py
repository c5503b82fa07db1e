"""The methods as scikit-learn transformers."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, check_X_y, validate_data

from sweep.arrays import Floats
from sweep.methods import METHODS, Method
from sweep.methods.basis import Basis

ITEMS: dict[str, Any] = {"dtype": np.float64, "order": "C", "allow_nd": True}


def _learnt(name: str) -> Any:
    return property(lambda self: getattr(self.basis_, name))


class Subspace(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A linear projection of images (n, height, width) or, if it can, of vectors (n, length).

    Args:
        n_components: the dimension. If the data gives fewer, those are kept.

    Attributes:
        mean_: the mean training item, which is subtracted first.
        components_: the axes, as rows.
        eigenvalues_: of the axes, or None.
        n_components_: the dimension that was kept.
        max_components_: the largest dimension that the training data can give.
    """

    _method: ClassVar[Method]
    basis_: Basis
    mean_ = _learnt("mean")
    components_ = _learnt("components")
    eigenvalues_ = _learnt("eigenvalues")
    n_components_ = _learnt("dim")
    max_components_ = _learnt("most_dims")

    def __init__(self, n_components: int = 10) -> None:
        self.n_components = n_components

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the axes from items and, where needed, their subjects (n,)."""
        return self._fit(X, y)

    def transform(self, X: ArrayLike) -> Floats:
        """The items' features (n, features)."""
        check_is_fitted(self)
        return self.basis_.transform(validate_data(self, X, reset=False, **ITEMS))

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """The items nearest to the mean that have the given features."""
        check_is_fitted(self)
        return self.basis_.inverse_transform(check_array(X, dtype=np.float64))

    def _fit(self, X: ArrayLike, y: Any, gallery: Any = None) -> Self:
        if not isinstance(self.n_components, Integral) or self.n_components < 1:
            raise ValueError(f"n_components must be an integer from 1, got {self.n_components!r}")
        checks = {"copy": True, "ensure_min_samples": 2, **ITEMS}
        if self._method.supervised:
            items, y = validate_data(self, X, y, **checks)
        else:
            items = validate_data(self, X, **checks)
        params = {name: getattr(self, name) for name in self._method.params}
        self.basis_ = self._method.fit(items, y, int(self.n_components), params, gallery)
        self._n_features_out = self.basis_.transform(self.mean_[None]).shape[1]
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = not self._method.needs_images
        tags.input_tags.three_d_array = True
        tags.target_tags.required = self._method.supervised
        return tags


class PCA(Subspace):
    """Eigenfaces: the leading principal components of the flattened item."""

    _method = METHODS["pca"]


class SelectedPCA(Subspace):
    """Principal components picked one by one to keep the gallery's subjects apart.

    Args:
        n_components: how many to pick.
        energy: they come from the fewest leading components that hold this share of the variance.

    Attributes:
        picks_: the components in the order of picking, counted from 0.
        criterion_: after each pick, the least mean distance from a gallery subject to the others,
            over the mean distance from a training image to its subject's mean.
    """

    _method = METHODS["pca_fs"]
    picks_ = _learnt("picks")
    criterion_ = _learnt("criterion")

    def __init__(self, n_components: int = 10, energy: float = 0.95) -> None:
        super().__init__(n_components)
        self.energy = energy

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        gallery: ArrayLike | None = None,
        gallery_labels: ArrayLike | None = None,
    ) -> Self:
        """Learn from training items and their subjects. The gallery defaults to the same."""
        return self._fit(
            X, y, None if gallery is None else check_X_y(gallery, gallery_labels, **ITEMS)
        )


class LDA(Subspace):
    """Fisherfaces: the leading discriminants, after PCA to `images - subjects` axes."""

    _method = METHODS["lda"]


class PCA2D(Subspace):
    """The columns of `I U`, where U holds the leading eigenvectors of `sum(I' I)`."""

    _method = METHODS["2dpca"]


class LDA2D(Subspace):
    """The columns of `I U`, where U holds the leading solutions of `S_B x = lambda S_W x`."""

    _method = METHODS["2dlda"]


class CSA(Subspace):
    """`B' I C`, flattened: the square matrix that keeps the most energy.

    Attributes:
        components_: (dimension, width), C transposed.
        row_components_: (dimension, height), B transposed.
    """

    _method = METHODS["csa"]
    row_components_ = _learnt("row_components")
