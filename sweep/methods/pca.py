"""Eigenfaces."""

import numpy as np
from numpy.typing import ArrayLike

from sweep.arrays import Floats
from sweep.methods.base import VectorSubspace
from sweep.methods.linalg import PrincipalAxes


class PCA(VectorSubspace):
    """The leading principal components of the flattened image."""

    def _fit(self, centred: Floats, y: ArrayLike | None) -> None:
        principal = PrincipalAxes(centred.reshape(len(centred), -1))
        count = self._limit(len(principal.eigenvalues))
        self.eigenvalues_ = principal.eigenvalues[:count]
        self._use(principal.axes(np.eye(count, self.max_components_)))
