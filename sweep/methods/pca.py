"""Eigenfaces: the leading principal components of the flattened item."""

from functools import partial

import numpy as np

from sweep.arrays import Floats, Indices
from sweep.methods.basis import Basis, ProductBasis, VectorBasis
from sweep.methods.linalg import Axes, Panels, PrincipalAxes, canonical, whole_spectrum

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


def fit_products(products: Floats, dim: int) -> ProductBasis:
    """From the inner products (items, items) of items that are not centred."""
    with_mean = products.mean(axis=0)
    values, vectors, _ = whole_spectrum(
        products - with_mean - with_mean[:, None] + with_mean.mean()
    )
    # Centring afterwards leaves rounding error in proportion to the items, not to their spread.
    rank = int(np.count_nonzero(values > 1e-15 * len(products) * products.max()))
    mixtures = (vectors / np.sqrt(values[:, None]))[: min(dim, rank)]
    mixtures -= mixtures.mean(axis=1, keepdims=True)  # so they give the same for centred items
    return ProductBasis(mixtures, (Panels(mixtures) @ with_mean[:, None]).T, rank)
