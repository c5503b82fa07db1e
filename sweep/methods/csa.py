"""Coupled subspace analysis: `B' I C`, the square matrix that keeps the most energy."""

from collections.abc import Sequence

from sweep.arrays import Floats, Indices
from sweep.methods.basis import Basis
from sweep.methods.linalg import canonical, eigen, scatter

TOLERANCE = 1e-8


class CoupledBasis(Basis):
    """`components` (dimension, width) is C transposed; `row_components` is B transposed."""

    def __init__(self, mean: Floats, components: Floats, row_components: Floats) -> None:
        self.row_components = row_components
        super().__init__(mean, components, min(mean.shape))

    def _project(self, items: Floats) -> Floats:
        return (self.row_components @ items @ self.components.T).reshape(len(items), self.dim**2)

    def _reconstruct(self, features: Floats) -> Floats:
        return self.row_components.T @ features.reshape(-1, self.dim, self.dim) @ self.components


def fit(centred: Floats, mean: Floats, labels: Indices, dims: Sequence[int]) -> list[Basis]:
    first_columns = eigen(scatter(centred))[1]  # with B = identity, so the same for every size
    sizes = (min(dim, *mean.shape) for dim in dims)
    return [CoupledBasis(mean, *_alternate(centred, first_columns[:size])) for size in sizes]


def _alternate(centred: Floats, columns: Floats) -> tuple[Floats, Floats]:
    """Fit B and C, each to the other, until the kept energy stops growing. Returns C' and B'."""
    size, energy = len(columns), 0.0
    while True:
        values, rows = eigen(scatter(columns @ centred.transpose(0, 2, 1)))
        previous, energy = energy, values[:size].sum()
        if energy - previous <= TOLERANCE * previous:
            return canonical(columns), canonical(rows[:size])
        columns = eigen(scatter(rows[:size] @ centred))[1][:size]
