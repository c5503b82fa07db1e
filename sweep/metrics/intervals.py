"""95% intervals from a rate's resamples, and from how many people and trials stand behind it."""

from math import sqrt

import numpy as np
from scipy.special import ndtr, stdtrit

from sweep.arrays import Floats

TAIL = 0.025


def _central(resampled: Floats, n_people: int) -> list[float] | None:
    """The central 95%, widened as Student's t is for few people (Hesterberg, 2015)."""
    resampled = resampled[~np.isnan(resampled)]
    if n_people < 2 or not len(resampled):
        return None
    tail = ndtr(sqrt(n_people / (n_people - 1)) * stdtrit(n_people - 1, TAIL))
    return np.quantile(resampled, [tail, 1 - tail]).tolist()


def rate_interval(
    observed: float, resampled: Floats, n_people: int, n_trials: int
) -> list[float] | None:
    """For a rate. Trials without any error cannot prove that there are none."""
    if not (ends := _central(resampled, n_people)):
        return None
    flawless = TAIL ** (1 / n_trials)
    return [min(ends[0], flawless), max(ends[1], 1 - flawless)]


def difference_interval(
    observed: float, resampled: Floats, n_people: int, n_trials: int
) -> list[float] | None:
    """For a difference of two rates, which the trials cannot tell more finely than one of them."""
    if not (ends := _central(resampled, n_people)):
        return None
    return [min(ends[0], observed - 1 / n_trials), max(ends[1], observed + 1 / n_trials)]
