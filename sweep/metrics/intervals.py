"""Confidence intervals from resampling subjects.

Scores that share a person are not independent, so people are drawn, not scores. Someone drawn k
times counts k times as a probe and k times as a gallery entry.
"""

from math import sqrt
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.special import ndtr, stdtrit

from sweep.arrays import Floats
from sweep.metrics.search import eer_from_counts
from sweep.metrics.trials import Part, Trials

Array = NDArray[Any]

RESAMPLES = 1000
TAIL = 0.025


class Resampler:
    """One fixed set of resamples. Every system and repeat gets the same, so they can be paired."""

    def __init__(self, trials: Trials, part: Part, seed: int) -> None:
        probes, claimed = trials.pairs()
        self.owners, self.claimed = trials.owners[probes[part.span]], claimed[part.span].copy()
        self.n_genuine = part.n_genuine
        self.copies = _draw(trials, seed)
        self.genuine = self._weigh(np.ones(part.n_genuine))
        pairs = self.owners[part.n_genuine :] * trials.n_subjects + self.claimed[part.n_genuine :]
        pairs, counts = np.unique(pairs, return_counts=True)
        self.impostors = _weigh_pairs(self.copies, *np.divmod(pairs, trials.n_subjects), counts)

    def _weigh(self, flags: Array) -> Array:
        """In each resample, how many of the genuine trials are flagged."""
        per_person = np.bincount(self.owners[: self.n_genuine], flags, len(self.copies))
        return np.einsum("p,pr->r", per_person.astype(np.int64), self.copies)

    def share(self, flags: Array) -> Floats:
        """The share of flagged genuine trials in each resample; NaN where none was drawn."""
        with np.errstate(invalid="ignore"):
            return self._weigh(flags) / self.genuine

    def eer(self, scores: Floats) -> Floats:
        """The exact EER of each resample; NaN where it lacks genuine or impostor trials."""
        order = np.argsort(-scores)
        people = self.copies, self.owners, self.claimed
        totals = self.genuine, self.impostors
        counts = _crossings(scores[order], order, self.n_genuine, *people, *totals)
        with np.errstate(invalid="ignore"):
            return eer_from_counts(counts, *totals)


def _draw(trials: Trials, seed: int) -> Array:
    """How often each person is in each resample. Dev, eval and strangers keep their numbers."""
    random = np.random.default_rng(seed)
    strata = trials.held_out + 2 * (np.arange(len(trials.held_out)) >= trials.n_subjects)
    copies = np.zeros((len(strata), RESAMPLES), np.uint8)
    for stratum in np.unique(strata):
        people = np.flatnonzero(strata == stratum)
        even = np.full(len(people), 1 / len(people))
        for start in range(0, RESAMPLES, 100):
            copies[people, start : start + 100] = random.multinomial(len(people), even, 100).T
    return copies


@njit(cache=True)
def _weigh_pairs(copies: Array, first: Array, second: Array, counts: Array) -> Array:
    totals = np.zeros(copies.shape[1], np.int64)
    for pair in range(len(counts)):
        one, other, count = copies[first[pair]], copies[second[pair]], np.uint32(counts[pair])
        for r in range(len(totals)):
            totals[r] += count * np.uint32(one[r] * other[r])
    return totals


@njit(cache=True)
def _crossings(
    falling: Floats,
    order: Array,
    n_genuine: int,
    copies: Array,
    owners: Array,
    claimed: Array,
    genuine: Array,
    impostors: Array,
) -> Array:
    """Lower the threshold for all resamples at once, until each has FMR >= FNMR.

    Returns the weighted counts that `eer_from_counts` takes.
    """
    n = copies.shape[1]
    counts, crossed = np.zeros((n, 4), np.int64), np.zeros(n, np.bool_)
    accepted, matched = np.zeros(n, np.uint32), np.zeros(n, np.uint32)
    left, start = n, 0
    while left and start < len(order):
        stop, has_genuine = start, False
        while stop < len(order) and falling[stop] == falling[start]:
            has_genuine |= order[stop] < n_genuine
            stop += 1
        if has_genuine:
            for r in range(n):
                if not crossed[r]:
                    counts[r, 2], counts[r, 3] = accepted[r], matched[r]
        for place in range(start, stop):
            one, other = copies[owners[order[place]]], copies[claimed[order[place]]]
            if order[place] < n_genuine:
                for r in range(n):
                    accepted[r] += one[r]
            else:
                for r in range(n):
                    matched[r] += one[r] * other[r]
        if has_genuine:
            for r in range(n):
                whole = genuine[r] * impostors[r]
                if crossed[r] or matched[r] * genuine[r] + accepted[r] * impostors[r] < whole:
                    continue
                counts[r, 0], counts[r, 1] = accepted[r], matched[r]
                if counts[r, 3] * genuine[r] + counts[r, 2] * impostors[r] >= whole:
                    # Impostors alone had brought the rates together, along a level stretch.
                    counts[r, 0], counts[r, 1], counts[r, 3] = counts[r, 2], impostors[r], 0
                crossed[r] = True
                left -= 1
        start = stop
    return counts


def _central(resampled: Floats, n_subjects: int) -> list[float] | None:
    """The central 95%, widened as Student's t is for few subjects (Hesterberg, 2015)."""
    resampled = resampled[~np.isnan(resampled)]
    if n_subjects < 2 or not len(resampled):
        return None
    tail = ndtr(sqrt(n_subjects / (n_subjects - 1)) * stdtrit(n_subjects - 1, TAIL))
    return np.quantile(resampled, [tail, 1 - tail]).tolist()


def rate_interval(resampled: Floats, n_subjects: int, n_genuine: int) -> list[float] | None:
    """For a rate. Trials without any error cannot prove that there are none."""
    if not (ends := _central(resampled, n_subjects)):
        return None
    flawless = TAIL ** (1 / n_genuine)
    return [min(ends[0], flawless), max(ends[1], 1 - flawless)]


def difference_interval(
    resampled: Floats, observed: float, n_subjects: int, n_genuine: int
) -> list[float] | None:
    """For a difference of two rates, which the trials cannot tell more finely than one of them."""
    if not (ends := _central(resampled, n_subjects)):
        return None
    return [min(ends[0], observed - 1 / n_genuine), max(ends[1], observed + 1 / n_genuine)]
