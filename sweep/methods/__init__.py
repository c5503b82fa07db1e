"""The built-in methods: a registry for sweeps, and scikit-learn transformers for everyone else.

Both load their code on first use, so that planning a sweep imports neither numba nor scikit-learn.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sweep.arrays import Floats, Indices
from sweep.methods.basis import Basis, ProductBasis
from sweep.methods.moments import Moments, pooled

if TYPE_CHECKING:
    from sweep.methods.estimators import CSA, LDA, LDA2D, PCA, PCA2D, SelectedPCA

__all__ = ["CSA", "LDA", "LDA2D", "PCA", "PCA2D", "SelectedPCA"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return resolve_name(f"{__name__}.estimators:{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


class Training(NamedTuple):
    """The size of a training set. `shape` is that of one item: (height, width) or (length,)."""

    images: int
    subjects: int
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Method:
    """What a sweep must know about a method.

    Attributes:
        implementation: the function that fits it, as `module:name`. It takes the centred items,
            their mean, their subjects, the dimension and `params`, and returns a `Basis`. If the
            method is not nested, it takes a list of dimensions and returns a `Basis` for each.
        dims: the dimensions to sweep by default.
        most_dims: a bound on the dimension that a training set of this size can give.
        matchers: those to sweep by default.
        params: its other parameters, with their defaults.
        nested: smaller dimensions are the leading features of larger ones, so one fit serves all.
        columns: each dimension is a column of features with an eigenvalue, which allows the
            strategies `mean` and `weighted`.
        supervised: it needs a training subject with two images.
        sees_gallery: its function also takes `gallery`, where that is not the training set.
        needs_images: it takes no vectors.
        from_moments: for a nested method that needs only the mean and the scatter matrix, the
            function that takes those and the dimension.
        from_products: for a nested method, the function that takes only the items' inner products
            and the dimension, and returns a `ProductBasis`.
        learns: if not, it has no dimensions, and its function takes only the shape of an item.
    """

    implementation: str
    dims: Sequence[int] = ()
    most_dims: Callable[[Training], int] | None = None
    matchers: tuple[str, ...] = ("svm",)
    params: Mapping[str, Any] = field(default_factory=dict)
    nested: bool = False
    columns: bool = False
    supervised: bool = False
    sees_gallery: bool = False
    needs_images: bool = False
    from_moments: str | None = None
    from_products: str | None = None
    learns: bool = True

    def fit(
        self,
        items: Floats,
        labels: Indices,
        dim: int,
        params: Mapping[str, Any],
        gallery: tuple[Floats, Indices] | None = None,
    ) -> Basis:
        """Learn from images (n, height, width) or vectors (n, length), which are overwritten.

        Args:
            labels: the items' subjects.
            dim: the dimension. If the data gives fewer, those are kept.
            gallery: items and their subjects, where they are not the training set.
        """
        return self.fit_each(items, labels, [dim], params, gallery)[0]

    def fit_each(
        self,
        items: Floats,
        labels: Indices,
        dims: Sequence[int],
        params: Mapping[str, Any],
        gallery: tuple[Floats, Indices] | None = None,
    ) -> list[Basis]:
        """What `fit` gives for each dimension. A nested method gives all the largest's basis."""
        fit = resolve_name(self.implementation)
        if not self.learns:
            return [fit(items.shape[1:])] * len(dims)
        if self.needs_images and items.ndim != 3:
            raise ValueError(f"this method needs images (n, height, width), got {items.shape}")
        if self.supervised and len(np.unique(labels)) == len(labels):
            raise ValueError("this method needs two images of some subject")
        items = np.require(items, np.float64, ["C_CONTIGUOUS", "WRITEABLE"])
        mean = items.mean(axis=0)
        _require_finite(mean)
        items -= mean
        options = {**self.params, **params, **({"gallery": gallery} if self.sees_gallery else {})}
        if self.nested:
            return [fit(items, mean, labels, max(dims), **options)] * len(dims)
        return fit(items, mean, labels, dims, **options)

    def fit_moments(self, subsets: Sequence[Moments], dim: int) -> Basis:
        """Like `fit`, to rounding error, from the moments of disjoint subsets of the items."""
        assert self.from_moments
        mean, scatter = pooled(subsets)
        _require_finite(mean)
        return resolve_name(self.from_moments)(mean, scatter, dim)

    def fit_products(self, products: Floats, dim: int) -> ProductBasis:
        """Like `fit`, to rounding error and the axes' signs, but the axes are never made."""
        assert self.from_products
        return resolve_name(self.from_products)(products, dim)


def _require_finite(mean: Floats) -> None:
    if not np.isfinite(mean).all():
        raise ValueError("the training set holds NaN or infinite values")


def _rank(size: Training) -> int:
    return min(size.images - 1, prod(size.shape))


def _discriminants(size: Training) -> int:
    return min(size.subjects - 1, size.images - size.subjects, prod(size.shape))


def _width(size: Training) -> int:
    return size.shape[-1]


def _shorter_side(size: Training) -> int:
    return min(size.shape)


METHODS = {
    "raw": Method("sweep.methods.raw:Flattening", matchers=("cosine",), learns=False),
    "pca": Method(
        "sweep.methods.pca:fit",
        range(30, 211, 30),
        _rank,
        nested=True,
        from_moments="sweep.methods.pca:fit_scatter",
        from_products="sweep.methods.pca:fit_products",
    ),
    "pca_fs": Method(
        "sweep.methods.pca_fs:fit",
        range(1, 101),
        _rank,
        matchers=("euclidean",),
        params={"energy": 0.95},
        nested=True,
        supervised=True,
        sees_gallery=True,
    ),
    "lda": Method(
        "sweep.methods.lda:fit",
        (1, 2, 5, *range(10, 101, 10)),
        _discriminants,
        nested=True,
        supervised=True,
    ),
    "2dpca": Method(
        "sweep.methods.pca_2d:fit",
        range(1, 11),
        _width,
        nested=True,
        columns=True,
        needs_images=True,
    ),
    "2dlda": Method(
        "sweep.methods.lda_2d:fit",
        range(1, 11),
        _width,
        nested=True,
        columns=True,
        supervised=True,
        needs_images=True,
    ),
    "csa": Method("sweep.methods.csa:fit", range(3, 25, 3), _shorter_side, needs_images=True),
}

DEFAULT_METHODS = ("pca", "2dpca", "2dlda", "csa")
DEFAULT_FUSION = ("2dpca", "2dlda", "csa")
