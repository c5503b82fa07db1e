"""The leading eigenvectors of a large symmetric matrix, without the cost of all the others."""

import numpy as np
from scipy.linalg.lapack import dsytrf

from sweep.arrays import Floats
from sweep.methods.linalg import NEGLIGIBLE, Spectrum, eigen, whole_spectrum

LEADING = 256  # always this many, so that no axis depends on how many were asked for
BLOCK = 16
STRIP = 8
SIZES = range(1088, 2049, 192)  # of the Krylov space, at which to look for convergence
RESIDUAL = 1e-13  # this and the gap are relative to the largest eigenvalue
LEAST_GAP = 1e-9


def leading_spectrum(matrix: Floats, count: int) -> Spectrum:
    """At least `count` axes, if the rank allows, each with the same bits for any `count`."""
    found = _block_lanczos(matrix)
    if found is None:
        return whole_spectrum(matrix)
    values, axes = found
    if count <= LEADING:
        return Spectrum(values, axes, _count_above(matrix, NEGLIGIBLE * values[0]))
    whole = whole_spectrum(matrix)
    whole.values[:LEADING], whole.axes[:LEADING] = values, axes
    return whole


def _block_lanczos(matrix: Floats) -> tuple[Floats, Floats] | None:
    """With full reorthogonalisation. None unless the result is checked and found right."""
    krylov = np.empty((SIZES[-1] + BLOCK, len(matrix)))
    projected = np.zeros((SIZES[-1], SIZES[-1]))  # the lower triangle of the matrix in that space
    krylov[:BLOCK] = np.linalg.qr(np.random.default_rng(0).normal(size=(len(matrix), BLOCK))).Q.T
    for size in range(BLOCK, SIZES[-1] + 1, BLOCK):
        newest, recent = slice(size - BLOCK, size), slice(max(0, size - 2 * BLOCK), size)
        block = _times(krylov[newest], matrix)
        projected[newest, recent] = block @ krylov[recent].T
        block -= projected[newest, recent] @ krylov[recent]
        block -= block @ krylov[:size].T @ krylov[:size]
        krylov[size : size + BLOCK] = np.linalg.qr(block.T).Q.T
        if size not in SIZES:
            continue
        values, mixtures = (part[: LEADING + 1] for part in eigen(projected[:size, :size]))
        # Of a repeated eigenvalue, a Krylov space may hold only some of the axes.
        if not -np.diff(values).max() > LEAST_GAP * values[0]:
            return None
        axes = mixtures @ krylov[:size]
        residuals = np.linalg.norm(axes @ matrix - values[:, None] * axes, axis=1)
        if (residuals < RESIDUAL * values[0] * np.linalg.norm(axes, axis=1)).all():
            return values[:LEADING], axes[:LEADING]
    return None


def _times(block: Floats, matrix: Floats) -> Floats:
    """`block @ matrix`, in strips so thin that BLAS reads them in place instead of copying them."""
    columns, product = block.T.copy(), np.empty(block.shape[::-1])
    for start in range(0, len(matrix), STRIP):
        np.matmul(matrix[start : start + STRIP], columns, out=product[start : start + STRIP])
    return product.T.copy()


def _count_above(matrix: Floats, floor: float) -> int:
    """How many eigenvalues exceed the floor, by Sylvester's law of inertia."""
    shifted = matrix.copy()
    shifted[np.diag_indices_from(shifted)] -= floor
    factors, pivots, _ = dsytrf(shifted.T, lower=True, lwork=64 * len(matrix), overwrite_a=True)
    # Two negative pivots mark a 2 x 2 block, which has one eigenvalue of each sign.
    return int((factors.diagonal()[pivots > 0] > 0).sum() + (pivots < 0).sum() // 2)
