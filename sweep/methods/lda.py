"""Fisherfaces."""

import numpy as np
from numpy.typing import ArrayLike

from sweep.arrays import Floats
from sweep.methods.base import VectorSubspace
from sweep.methods.linalg import PrincipalAxes, class_means, eigen, rank, scatter


class LDA(VectorSubspace):
    """PCA to `images - subjects` axes, then the leading solutions of `S_B x = lambda S_W x`."""

    def _fit(self, centred: Floats, y: ArrayLike | None) -> None:
        labels, rows = self._subjects(y), centred.reshape(len(centred), -1)
        principal = PrincipalAxes(rows)
        lengths = np.sqrt(principal.eigenvalues[: len(rows) - len(np.unique(labels))])
        # Whitened, S_B + S_W is the identity. The discriminants are then the axes of least
        # S_W, which need no inverse and so exist even when S_W is singular.
        whitened = principal.coordinates(rows, len(lengths)) / lengths
        means, classes = class_means(whitened, labels)
        minus_within, axes = eigen(-scatter(whitened - means[classes]))
        count = self._limit(min(len(means) - 1, rank(1 + minus_within)))
        self._use(principal.axes(axes[:count] / lengths))
