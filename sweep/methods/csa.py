"""Coupled subspace analysis: `B' I C`, the square matrix that keeps the most energy."""

from collections.abc import Sequence

import numpy as np

from sweep.arrays import Floats, Indices
from sweep.methods.basis import Basis
from sweep.methods.linalg import canonical, eigen, scatter

TOLERANCE = 1e-8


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
    first_columns = eigen(scatter(centred))[1]  # with B = identity, so the same for every size
    sizes = (min(dim, *mean.shape) for dim in dims)
    return [CoupledBasis(mean, *_alternate(centred, first_columns[:size])) for size in sizes]


def _alternate(centred: Floats, columns: Floats) -> tuple[Floats, Floats]:
    """Fit B and C, each to the other, until the kept energy stops growing. Returns C' and B'."""
    size, energy = len(columns), 0.0
    count, height, _ = centred.shape
    side_by_side = np.empty((height, count, size))  # each image's I C
    while True:
        np.matmul(centred, np.ascontiguousarray(columns.T), out=side_by_side.transpose(1, 0, 2))
        values, rows = eigen(scatter(side_by_side.reshape(height, -1).T))
        previous, energy = energy, values[:size].sum()
        if energy - previous <= TOLERANCE * previous:
            return canonical(columns), canonical(rows[:size])
        columns = eigen(scatter(rows[:size] @ centred))[1][:size]
