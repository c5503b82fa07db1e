"""Every subject's one-against-all SVM, solved in one compiled loop on their shared Gram matrix.

This is sequential minimal optimisation with second-order pair selection (Fan, Chen and Lin, 2005).
Where classes cannot be separated, scores depend on the path to the stopping tolerance. So the
solver makes the same choices as scikit-learn's `SVC`: a float32 kernel, the other subjects as the
positive class, and the last index on ties.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from sweep.arrays import Floats

MAX_STEPS = 10_000_000
LEAST_CURVATURE = 1e-12
EXCLUDED = 1e300
PADDING = 32  # rows of a multiple of this leave the vectorised loops no slow remainder


def solve(
    gram: Floats, subjects: NDArray[np.int64], c: float, tolerance: float
) -> tuple[Floats, Floats]:
    """Coefficients (subjects, images) and biases (subjects,); a subject's own side is positive."""
    count = len(gram)
    coefficients = np.zeros((subjects.max() + 1, count))
    biases = np.empty(len(coefficients))
    kernel = np.zeros((count, count + -count % PADDING), np.float32)
    diagonal = np.ones(kernel.shape[1])
    kernel[:, :count], diagonal[:count] = gram, gram.diagonal()
    if not _solve(kernel, diagonal, subjects.copy(), c, tolerance, coefficients, biases):
        raise ValueError(f"an SVM did not converge in {MAX_STEPS:,} steps; use a smaller svm.c")
    return -coefficients, -biases


@njit(inline="always")
def _sort_key(value: float) -> int:
    """An integer that sorts as the float does. The compiler vectorises only integer maxima."""
    bits = np.float64(value).view(np.int64)
    return bits ^ (bits >> 63 & 0x7FFF_FFFF_FFFF_FFFF)  # type: ignore[return-value]


@njit(inline="always")
def _last_equal(keys: NDArray[np.int64], wanted: int) -> int:
    last = 0
    for t in range(len(keys)):
        last = max(last, t if keys[t] == wanted else 0)
    return last


@njit(cache=True, nogil=True, error_model="numpy")
def _solve(
    kernel: NDArray[np.float32],
    diagonal: Floats,
    subjects: NDArray[np.int64],
    c: float,
    tolerance: float,
    coefficients: Floats,
    biases: Floats,
) -> bool:
    n, padded = kernel.shape
    # `pull` is the label less the decision value without its bias. A coefficient that cannot
    # rise, or fall, is kept out of the selection by a penalty instead of a branch.
    # The padding can do neither.
    pull, merit = np.zeros(padded), np.empty(padded, np.int64)
    least = _sort_key(-np.inf)
    cannot_rise, cannot_fall = np.full(padded, EXCLUDED), np.full(padded, EXCLUDED)
    for subject in range(len(biases)):
        beta = coefficients[subject]
        for t in range(n):
            own = subjects[t] == subject
            pull[t] = -1.0 if own else 1.0
            cannot_rise[t], cannot_fall[t] = (EXCLUDED, 0.0) if own else (0.0, EXCLUDED)
        i, j, step = 0, 0, 0.0
        for _ in range(MAX_STEPS):
            best = least
            for t in range(padded):  # applies the previous step
                pull[t] -= kernel[np.uint64(i), t] * step - kernel[np.uint64(j), t] * step
                merit[t] = key = _sort_key(pull[t] - cannot_rise[t])
                best = max(best, key)
            i = _last_equal(merit, best)
            top, own_square = pull[i] - cannot_rise[i], diagonal[i]
            best, violated = least, False
            for t in range(padded):
                gap = max(top - pull[t] - cannot_fall[t], 0.0)
                curvature = own_square + diagonal[t] - 2.0 * kernel[np.uint64(i), t]
                gain = gap * gap / (curvature if curvature > 0 else LEAST_CURVATURE)
                merit[t] = key = _sort_key(gain)
                best, violated = max(best, key), violated | (gap >= tolerance)
            if not violated:
                break
            j = _last_equal(merit, best)
            curvature = own_square + diagonal[j] - 2.0 * kernel[i, j]
            ceiling = 0.0 if subjects[i] == subject else c
            floor = -c if subjects[j] == subject else 0.0
            room_i, room_j = ceiling - beta[i], beta[j] - floor
            step = (top - pull[j]) / (curvature if curvature > 0 else LEAST_CURVATURE)
            step = min(step, min(room_i, room_j))
            beta[i] = ceiling if step == room_i else beta[i] + step
            beta[j] = floor if step == room_j else beta[j] - step
            cannot_rise[i], cannot_fall[i] = EXCLUDED * (beta[i] >= ceiling), 0.0
            cannot_rise[j], cannot_fall[j] = 0.0, EXCLUDED * (beta[j] <= floor)
        else:
            return False
        total, free, lowest = 0.0, 0, np.inf
        for t in range(n):
            lowest = min(lowest, pull[t] + cannot_fall[t])
            if cannot_rise[t] == cannot_fall[t] == 0:
                total += pull[t]
                free += 1
        biases[subject] = total / free if free else (top + lowest) / 2
    return True
