"""Logistic regression of genuine against impostor trials."""

from typing import Any

import numpy as np
from numba import njit

from sweep.arrays import Floats
from sweep.series import exp, log

TOLERANCE = 1e-4
MAX_STEPS = 100
MAX_HALVINGS = 20
TRIALS_AT_ONCE = 520  # they stay in the cache, whose sets a power of two would fill unevenly

_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}


def fit_logistic(
    inputs: Floats,
    n_genuine: int,
    penalty: float | None = None,
    start: Floats | None = None,
    tolerance: float = TOLERANCE,
) -> tuple[Floats, float]:
    """The slopes and intercept of the log-odds, for `inputs` (features, trials), genuine first.

    Both classes weigh the same. Newton's steps and the defaults are those of scikit-learn's
    `LogisticRegression(class_weight="balanced", solver="newton-cholesky")`.

    Args:
        penalty: half of it, times the sum of the squared slopes, is added to the mean loss.
        start: a guess at the slopes and then the intercept.
    """
    inputs = np.require(inputs, np.float64, ["C_CONTIGUOUS", "WRITEABLE"])
    count, n = inputs.shape
    ridge = np.append(np.full(count, 1 / n if penalty is None else penalty), 0.0)
    curvatures = np.empty(n)  # of each trial's loss, at the last point that was tried

    def loss_at(point: Floats) -> tuple[float, Floats]:
        gradient = ridge * point
        loss = _add_loss(inputs, n_genuine, point, gradient, curvatures)
        return loss + ridge @ point**2 / 2, gradient

    def hessian() -> Floats:
        matrix = np.diag(ridge)
        _add_hessian(inputs, curvatures, matrix)
        return matrix

    point, gain = np.zeros(count + 1) if start is None else np.array(start), np.inf
    loss, gradient = loss_at(point)
    for _ in range(MAX_STEPS):
        if max(np.abs(gradient).max(), gain / 2) <= tolerance:
            break
        step = np.linalg.solve(hessian(), -gradient)
        gain, before = float(-gradient @ step), loss
        for size in 0.5 ** np.arange(MAX_HALVINGS + 1):
            loss, gradient = loss_at(point + size * step)
            if before - loss >= size * gain / 2048:
                break
        point = point + size * step
    return point[:-1], float(point[-1])


@njit(**_OPTIONS, fastmath={"reassoc", "contract"})
def _add_loss(
    inputs: Floats, n_genuine: int, point: Floats, gradient: Floats, curvatures: Floats
) -> float:
    """The mean loss of the two classes. Adds to `gradient`, and fills `curvatures`."""
    total, space = 0.0, np.empty(TRIALS_AT_ONCE)
    for sign, first, last in ((1.0, 0, n_genuine), (-1.0, n_genuine, inputs.shape[1])):
        share = 0.5 / (last - first)
        for start in range(first, last, TRIALS_AT_ONCE):
            size = min(TRIALS_AT_ONCE, last - start)
            odds, own_curvatures = space[:size], curvatures[start:]
            odds[:] = point[-1]
            for feature in range(len(inputs)):
                row, slope = inputs[feature, start:], point[feature]
                for i in range(size):
                    odds[i] += slope * row[i]
            loss, pull, pulls = 0.0, 0.0, odds
            for i in range(size):
                margin = sign * odds[i]  # positive for a right decision, in both classes
                against = exp(-abs(margin))
                likelier = 1 / (1 + against)
                loss += log(1 + against) + max(-margin, 0.0)
                own_curvatures[i] = share * against * likelier * likelier
                pulls[i] = own = sign * share * likelier * (against if margin > 0 else 1.0)
                pull += own
            total += share * loss
            gradient[-1] -= pull
            for feature in range(len(inputs)):
                row, pull = inputs[feature, start:], 0.0
                for i in range(size):
                    pull += row[i] * pulls[i]
                gradient[feature] -= pull
    return total


@njit(**_OPTIONS, fastmath={"reassoc", "contract"})
def _add_hessian(inputs: Floats, curvatures: Floats, matrix: Floats) -> None:
    """Adds the sum over trials of curvature times x x', where x is its inputs and then a 1."""
    count = len(inputs)
    scaled = np.zeros((count + 4, TRIALS_AT_ONCE))  # the last three rows only fill a tile
    sums, roots = np.zeros((count + 4, count + 4)), scaled[count]
    for start in range(0, inputs.shape[1], TRIALS_AT_ONCE):
        size, own = min(TRIALS_AT_ONCE, inputs.shape[1] - start), curvatures[start:]
        for i in range(size):
            roots[i] = np.sqrt(own[i])
        for feature in range(count):
            row = inputs[feature, start:]
            for i in range(size):
                scaled[feature, i] = row[i] * roots[i]
        for top in range(0, count + 1, 2):
            for left in range(0, top + 2, 4):
                _add_tile(scaled, top, left, size, sums)
    for top in range(count + 1):
        for left in range(count + 1):
            matrix[top, left] += sums[max(top, left), min(top, left)]


@njit(inline="always")
def _add_tile(rows: Floats, top: int, left: int, size: int, sums: Floats) -> None:
    """The products of two rows with four, which share their loads."""
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = 0.0
    a, b = rows[top], rows[top + 1]
    x0, x1, x2, x3 = rows[left], rows[left + 1], rows[left + 2], rows[left + 3]
    for i in range(size):
        a0, a1, a2, a3 = a0 + a[i] * x0[i], a1 + a[i] * x1[i], a2 + a[i] * x2[i], a3 + a[i] * x3[i]
        b0, b1, b2, b3 = b0 + b[i] * x0[i], b1 + b[i] * x1[i], b2 + b[i] * x2[i], b3 + b[i] * x3[i]
    for place, (above, below) in enumerate(((a0, b0), (a1, b1), (a2, b2), (a3, b3))):
        sums[top, left + place] += above
        sums[top + 1, left + place] += below
