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


def solve(
    gram: Floats, subjects: NDArray[np.int64], c: float, tolerance: float
) -> tuple[Floats, Floats]:
    """Coefficients (subjects, images) and biases (subjects,); a subject's own side is positive."""
    coefficients = np.zeros((subjects.max() + 1, len(gram)))
    biases = np.empty(len(coefficients))
    kernel = np.ascontiguousarray(gram, np.float32)
    if not _solve(
        kernel, gram.diagonal().copy(), subjects.copy(), c, tolerance, coefficients, biases
    ):
        raise ValueError(f"an SVM did not converge in {MAX_STEPS:,} steps; use a smaller svm.c")
    return -coefficients, -biases


@njit(cache=True, fastmath={"nnan", "nsz"})
def _last_largest(values: Floats) -> int:
    """Two reductions, as the compiler can vectorise those but not a running argmax."""
    largest = -np.inf
    for i in range(len(values)):
        largest = values[i] if values[i] > largest else largest
    last = np.int32(0)
    for i in range(len(values)):
        last = max(last, np.int32(i) if values[i] == largest else np.int32(0))
    return last  # type: ignore[return-value]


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
    n = len(kernel)
    # `pull` is the label less the decision value without its bias. A coefficient that cannot
    # rise, or fall, is kept out of the selection by a penalty instead of a branch.
    pull, merit = np.empty(n), np.empty(n)
    cannot_rise, cannot_fall = np.empty(n), np.empty(n)
    for subject in range(len(biases)):
        beta = coefficients[subject]
        for t in range(n):
            own = subjects[t] == subject
            pull[t] = -1.0 if own else 1.0
            cannot_rise[t], cannot_fall[t] = (EXCLUDED, 0.0) if own else (0.0, EXCLUDED)
            merit[t] = pull[t] - cannot_rise[t]
        for _ in range(MAX_STEPS):
            i = _last_largest(merit)
            top, own_square, violations = merit[i], diagonal[i], 0
            for t in range(n):
                gap = max(top - pull[t] - cannot_fall[t], 0.0)
                curvature = own_square + diagonal[t] - 2.0 * kernel[np.uint64(i), t]
                merit[t] = gap * gap / (curvature if curvature > 0 else LEAST_CURVATURE)
                violations += gap >= tolerance
            if not violations:
                break
            j = _last_largest(merit)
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
            for t in range(n):
                pull[t] -= kernel[np.uint64(i), t] * step - kernel[np.uint64(j), t] * step
                merit[t] = pull[t] - cannot_rise[t]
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
