"""Two-dimensional LDA."""

import numpy as np
from numpy.typing import ArrayLike

from sweep.arrays import Floats
from sweep.methods.base import ColumnSubspace
from sweep.methods.linalg import canonical, class_means, eigen, rank, scatter

RIDGE = 1e-6


class LDA2D(ColumnSubspace):
    """`I U`, where U holds the leading solutions of `S_B x = lambda S_W x` at unit length.

    Both scatter matrices are width x width, and S_B weights each subject by its images.
    """

    def _fit(self, centred: Floats, y: ArrayLike | None) -> None:
        means, classes = class_means(centred, self._subjects(y))
        between = scatter(means * np.sqrt(np.bincount(classes))[:, None, None])
        centred -= means[classes]
        within = scatter(centred)
        if not within.any():
            raise ValueError("each subject's training images are all the same")
        within += RIDGE * np.trace(within) / len(within) * np.eye(len(within))
        whiten = np.linalg.inv(np.linalg.cholesky(within))
        values, axes = eigen(whiten @ between @ whiten.T)
        count = self._limit(rank(values))
        self.eigenvalues_ = values[:count]
        self._use(canonical(axes @ whiten)[:count])
