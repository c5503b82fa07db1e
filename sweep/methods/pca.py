"""Eigenfaces: the leading principal components of the flattened item."""

from functools import partial

import numpy as np

from sweep.arrays import Floats, Indices
from sweep.methods.basis import Basis, VectorBasis
from sweep.methods.linalg import Axes, PrincipalAxes, canonical

LARGE = 2500  # from this many vectors, of this length, finding only the leading axes is faster


def fit(centred: Floats, mean: Floats, labels: Indices, dim: int) -> Basis:
    # Only vectors take the faster route: for images it would change stored results' last bits.
    if centred.ndim == 2 and min(centred.shape) >= LARGE:
        from sweep.methods.lanczos import leading_spectrum  # SciPy is slow to import

        principal = PrincipalAxes(centred, partial(leading_spectrum, count=dim))
    else:
        principal = PrincipalAxes(centred.reshape(len(centred), -1))
    kept = principal.eigenvalues[:dim]
    return VectorBasis(mean, principal.chosen(np.arange(len(kept))), principal.rank, kept)


def fit_scatter(mean: Floats, scatter: Floats, dim: int) -> Basis:
    """From a scatter matrix whose side is at least `LARGE`."""
    from sweep.methods.lanczos import leading_spectrum

    values, axes, rank = leading_spectrum(scatter, dim)
    return VectorBasis(mean, Axes(canonical(axes[:dim])), rank, values[:dim])
