"""Two-dimensional LDA: `I U`, where U holds the leading solutions of `S_B x = lambda S_W x`.

Both scatter matrices are width x width, and S_B weights each subject by its images.
"""

import numpy as np

from sweep.arrays import Floats, Indices
from sweep.methods.basis import Basis, ColumnBasis
from sweep.methods.linalg import canonical, class_means, eigen, rank, scatter

RIDGE = 1e-6


def fit(centred: Floats, mean: Floats, labels: Indices, dim: int) -> Basis:
    means, classes = class_means(centred, labels)
    between = scatter(means * np.sqrt(np.bincount(classes))[:, None, None])
    for image, subject in zip(centred, classes, strict=True):
        image -= means[subject]
    within = scatter(centred)
    if not within.any():
        raise ValueError("each subject's training images are all the same")
    within += RIDGE * np.trace(within) / len(within) * np.eye(len(within))
    whiten = np.linalg.inv(np.linalg.cholesky(within))
    values, axes = eigen(whiten @ between @ whiten.T)
    count = min(dim, most := rank(values))
    return ColumnBasis(mean, canonical(axes @ whiten)[:count], most, values[:count])
