"""The crossing of every fusion, which gives the EER and the FNMR at a target FMR."""

import numpy as np

from sweep.metrics.kernel.compiling import ZERO, Array, compiled, inlined
from sweep.metrics.kernel.lanes import WIDTH, at_least, count_bits, first_bits, load, splat, store
from sweep.metrics.kernel.pruning import append_trials, bounds, largest, set_floors
from sweep.metrics.kernel.selection import Rule, quickselect

BAND = 96  # scores that are cheaper to settle exactly than to narrow down by another pass
BELOW_EVERYTHING = -1e30


@compiled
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
    for start in range(span[0], span[1], WIDTH):
        least, most = bounds(rough, members, start, zeros, floors, spare)
        real = first_bits(span[1] - start)
        always_over = at_least(least, high) & real
        over += count_bits(always_over)
        count = append_trials(trials, count, start, at_least(most, low) & real & ~always_over)
    for j in range(len(members)):
        member = np.uint64(members[j])
        for i in range(np.uint64(first), np.uint64(count)):
            pool[np.uint64(j), i] = rough[member, trials[i]]
        store(pool, j * pool.shape[1] + count, splat(BELOW_EVERYTHING))
    return count + -count % WIDTH, over


@inlined
def _count(fused: Array, start: int, stop: int, threshold: float) -> int:
    count, lanes = 0, splat(threshold)
    for i in range(start, stop, WIDTH):
        count += count_bits(at_least(load(fused, i), lanes))
    return count


@compiled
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
        if band <= BAND or stalls == 3:
            return low, high
        # Aim just past the interpolated crossing, so that the farther end closes in.
        share = excess / (excess + shortfall)
        overshoot = max(0.25 * BAND / band, 0.05)
        share += overshoot if share < 0.5 else -overshoot
        threshold = low + (high - low) * share


@compiled
def _settle(
    scores: Array,
    members: Array,
    weight: Array,
    fused: Array,
    trials: Array,
    span: tuple[int, int],
    band: tuple[float, float],
    picked: Array,
    values: Array,
    first: int,
) -> tuple[int, int]:
    """Put the exact sums of the pooled trials that lie in the band into `values[first:]`.

    Returns their number, and how many lie over the band.
    """
    count = over = 0
    low, high = splat(band[0]), splat(band[1])
    for start in range(span[0], span[1], WIDTH):
        lanes = load(fused, start)
        too_high = at_least(lanes, high)
        over += count_bits(too_high)
        count = append_trials(picked, count, start, at_least(lanes, low) & ~too_high)
    for j in range(len(members)):
        member, share = np.uint64(members[j]), weight[j]
        for i in range(count):
            term = share * scores[member, trials[picked[i]]]
            place = np.uint64(first + i)
            values[place] = values[place] + term if j else term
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
    pool: Array,
    trials: Array,
    picked: Array,
    values: Array,
    thresholds: Array,
    counts: Array,
) -> None:
    """Fill `thresholds` (combinations, weights) and `counts` (the same, 4) as `quickselect` does.

    `pool` (size + 1, room), `trials`, `picked` and `values` are scratch space, with room for all
    trials and 3 * WIDTH more.
    """
    size, room = combinations.shape[1], pool.shape[1]
    fused = pool[size]
    zeros, floors = np.empty(size, np.float32), np.empty(size, np.float32)
    for j in range(size):
        zeros[j] = 0.0
    expected = np.empty(len(weights))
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
            w, drift, pruned = first, 0.0, False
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
                for i in range(0, ends[1], WIDTH):
                    total = splat(weight[0]) * load(pool, i)
                    for j in range(1, size):
                        total = total + splat(weight[j]) * load(pool, j * room + i)
                    store(fused, i, total)
                guess = expected[w] + drift
                low, high = _bracket(fused, ends, over, rule, (floor, ceiling), guess, error)
                if high - low == np.inf:
                    if low == -np.inf:
                        floor -= ceiling - floor
                    else:
                        ceiling += ceiling - floor
                    pruned = False
                    continue
                band = low - 2 * tolerance, high + 2 * tolerance
                genuine, genuine_over = _settle(
                    scores,
                    members,
                    weight,
                    fused,
                    trials,
                    (ZERO, ends[0]),
                    band,
                    picked,
                    values,
                    ZERO,
                )
                impostors, impostors_over = _settle(
                    scores, members, weight, fused, trials, ends, band, picked, values, genuine
                )
                found = quickselect(
                    values,
                    genuine,
                    impostors,
                    over[0] + genuine_over,
                    over[1] + impostors_over,
                    rule,
                )
                thresholds[t, w] = found[0]
                counts[t, w, 0], counts[t, w, 1] = found[1], found[2]
                counts[t, w, 2], counts[t, w, 3] = found[3], found[4]
                latest = 0.5 * (low + high)
                error = max(
                    0.9 * error + 0.1 * (abs(latest - guess) + 0.25 * (high - low)), tolerance
                )
                drift = latest - expected[w]
                expected[w] = latest
                w += 1
