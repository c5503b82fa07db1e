"""The crossing of every fusion, which gives the EER and the FNMR at a target FMR.

Each step keeps fewer trials: the *pool* for a group of weights, the rough sums near a guess for
one of them, and the few that need exact sums. Genuine trials come first at each step, and each
kind is padded to whole lanes.

The loops that pack lanes do so a turn or two after loading them. A processor may hold a load back
until it knows where earlier stores go, and here that depends on what those turns have kept.
"""

from typing import NamedTuple

import numpy as np

from sweep.metrics.kernel.compiling import ZERO, Array, compiled, inlined, internal
from sweep.metrics.kernel.lanes import (
    WIDTH,
    aligned_rows,
    at_least,
    count_bits,
    first_bits,
    load,
    lowest_bit,
    pack,
    positions,
    splat,
    store,
)
from sweep.metrics.kernel.pruning import UNROLLED, bounds, largest, set_floors
from sweep.metrics.kernel.selection import Rule, quickselect

FEW = 3  # scores that are cheaper to settle exactly than to narrow down by another pass
REACH = 3.0  # how far from a guess sums are kept, in usual errors of a guess
BELOW_EVERYTHING = -1e30


class CrossingScratch(NamedTuple):
    """Working space. It has room for all trials, but only ties make a search touch much of it."""

    pool: Array  # (members, room) rough scores
    trials: Array  # the trial at each place of the pool
    fused: Array  # rough sums
    masks: Array  # which places of the pool those sums are of
    values: Array  # exact sums
    small: Array  # (3, members): zeros, each member's least weight, and its present one


def new_crossing_scratch(members: int, n_trials: int) -> CrossingScratch:
    room = (n_trials // WIDTH + 5) * WIDTH
    return CrossingScratch(
        pool=aligned_rows(members, room),
        trials=np.empty(room, np.uint32),
        fused=aligned_rows(1, room)[0],
        masks=np.empty(room // WIDTH, np.int64),
        values=np.empty(room),
        small=np.zeros((3, members), np.float32),
    )


@internal
def _prune(
    rough: Array,
    members: Array,
    zeros: Array,
    floors: Array,
    spare: float,
    span: tuple[int, int],
    window: tuple[float, float],
    pool: Array,
    trials: Array,
    first: int,
) -> tuple[int, int]:
    """Copy to `pool[:, first:]` the trials of a span that a group's weights may put in the window.

    Returns where they end, padded to whole lanes, and how many always lie over the window.
    """
    count, over = first, 0
    low, high = splat(window[0]), splat(window[1])
    kept = 0
    for start in range(span[0], span[1] + WIDTH, WIDTH):
        least, most = bounds(rough, members, start, zeros, floors, spare)
        if kept:
            before = start - WIDTH
            pack(trials, count, positions(before), kept)
            for j in range(len(members)):
                lanes = load(rough, members[j] * rough.shape[1] + before)
                pack(pool, j * pool.shape[1] + count, lanes, kept)
            count += count_bits(kept)
        real = first_bits(max(span[1] - start, 0))
        always_over = at_least(least, high) & real
        over += count_bits(always_over)
        kept = at_least(most, low) & real & ~always_over
    for j in range(len(members)):
        store(pool, j * pool.shape[1] + count, splat(BELOW_EVERYTHING))
    return count + -count % WIDTH, over


@internal
def _fuse(
    pool: Array,
    weight: Array,
    span: tuple[int, int],
    window: tuple[float, float],
    fused: Array,
    masks: Array,
    first: int,
) -> tuple[int, int]:
    """Put the rough sums of a span of the pool that lie in the window into `fused[first:]`.

    `masks[start // WIDTH]` marks the lanes that were kept of those from `start`. Returns where the
    sums end, padded to whole lanes, and how many lie over the window.
    """
    count, over, kept = first, 0, 0
    low, high = splat(window[0]), splat(window[1])
    a, b, c, stride = splat(weight[0]), splat(weight[1]), splat(weight[2]), pool.shape[1]
    compared = summed = splat(BELOW_EVERYTHING)
    for start in range(span[0], span[1] + WIDTH, WIDTH):
        total = a * load(pool, start) + b * load(pool, stride + start)
        total = total + c * load(pool, 2 * stride + start)
        for j in range(UNROLLED, len(weight)):
            total = total + splat(weight[j]) * load(pool, j * stride + start)
        pack(fused, count, compared, kept)
        count += count_bits(kept)
        if start > span[0]:
            too_high = at_least(summed, high)
            over += count_bits(too_high)
            kept = masks[np.uint64(start // WIDTH - 1)] = at_least(summed, low) & ~too_high
        compared, summed = summed, total
    pack(fused, count, compared, kept)
    count += count_bits(kept)
    store(fused, count, splat(BELOW_EVERYTHING))
    return count + -count % WIDTH, over


@inlined
def _count(fused: Array, start: int, stop: int, threshold: float) -> int:
    count, lanes = 0, splat(threshold)
    for i in range(start, stop, WIDTH):
        count += count_bits(at_least(load(fused, i), lanes))
    return count


@internal
def _bracket(
    fused: Array,
    ends: tuple[int, int],
    over: tuple[int, int],
    rule: Rule,
    window: tuple[float, float],
    guess: float,
    step: float,
) -> tuple[float, float]:
    """Two thresholds with the rough crossing and few other scores between them.

    One of them is infinite if the crossing lies beyond that side of the window.
    """
    low, high = -np.inf, np.inf
    at_low = at_high = stalls = 0
    excess = shortfall = 0.0
    band, threshold = -1, guess
    while True:
        threshold = min(max(threshold, window[0]), window[1])
        genuine = over[0] + _count(fused, 0, ends[0], threshold)
        impostors = over[1] + _count(fused, ends[0], ends[1], threshold)
        margin = rule[0] * impostors + rule[1] * genuine - rule[2] + 0.5
        if margin > 0:
            low, at_low, excess = threshold, genuine + impostors, margin
        else:
            high, at_high, shortfall = threshold, genuine + impostors, -margin
        if low == window[1] or high == window[0]:
            return low, high
        if high - low == np.inf:
            threshold += step if margin > 0 else -step
            step *= 2.5
            continue
        stalls += at_low - at_high == band  # tied scores cannot be split
        band = at_low - at_high
        if band <= FEW or stalls == 3:
            return low, high
        # Aim just past the interpolated crossing, so that the farther end closes in.
        share = excess / (excess + shortfall)
        overshoot = max(0.25 * FEW / band, 0.05)
        share += overshoot if share < 0.5 else -overshoot
        threshold = low + (high - low) * share


@internal
def _settle(
    scores: Array,
    members: Array,
    weight: Array,
    scratch: CrossingScratch,
    pooled: int,
    span: tuple[int, int],
    band: tuple[float, float],
    first: int,
) -> tuple[int, int]:
    """Put the exact sums for a span's rough ones that lie in the band into `values[first:]`.

    The span was fused from the pool's trials from `pooled` on. Returns the number of sums, and how
    many lie over the band.
    """
    count = over = 0
    block, mask, seen = pooled // WIDTH - 1, 0, span[0]  # `mask` starts at the sum `seen`
    low, high = splat(band[0]), splat(band[1])
    for start in range(span[0], span[1], WIDTH):
        lanes = load(scratch.fused, start)
        too_high = at_least(lanes, high)
        over += count_bits(too_high)
        inside = at_least(lanes, low) & ~too_high
        while inside:
            place = start + lowest_bit(inside)
            while seen + count_bits(mask) <= place:
                seen += count_bits(mask)
                block += 1
                mask = scratch.masks[np.uint64(block)]
            while seen < place:
                mask &= mask - 1
                seen += 1
            trial = scratch.trials[np.uint64(block * WIDTH + lowest_bit(mask))]
            total = weight[0] * scores[np.uint64(members[0]), trial]
            total += weight[1] * scores[np.uint64(members[1]), trial]
            total += weight[2] * scores[np.uint64(members[2]), trial]
            for j in range(UNROLLED, len(members)):
                total += weight[j] * scores[np.uint64(members[j]), trial]
            scratch.values[np.uint64(first + count)] = total
            inside &= inside - 1
            count += 1
    return count, over


@compiled
def find_crossings(
    scores: Array,
    rough: Array,
    slack: Array,
    n_genuine: int,
    combinations: Array,
    weights: Array,
    groups: Array,
    rule: Rule,
    scratch: CrossingScratch,
    expected: Array,
    thresholds: Array,
    counts: Array,
) -> None:
    """Fill `thresholds` (combinations, weights) and `counts` (the same, 4) as `quickselect` does.

    `expected` (weights,) is working space.
    """
    pool, trials, fused, masks, values, small = scratch
    size = weights.shape[1]
    zeros, floors, shares = small[0], small[1], small[2, :size]
    latest, error = 0.0, 1000 * largest(slack, combinations[0])
    for group in range(len(groups) - 1):
        first, stop = groups[group], groups[group + 1]
        spare = set_floors(weights, first, stop, floors)
        for w in range(first, stop):
            expected[w] = latest
        for t in range(len(combinations)):
            members = combinations[t]
            tolerance = largest(slack, members)
            error = max(error, tolerance)
            floor, ceiling = np.inf, -np.inf
            for w in range(first, stop):
                floor = min(floor, expected[w] - 4 * error)
                ceiling = max(ceiling, expected[w] + 4 * error)
            ends = over = (0, 0)
            w, drift, reach, pruned = first, 0.0, REACH * error, False
            while w < stop:
                if not pruned:
                    window = floor - 4 * tolerance, ceiling + 4 * tolerance
                    spans = (ZERO, n_genuine), (n_genuine, scores.shape[1])
                    middle, genuine_over = _prune(
                        rough, members, zeros, floors, spare, spans[0], window, pool, trials, ZERO
                    )
                    end, impostors_over = _prune(
                        rough, members, zeros, floors, spare, spans[1], window, pool, trials, middle
                    )
                    ends, over, pruned = (middle, end), (genuine_over, impostors_over), True
                weight = weights[w]
                for j in range(len(weight)):
                    shares[j] = weight[j]
                guess = min(max(expected[w] + drift, floor), ceiling)
                near = max(guess - reach, floor), min(guess + reach, ceiling)
                band = near[0] - 2 * tolerance, near[1] + 2 * tolerance
                middle, genuine_over = _fuse(
                    pool, shares, (ZERO, ends[0]), band, fused, masks, ZERO
                )
                end, impostors_over = _fuse(pool, shares, ends, band, fused, masks, middle)
                above = over[0] + genuine_over, over[1] + impostors_over
                low, high = _bracket(fused, (middle, end), above, rule, near, guess, error)
                if high - low == np.inf:
                    reach *= 4
                    if high == floor:
                        floor, pruned = 2 * floor - ceiling, False
                    elif low == ceiling:
                        ceiling, pruned = 2 * ceiling - floor, False
                    continue
                band = low - 2 * tolerance, high + 2 * tolerance
                genuine, genuine_over = _settle(
                    scores, members, weight, scratch, ZERO, (ZERO, middle), band, ZERO
                )
                impostors, impostors_over = _settle(
                    scores, members, weight, scratch, ends[0], (middle, end), band, genuine
                )
                above = above[0] + genuine_over, above[1] + impostors_over
                found = quickselect(values, genuine, impostors, above[0], above[1], rule)
                thresholds[t, w] = found[0]
                counts[t, w, 0], counts[t, w, 1] = found[1], found[2]
                counts[t, w, 2], counts[t, w, 3] = found[3], found[4]
                latest = 0.5 * (low + high)
                error = max(
                    0.9 * error + 0.1 * (abs(latest - guess) + 0.25 * (high - low)), tolerance
                )
                drift, reach = latest - expected[w], REACH * error
                expected[w] = latest
                w += 1
