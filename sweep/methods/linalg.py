"""Linear algebra that the methods share. Axes are always rows."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import SMALL_PRODUCT, Floats, Indices

NEGLIGIBLE = 1e-11  # an eigenvalue this far below the largest is rounding error
LARGEST_PANEL = 128
ROWS_AT_ONCE = 64


def eigen(matrix: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of a symmetric matrix, falling, and their axes."""
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1].copy(), vectors.T[::-1].copy()


def rank(eigenvalues: Floats) -> int:
    return int(np.count_nonzero(eigenvalues > NEGLIGIBLE * max(eigenvalues.max(initial=0), 0)))


class Spectrum(NamedTuple):
    """Leading eigenvalues, none of them negligible, with their axes and the matrix's rank."""

    values: Floats
    axes: Floats
    rank: int


def whole_spectrum(matrix: Floats) -> Spectrum:
    values, axes = eigen(matrix)
    count = rank(values)
    return Spectrum(values[:count], axes[:count], count)


def canonical(axes: Floats) -> Floats:
    """The axes at unit length, each with its largest entry positive."""
    axes = np.array(axes, order="C")
    _make_canonical(axes)
    return axes


def _make_canonical(axes: Floats) -> Floats:
    """In place, and axis by axis, as each stays in the cache. Returns the factors (axes, 1)."""
    factors = np.empty((len(axes), 1))
    for axis, factor in zip(axes, factors, strict=True):
        factor[0] = np.sign(axis[np.abs(axis).argmax()]) / np.sqrt((axis * axis).sum())
        axis *= factor
    return factors


def scatter(items: Floats) -> Floats:
    """`sum(X' X)` over a stack of matrices or of row vectors."""
    rows = items.reshape(-1, items.shape[-1])
    return rows.T @ rows


def class_means(items: Floats, labels: Any) -> tuple[Floats, NDArray[np.intp]]:
    """The mean item of each class, and each item's class."""
    classes = np.unique(labels, return_inverse=True)[1]
    return np.array([items[classes == c].mean(axis=0) for c in range(classes.max() + 1)]), classes


class Panels:
    """Axes whose products are the same to the last bit, however many axes there are.

    BLAS rounds differently for different shapes. Panels of fixed shapes keep a configuration's
    results from depending on which other dimensions were swept with it.
    """

    def __init__(self, axes: Floats, first_panel: int = 32, order: Literal["C", "F"] = "C") -> None:
        self.count, self._panels, start = len(axes), list[tuple[slice, Floats]](), 0
        while start < len(axes):
            # They are 1, 1, 2, 3 ... times the first, so that few of their rows are padding.
            size = min(max(len(self._panels), 1) * first_panel, LARGEST_PANEL)
            panel, own = np.zeros((size, axes.shape[1]), order=order), axes[start : start + size]
            panel[: len(own)] = own
            self._panels.append((slice(start, start := start + size), panel))
        self._padded_count, self._length = start, axes.shape[1]

    @property
    def axes(self) -> Floats:
        padded = np.empty((self._padded_count, self._length))
        for span, panel in self._panels:
            padded[span] = panel
        return padded[: self.count]

    def __matmul__(self, matrix: Floats) -> Floats:
        product = np.empty((self._padded_count, matrix.shape[1]))
        for span, panel in self._panels:
            np.matmul(panel, matrix, out=product[span])
        return product[: self.count]

    def project_rows(self, images: Floats) -> Floats:
        """`axes @ image.T` for each of a stack of images, for axes in the order F."""
        product = np.empty((len(images), self.count, images.shape[1]))
        for span, panel in self._panels:
            product[:, span] = (images @ panel.T).mT[:, : self.count - span.start]
        return product

    def project(self, rows: Floats) -> Floats:
        """`rows @ axes.T`, for long axes in the order F.

        Copying the factors would take BLAS half the time, so it is given small products to sum.
        """
        tops = range(0, len(rows), ROWS_AT_ONCE)
        strips = [rows[top : top + ROWS_AT_ONCE] for top in tops]
        if spare := -len(rows) % 8:  # or equal rows could round differently at the strip's end
            strips[-1] = np.pad(strips[-1], ((0, spare), (0, 0)))
        product = np.empty((len(rows) + spare, self._padded_count))
        for span, panel in self._panels:
            run = SMALL_PRODUCT // (ROWS_AT_ONCE * len(panel)) // 8 * 8
            whole = rows.shape[1] // run * run
            runs, rest = panel.T[:whole].reshape(-1, run, len(panel)), panel.T[whole:]
            for top, some in zip(tops, strips, strict=True):
                terms = some[:, :whole].reshape(len(some), len(runs), run).swapaxes(0, 1) @ runs
                product[top : top + ROWS_AT_ONCE, span] = terms.sum(axis=0) + some[:, whole:] @ rest
        return np.ascontiguousarray(product[: len(rows), : self.count])


class Axes(NamedTuple):
    """Axes at unit length, each with its largest entry positive.

    Attributes:
        components: (axes, pixels).
        mixtures: (axes, training items), if the axes were made as weighted sums of those items.
    """

    components: Floats
    mixtures: Floats | None = None


class PrincipalAxes:
    """PCA of centred rows, from the smaller of their Gram and covariance matrices."""

    def __init__(self, rows: Floats, solve: Callable[[Floats], Spectrum] = whole_spectrum) -> None:
        self._rows = rows
        self._from_gram = rows.shape[0] <= rows.shape[1]
        matrix = scatter(rows.T if self._from_gram else rows)
        self.eigenvalues, self._vectors, self.rank = solve(matrix)

    def chosen(self, numbers: Indices) -> Axes:
        """The principal axes with these numbers, in pixels."""
        vectors = self._vectors[numbers]
        if not self._from_gram:
            return Axes(canonical(vectors))
        vectors *= 1 / np.sqrt(self.eigenvalues[numbers, None])
        return self._sums_of_rows(vectors)

    def mixed(self, mixtures: Floats) -> Axes:
        """The axes in pixels that are the given mixtures of the leading principal axes."""
        vectors = self._vectors[: mixtures.shape[1]]
        if not self._from_gram:
            return Axes(canonical(Panels(mixtures) @ vectors))
        of_rows = Panels(mixtures / np.sqrt(self.eigenvalues[: len(vectors)])) @ vectors
        return self._sums_of_rows(of_rows)

    def _sums_of_rows(self, mixtures: Floats) -> Axes:
        components = Panels(mixtures) @ self._rows
        mixtures = mixtures * _make_canonical(components)
        # Weights that sum to zero give the same whether or not the rows are centred.
        return Axes(components, mixtures - mixtures.mean(axis=1, keepdims=True))

    def coordinates(self, centred: Floats, count: int) -> Floats:
        """The leading principal components of rows, on the axes that `mixed` combines."""
        vectors = self._vectors[:count]
        if not self._from_gram:
            return centred @ vectors.T
        lengths = np.sqrt(self.eigenvalues[:count])
        if centred is self._rows:
            return vectors.T * lengths
        return np.linalg.multi_dot([centred, self._rows.T, vectors.T]) / lengths
