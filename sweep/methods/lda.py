"""Fisherfaces: PCA to `images - subjects` axes, then the solutions of `S_B x = lambda S_W x`."""

import numpy as np

from sweep.arrays import Floats, Indices
from sweep.methods.basis import Basis, VectorBasis
from sweep.methods.linalg import PrincipalAxes, class_means, eigen, rank, scatter


def fit(centred: Floats, mean: Floats, labels: Indices, dim: int) -> Basis:
    rows = centred.reshape(len(centred), -1)
    principal = PrincipalAxes(rows)
    lengths = np.sqrt(principal.eigenvalues[: len(rows) - len(np.unique(labels))])
    # Whitened, S_B + S_W is the identity. The discriminants are then the axes of least
    # S_W, which need no inverse and so exist even when S_W is singular.
    whitened = principal.coordinates(rows, len(lengths)) / lengths
    means, classes = class_means(whitened, labels)
    minus_within, axes = eigen(-scatter(whitened - means[classes]))
    most = min(len(means) - 1, rank(1 + minus_within))
    return VectorBasis(mean, principal.mixed(axes[: min(dim, most)] / lengths), most)
