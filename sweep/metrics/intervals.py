"""95% intervals from a rate's resamples, and from how many people and trials stand behind it.

NaN marks a resample without the trials that the rate needs. With one person there is no interval.
"""

from math import sqrt

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from sweep.arrays import Floats

TAIL = 0.025
LEAST_FREEDOM = 4


def rate_interval(
    observed: float, resampled: Floats, n_people: int, n_trials: int
) -> list[float] | None:
    """The exact binomial interval for as many independent trials as would vary this much.

    This is the method of Korn and Graubard (1998), but for its degrees of freedom: they are at
    most the number of those trials that err, as a rare error's variance rests on a few people.
    """
    if (variance := _variance(resampled, n_people)) is None:
        return None
    flawless = TAIL ** (1 / n_trials)  # trials without an error cannot prove that there are none
    if observed in (0, 1):
        return [flawless, 1.0] if observed else [0.0, 1 - flawless]
    size: float = n_trials
    if variance:
        size, rarer = observed * (1 - observed) / variance, min(observed, 1 - observed)
        freedom = min(max(size * rarer, LEAST_FREEDOM), n_people - 1)
        size *= (ndtri(TAIL) / stdtrit(freedom, TAIL)) ** 2
        # An EER varies less than a share of the genuine trials does, but only many errors can show
        # by how much. These limits come from the coverage simulation.
        size = min(size, n_trials * max(2, n_trials * rarer / 8))
    count = observed * size
    low = betaincinv(count, size - count + 1, TAIL)
    high = betaincinv(count + 1, size - count, 1 - TAIL)
    return [float(min(low, flawless)), float(max(high, 1 - flawless))]


def difference_interval(
    observed: float, resampled: Floats, n_people: int, n_trials: int
) -> list[float] | None:
    """Student's t interval with half a trial more on each side, and never less than a whole one."""
    if (variance := _variance(resampled, n_people)) is None:
        return None
    reach = float(-stdtrit(n_people - 1, TAIL)) * sqrt(variance)
    reach = max(reach + 0.5 / n_trials, 1 / n_trials)
    return [max(observed - reach, -1.0), min(observed + reach, 1.0)]


def without_excess_noise(observed: float, resampled: Floats, n_trials: int) -> Floats:
    """The resamples of a share of listed impostor pairs, drawn closer to its observed value.

    A trial's weight is the product of two people's, whose variance is 3 and not 1. So the trials'
    own, binomial variance is taken off twice. It is also the least that is left.
    """
    known = resampled[~np.isnan(resampled)]
    binomial, variance = observed * (1 - observed) / n_trials, known.var() if len(known) else 0
    if not variance > binomial:
        return resampled
    kept = max(variance - 2 * binomial, binomial) / variance
    return observed + (resampled - observed) * sqrt(kept)


def _variance(resampled: Floats, n_people: int) -> float | None:
    known = resampled[~np.isnan(resampled)]
    if n_people < 2 or not len(known):
        return None
    return float((known - known[0]).var()) * n_people / (n_people - 1)  # equal values give just 0
