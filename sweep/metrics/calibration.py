"""Scores as log-likelihood ratios, and what those cost (Brümmer and du Preez, 2006).

Every score vector here has its genuine scores first.
"""

from math import log
from typing import NamedTuple, Self

import numpy as np
from scipy.special import entr

from sweep.arrays import Floats
from sweep.metrics.logistic import fit_logistic
from sweep.metrics.norms import fit_norm, fuse, normalise

TOLERANCE = 1e-7
FIRST_GUESS_IMPOSTORS = 4000
AT_ONCE = 2**14  # ratios, which stay in the cache


class Calibration(NamedTuple):
    """An affine map from scores to natural logarithms of likelihood ratios."""

    norm: tuple[float, float]
    slope: float
    intercept: float

    @classmethod
    def fit(cls, scores: Floats, n_genuine: int) -> Self:
        """By logistic regression with balanced classes.

        Classes that do not overlap would get an infinite slope, so only they get a penalty.
        """
        inputs = normalise(scores, norm := fit_norm("zscore", scores))
        genuine, impostor = inputs[:n_genuine], inputs[n_genuine:]
        overlap = genuine.min() < impostor.max() and impostor.min() < genuine.max()
        penalty = 0 if overlap else None
        # A fit to some of the impostors leaves few steps to take over all of them.
        some = np.append(genuine, impostor[:: 1 + len(impostor) // FIRST_GUESS_IMPOSTORS])
        guess = np.append(*fit_logistic(some[None], n_genuine))
        [slope], intercept = fit_logistic(inputs[None], n_genuine, penalty, guess, TOLERANCE)
        return cls(norm, float(slope), intercept)

    def __call__(self, scores: Floats) -> Floats:
        ratios = fuse([scores], [self.norm], [self.slope])
        ratios += self.intercept
        return ratios


def cllr(ratios: Floats, n_genuine: int) -> float:
    """The cost of log-likelihood ratios in bits: 0 if they are perfect, 1 if they say nothing."""
    costs = _mean_loss(ratios[:n_genuine], 1.0) + _mean_loss(ratios[n_genuine:], -1.0)
    return costs / (2 * log(2))


def _mean_loss(ratios: Floats, sign: float) -> float:
    """The mean of `np.logaddexp(0, -sign * ratios)`, from functions that NumPy vectorises."""
    total = 0.0
    for start in range(0, len(ratios), AT_ONCE):
        against = -sign * ratios[start : start + AT_ONCE]
        total += float((np.log1p(np.exp(-np.abs(against))) + np.maximum(against, 0)).sum())
    return total / len(ratios)


def min_cllr(ratios: Floats, n_genuine: int) -> float:
    """The cost after the best map that keeps their order, with equal ratios kept equal."""
    from scipy.optimize import isotonic_regression  # slow to load, and a driver never needs it

    values, counts = np.unique(ratios[:n_genuine], return_counts=True)
    impostors = np.sort(ratios[n_genuine:])
    # Bins alternate: the impostors between two genuine values, then all that have such a value.
    edges = np.column_stack([np.searchsorted(impostors, values, s) for s in ("left", "right")])
    mass = np.diff(edges.ravel(), prepend=0, append=len(impostors)) / len(impostors)
    genuine = np.zeros(len(mass))
    genuine[1::2] = counts / n_genuine
    mass += genuine
    genuine, mass = genuine[mass > 0], mass[mass > 0]
    posterior = isotonic_regression(genuine / mass, weights=mass).x.clip(0, 1)
    return float(mass @ (entr(posterior) + entr(1 - posterior))) / (2 * log(2))
