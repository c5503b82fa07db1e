"""Two-dimensional PCA."""

from numpy.typing import ArrayLike

from sweep.arrays import Floats
from sweep.methods.base import ColumnSubspace
from sweep.methods.linalg import canonical, eigen, rank, scatter


class PCA2D(ColumnSubspace):
    """`I U`, where U holds the leading eigenvectors of `sum(I' I)`."""

    def _fit(self, centred: Floats, y: ArrayLike | None) -> None:
        values, axes = eigen(scatter(centred))
        count = self._limit(rank(values))
        self.eigenvalues_ = values[:count]
        self._use(canonical(axes)[:count])
