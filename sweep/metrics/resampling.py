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
SORTED_SHARES = 64, 16, 8, 5, 3  # the highest 64th of the scores is sorted first, and so on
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

    def __init__(self, copies: Array, probing: Array, claimed: Array, n_genuine: int) -> None:
        self.copies, self.n_genuine = copies, n_genuine
        self.probing, self.claimed = probing.astype(np.int32), claimed.astype(np.int32)
        self.claimed[self.claimed == NOBODY] = len(copies) + NOBODY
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
        counts = np.zeros((len(self.genuine), 4), np.int64)
        passed = np.zeros((2, len(counts)), np.uint32), np.zeros(len(counts), bool)
        for order in _falling(scores):
            if _cross(scores[order], order, self.n_genuine, *people, *totals, *passed, counts):
                break
        with np.errstate(invalid="ignore"):
            return eer_from_counts(counts, *totals)

    def fnmr_at(self, scores: Floats, fmr: float) -> Floats:
        """The lowest FNMR within a target FMR."""
        people = self.copies, self.probing, self.claimed
        room = np.floor(fmr * self.impostors + 1e-9).astype(np.int64)
        too_many = np.zeros_like(room)
        for order in _falling(scores[self.n_genuine :]):
            if _find_too_many(self.n_genuine + order, *people, room, too_many):
                break
        missed = _weigh_up_to(scores[: self.n_genuine], scores[too_many], self.copies, self.probing)
        with np.errstate(invalid="ignore"):
            return np.where(self.impostors > 0, missed / self.genuine, np.nan)

    def _weigh(self, trials: Indices | slice) -> Indices:
        """How many times some of the trials are in each resample, in all."""
        pairs = self.probing[trials].astype(np.int64)
        pairs *= len(self.copies)
        pairs += self.claimed[trials]
        if (people := len(self.copies)) ** 2 < 2 * len(pairs):  # most meet, so a product is faster
            meetings = np.bincount(pairs, minlength=people**2).reshape(people, people)
            copies = self.copies.astype(np.float64)
            return ((meetings @ copies) * copies).sum(axis=0).astype(np.int64)
        pairs, counts = np.unique(pairs, return_counts=True)
        return _weigh_pairs(self.copies, *np.divmod(pairs, len(self.copies)), counts)


def _falling(scores: Floats) -> Iterator[Indices]:
    """The scores' positions from the highest down, in runs that part no equal scores.

    Thresholds of interest are mostly near the top, so the rest seldom needs sorting.
    """
    sample, ceiling = np.sort(scores[::SAMPLE_STRIDE]), np.inf
    floors = [sample[-len(sample) // share] for share in SORTED_SHARES if len(sample) > 100]
    for floor in (*floors, -np.inf):
        is_in_run = scores >= floor
        if ceiling < np.inf:
            is_in_run &= scores < ceiling
        run, ceiling = np.flatnonzero(is_in_run), floor
        yield run[np.argsort(-scores[run])]


@njit(cache=True)
def _weigh_pairs(copies: Array, first: Array, second: Array, counts: Array) -> Array:
    totals = np.zeros(copies.shape[1], np.int64)
    for pair in range(len(counts)):
        one, other, count = copies[first[pair]], copies[second[pair]], np.uint32(counts[pair])
        for r in range(len(totals)):
            totals[r] += count * np.uint32(one[r] * other[r])
    return totals


@njit(cache=True)
def _find_too_many(
    order: Array, copies: Array, probing: Array, claimed: Array, room: Array, found: Array
) -> bool:
    """Take trials from each resample's `room`. The first that finds none is noted in `found`.

    Returns whether all got so far.
    """
    for trial in order:
        one, other, open_resamples = copies[probing[trial]], copies[claimed[trial]], 0
        for r in range(len(room)):
            found[r] = trial if room[r] >= 0 else found[r]
            room[r] -= np.int64(one[r]) * np.int64(other[r])
            open_resamples += room[r] >= 0
        if not open_resamples:
            return True
    return False


@njit(cache=True)
def _weigh_up_to(genuine: Floats, limits: Floats, copies: Array, probing: Array) -> Array:
    totals = np.zeros(len(limits), np.int64)
    for trial in np.flatnonzero(genuine <= limits.max()):
        one = copies[probing[trial]]
        for r in range(len(limits)):
            totals[r] += np.int64(one[r]) * (genuine[trial] <= limits[r])
    return totals


@njit(cache=True)
def _cross(
    falling: Floats,
    order: Array,
    n_genuine: int,
    copies: Array,
    probing: Array,
    claimed: Array,
    genuine: Array,
    impostors: Array,
    passed: Array,
    crossed: Array,
    counts: Array,
) -> bool:
    """Lower the threshold for all resamples at once, until each has FMR >= FNMR.

    Returns whether all got so far. If not, a call with the next lower scores goes on from there.

    Args:
        passed: the weighted genuine, and the impostor trials above the threshold so far.
        crossed: which resamples have got so far. Those have in `counts` what `eer_from_counts`
            takes.
    """
    n, accepted, matched, before = len(crossed), passed[0], passed[1], np.empty_like(passed)
    left, start = n - np.count_nonzero(crossed), 0
    while left and start < len(order):
        stop, has_genuine = start, False
        while stop < len(order) and falling[stop] == falling[start]:
            has_genuine |= order[stop] < n_genuine
            stop += 1
        for r in range(n if has_genuine else 0):
            before[0, r], before[1, r] = accepted[r], matched[r]
        for place in range(start, stop):
            one, other = copies[probing[order[place]]], copies[claimed[order[place]]]
            if order[place] < n_genuine:
                for r in range(n):
                    accepted[r] += one[r]
            else:
                for r in range(n):
                    matched[r] += one[r] * other[r]
        short = 0  # counted apart from the rare work below, as this loop can be vectorised
        for r in range(n if has_genuine else 0):
            short += _is_short(accepted[r], matched[r], genuine[r], impostors[r])
        for r in range(n if has_genuine and short < left else 0):
            if crossed[r] or _is_short(accepted[r], matched[r], genuine[r], impostors[r]):
                continue
            counts[r, 0], counts[r, 1] = accepted[r], matched[r]
            counts[r, 2], counts[r, 3] = before[0, r], before[1, r]
            if not _is_short(before[0, r], before[1, r], genuine[r], impostors[r]):
                # Impostors alone had brought the rates together, along a level stretch.
                counts[r, 0], counts[r, 1], counts[r, 3] = before[0, r], impostors[r], 0
            crossed[r] = True
            left -= 1
        start = stop
    return left == 0


@njit(inline="always")
def _is_short(accepted: int, matched: int, genuine: int, impostors: int) -> bool:
    """Whether the FMR is still under the FNMR."""
    return matched * genuine + accepted * impostors < genuine * impostors
