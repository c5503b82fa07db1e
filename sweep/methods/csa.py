"""Coupled subspace analysis: `B' I C`, the square matrix that keeps the most energy."""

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


def fit(centred: Floats, mean: Floats, labels: Indices, dim: int) -> Basis:
    """From B = identity, fit C and B each to the other until the kept energy stops growing."""
    count = min(dim, *mean.shape)
    reduced, energy = centred, 0.0
    while True:
        columns = eigen(scatter(reduced))[1][:count]
        values, rows = eigen(scatter(columns @ centred.transpose(0, 2, 1)))
        previous, energy = energy, values[:count].sum()
        if energy - previous <= TOLERANCE * previous:
            return CoupledBasis(mean, canonical(columns), canonical(rows[:count]))
        reduced = rows[:count] @ centred
