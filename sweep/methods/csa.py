"""Coupled subspace analysis: `B' I C`, the square matrix that keeps the most energy."""

from collections.abc import Mapping, Sequence

import numpy as np

from sweep.arrays import Floats, Indices
from sweep.methods.basis import Basis
from sweep.methods.linalg import canonical, eigen, scatter

TOLERANCE = 1e-8
PIXELS_AT_ONCE = 500_000  # they stay in the cache


class CoupledBasis(Basis):
    """`components` (dimension, width) is C transposed; `row_components` is B transposed."""

    def __init__(self, mean: Floats, components: Floats, row_components: Floats) -> None:
        self.row_components = row_components
        self._columns = np.ascontiguousarray(components.T)  # BLAS is faster on C as it is
        super().__init__(mean, components, min(mean.shape))

    def _project(self, items: Floats) -> Floats:
        return (self.row_components @ items @ self._columns).reshape(len(items), self.dim**2)

    def _reconstruct(self, features: Floats) -> Floats:
        return self.row_components.T @ features.reshape(-1, self.dim, self.dim) @ self.components


def fit(centred: Floats, mean: Floats, labels: Indices, dims: Sequence[int]) -> list[Basis]:
    """Fits B and C, each to the other, until the kept energy stops growing.

    The sizes take their turns together, so that one pass over the images serves them all.
    """
    first_columns = eigen(scatter(centred))[1]  # with B = identity, so the same for every size
    sizes = [min(dim, *mean.shape) for dim in dims]
    columns = {size: first_columns[:size] for size in sizes}  # C' of those that still grow
    energies, bases = dict.fromkeys(sizes, 0.0), {}
    while columns:
        rows = {}  # B'
        for size, matrix in _row_scatters(centred, columns).items():
            values, axes = eigen(matrix)
            previous, energies[size] = energies[size], values[:size].sum()
            if energies[size] - previous > TOLERANCE * previous:
                rows[size] = axes[:size]
            else:
                bases[size] = CoupledBasis(mean, canonical(columns[size]), canonical(axes[:size]))
        scatters = _column_scatters(centred, rows).items()
        columns = {size: eigen(matrix)[1][:size] for size, matrix in scatters}
    return [bases[size] for size in sizes]


def _row_scatters(centred: Floats, columns: Mapping[int, Floats]) -> dict[int, Floats]:
    """For each C', the sum of `I C C' I'` over the images."""
    height = centred.shape[1]
    sums = {size: np.zeros((height, height)) for size in columns}
    factors = {size: np.ascontiguousarray(axes.T) for size, axes in columns.items()}
    for images in _runs(centred):
        for size, factor in factors.items():
            side_by_side = np.empty((height, len(images), size))  # each image's I C
            np.matmul(images, factor, out=side_by_side.transpose(1, 0, 2))
            sums[size] += scatter(side_by_side.reshape(height, -1).T)
    return sums


def _column_scatters(centred: Floats, rows: Mapping[int, Floats]) -> dict[int, Floats]:
    """For each B', the sum of `I' B B' I` over the images."""
    sums = {size: np.zeros((centred.shape[2],) * 2) for size in rows}
    for images in _runs(centred):
        for size, axes in rows.items():
            sums[size] += scatter(axes @ images)
    return sums


def _runs(images: Floats) -> list[Floats]:
    size = 1 + PIXELS_AT_ONCE // images[0].size
    return [images[start : start + size] for start in range(0, len(images), size)]
