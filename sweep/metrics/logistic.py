"""Logistic regression of genuine against impostor trials."""

import numpy as np

from sweep.arrays import Floats

TOLERANCE = 1e-4
MAX_STEPS = 100
MAX_HALVINGS = 20
TRIALS_AT_ONCE = 2**13


def softplus(values: Floats) -> Floats:
    """`np.logaddexp(0, values)`, from functions that NumPy vectorises."""
    return np.log1p(np.exp(-np.abs(values))) + np.maximum(values, 0)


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
    n = inputs.shape[1]
    design = np.vstack([inputs, np.ones(n)])
    design[:, n_genuine:] *= -1  # so that a positive margin is a right decision in both classes
    shares = np.repeat([0.5 / n_genuine, 0.5 / (n - n_genuine)], [n_genuine, n - n_genuine])
    ridge = np.append(np.full(len(inputs), 1 / n if penalty is None else penalty), 0.0)

    runs = [slice(first, first + TRIALS_AT_ONCE) for first in range(0, n, TRIALS_AT_ONCE)]
    curvatures = np.empty(n)  # of each trial's loss, at the last point that was tried

    def loss_at(point: Floats) -> tuple[float, Floats]:
        """The loss and its gradient, summed over runs of trials that fit in the cache."""
        loss, gradient = ridge @ point**2 / 2, ridge * point
        for run in runs:
            margins = point @ design[:, run]
            losses = softplus(-margins)
            errors = np.exp(-margins - losses)
            pulls = shares[run] * errors
            loss += shares[run] @ losses
            gradient -= design[:, run] @ pulls
            np.multiply(pulls, np.abs(1 - errors), out=curvatures[run])
        return float(loss), gradient

    def hessian() -> Floats:
        """BLAS does half the work for a matrix times its own transpose."""
        halves = (design[:, run] * np.sqrt(curvatures[run]) for run in runs)
        return sum((half @ half.T for half in halves), np.diag(ridge))

    point, gain = np.zeros(len(design)) if start is None else start, np.inf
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
