"""Eigenfaces: the leading principal components of the flattened item."""

import numpy as np

from sweep.arrays import Floats, Indices
from sweep.methods.basis import Basis, VectorBasis
from sweep.methods.linalg import PrincipalAxes


def fit(centred: Floats, mean: Floats, labels: Indices, dim: int) -> Basis:
    principal = PrincipalAxes(centred.reshape(len(centred), -1))
    most, kept = len(principal.eigenvalues), principal.eigenvalues[:dim]
    return VectorBasis(mean, principal.chosen(np.arange(len(kept))), most, kept)
