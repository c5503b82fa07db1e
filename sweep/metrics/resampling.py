"""Rates in resamples of the people.

Scores that share a person are not independent, so people are drawn, not scores. Someone drawn k
times counts k times as a probe and k times as a gallery entry.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from sweep.arrays import Floats, Indices
from sweep.metrics.search import eer_from_counts

Array = NDArray[Any]

RESAMPLES = 1000
SAMPLE_STRIDE = 101
NOBODY = -1  # stands for the claimed person where only the probe's is resampled


def draw_people(strata: Indices, seed: int) -> Array:
    """How often each person is in each resample, keeping the number of people in each stratum.

    Returns (people + 1, resamples). The last row, of ones, is `NOBODY`'s.
    """
    random = np.random.default_rng(seed)
    copies = np.ones((len(strata) + 1, RESAMPLES), np.uint8)
    for stratum in np.unique(strata):
        people = np.flatnonzero(strata == stratum)
        even = np.full(len(people), 1 / len(people))
        for start in range(0, RESAMPLES, 100):
            copies[people, start : start + 100] = random.multinomial(len(people), even, 100).T
    return copies


class Resampler:
    """Genuine, then impostor trials, under the `copies` that `draw_people` gave.

    Systems and repeats that get the same copies can be paired. Each method gives a value for each
    resample, which is NaN where the resample lacks the trials for it.
    """

    def __init__(self, copies: Array, probing: Indices, claimed: Indices, n_genuine: int) -> None:
        self.copies, self.probing, self.n_genuine = copies, probing, n_genuine
        self.claimed = claimed % len(copies)
        self.claimed[:n_genuine] = len(copies) + NOBODY
        self.genuine = self._weigh(slice(n_genuine))
        self.impostors = self._weigh(slice(n_genuine, None))

    def among(self, trials: Indices) -> "Resampler":
        """The same for some of the trials, given in ascending order."""
        n_genuine = int(np.searchsorted(trials, self.n_genuine))
        return Resampler(self.copies, self.probing[trials], self.claimed[trials], n_genuine)

    def genuine_share(self, flags: Array) -> Floats:
        with np.errstate(invalid="ignore"):
            return self._weigh(np.flatnonzero(flags)) / self.genuine

    def impostor_share(self, flags: Array) -> Floats:
        with np.errstate(invalid="ignore"):
            return self._weigh(self.n_genuine + np.flatnonzero(flags)) / self.impostors

    def eer(self, scores: Floats) -> Floats:
        people = self.copies, self.probing, self.claimed
        totals = self.genuine, self.impostors
        for order in _highest(scores):
            counts, is_done = _crossings(scores[order], order, self.n_genuine, *people, *totals)
            if is_done:
                break
        with np.errstate(invalid="ignore"):
            return eer_from_counts(counts, *totals)

    def fnmr_at(self, scores: Floats, fmr: float) -> Floats:
        """The lowest FNMR within a target FMR."""
        people = self.copies, self.probing, self.claimed
        allowed = np.floor(fmr * self.impostors + 1e-9).astype(np.int64)
        for order in _highest(scores[self.n_genuine :]):
            too_many, is_done = _first_too_many(self.n_genuine + order, *people, allowed)
            if is_done:
                break
        missed = _weigh_up_to(scores[: self.n_genuine], scores[too_many], self.copies, self.probing)
        with np.errstate(invalid="ignore"):
            return np.where(self.impostors > 0, missed / self.genuine, np.nan)

    def _weigh(self, trials: Indices | slice) -> Indices:
        """How many times some of the trials are in each resample, in all."""
        pairs = self.probing[trials].astype(np.int64) * len(self.copies) + self.claimed[trials]
        if (people := len(self.copies)) ** 2 < 2 * len(pairs):  # most meet, so a product is faster
            meetings = np.bincount(pairs, minlength=people**2).reshape(people, people)
            copies = self.copies.astype(np.float64)
            return ((meetings @ copies) * copies).sum(axis=0).astype(np.int64)
        pairs, counts = np.unique(pairs, return_counts=True)
        return _weigh_pairs(self.copies, *np.divmod(pairs, len(self.copies)), counts)


def _highest(scores: Floats) -> Iterator[Indices]:
    """Ever more of the scores' positions, from the highest down, and at last all of them.

    Thresholds of interest are mostly near the top, so the rest seldom needs sorting.
    """
    sample = np.sort(scores[::SAMPLE_STRIDE])
    for share in (32, 8, 3) if len(sample) > 100 else ():
        top = np.flatnonzero(scores >= sample[-len(sample) // share])
        yield top[np.argsort(-scores[top])]
    yield np.argsort(-scores)


@njit(cache=True)
def _weigh_pairs(copies: Array, first: Array, second: Array, counts: Array) -> Array:
    totals = np.zeros(copies.shape[1], np.int64)
    for pair in range(len(counts)):
        one, other, count = copies[first[pair]], copies[second[pair]], np.uint32(counts[pair])
        for r in range(len(totals)):
            totals[r] += count * np.uint32(one[r] * other[r])
    return totals


@njit(cache=True)
def _first_too_many(
    order: Array, copies: Array, probing: Array, claimed: Array, allowed: Array
) -> tuple[Array, bool]:
    """For each resample, the trial at which those in `order` first number more than `allowed`.

    Also whether all got so far.
    """
    found, room = np.full(len(allowed), order[0]), allowed.copy()
    for trial in order:
        one, other, open_resamples = copies[probing[trial]], copies[claimed[trial]], 0
        for r in range(len(room)):
            found[r] = trial if room[r] >= 0 else found[r]
            room[r] -= np.int64(one[r]) * np.int64(other[r])
            open_resamples += room[r] >= 0
        if not open_resamples:
            return found, True
    return found, False


@njit(cache=True)
def _weigh_up_to(genuine: Floats, limits: Floats, copies: Array, probing: Array) -> Array:
    totals = np.zeros(len(limits), np.int64)
    for trial in np.flatnonzero(genuine <= limits.max()):
        one = copies[probing[trial]]
        for r in range(len(limits)):
            totals[r] += np.int64(one[r]) * (genuine[trial] <= limits[r])
    return totals


@njit(cache=True)
def _crossings(
    falling: Floats,
    order: Array,
    n_genuine: int,
    copies: Array,
    probing: Array,
    claimed: Array,
    genuine: Array,
    impostors: Array,
) -> tuple[Array, bool]:
    """Lower the threshold for all resamples at once, until each has FMR >= FNMR.

    Returns the weighted counts that `eer_from_counts` takes, and whether all got so far.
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
            one, other = copies[probing[order[place]]], copies[claimed[order[place]]]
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
    return counts, not left
