"""Coupled subspace analysis."""

from numpy.typing import ArrayLike

from sweep.arrays import Floats
from sweep.methods.base import Subspace
from sweep.methods.linalg import canonical, eigen, scatter

TOLERANCE = 1e-8


class CSA(Subspace):
    """`B' I C`, flattened: the square matrix that keeps the most energy.

    Starting from B = identity, C and B are each fitted to the other until the energy stops growing.

    Attributes:
        components_: (dimension, width), C transposed.
        row_components_: (dimension, height), B transposed.
    """

    def _fit(self, centred: Floats, y: ArrayLike | None) -> None:
        count = self._limit(min(centred.shape[1:]))
        reduced, energy = centred, 0.0
        while True:
            columns = eigen(scatter(reduced))[1][:count]
            values, rows = eigen(scatter(columns @ centred.transpose(0, 2, 1)))
            previous, energy = energy, values[:count].sum()
            if energy - previous <= TOLERANCE * previous:
                break
            reduced = rows[:count] @ centred
        self.row_components_ = canonical(rows[:count])
        self._use(canonical(columns))

    def _project(self, images: Floats) -> Floats:
        return (self.row_components_ @ images @ self.components_.T).reshape(len(images), -1)

    def _reconstruct(self, features: Floats) -> Floats:
        squares = features.reshape(-1, self.n_components_, self.n_components_)
        return self.row_components_.T @ squares @ self.components_
