"""Open-set identification: mated probes found at a threshold that the non-mated ones set."""

import numpy as np

from sweep.metrics.kernel.compiling import ZERO, Array, compiled, inlined
from sweep.metrics.kernel.lanes import WIDTH, at_least, first_bits, lowest_bit, splat, store
from sweep.metrics.kernel.probes import (
    count_reaching,
    exact_sums,
    find_candidates,
    new_shares,
    set_shares,
)
from sweep.metrics.kernel.pruning import append_trials, bounds, largest, set_floors
from sweep.metrics.kernel.selection import crossing


@inlined
def _likely_best(
    rough: Array,
    members: Array,
    span: tuple[int, int],
    zeros: Array,
    floors: Array,
    spare: float,
    lanes: Array,
) -> int:
    """The trial of a span with the highest lower bound. Few others can beat it."""
    trial, highest = span[0], -np.inf
    for start in range(span[0], span[1], WIDTH):
        least = bounds(rough, members, start, zeros, floors, spare)[0]
        higher = at_least(least, splat(highest)) & first_bits(span[1] - start)
        store(lanes, 0, least)
        while higher:
            lane = lowest_bit(higher)
            trial, highest = start + lane, lanes[lane]
            higher &= ~at_least(splat(highest), least)
    return trial


@compiled
def count_detected(
    scores: Array,
    rough: Array,
    slack: Array,
    offsets: Array,
    combinations: Array,
    weights: Array,
    groups: Array,
    alarms: Array,
    candidates: Array,
    best: Array,
    values: Array,
    counts: Array,
) -> None:
    """Add to `counts` (combinations, alarms, weights) the mated probes that are found.

    Such a probe's subject is alone at rank 1, with a score that no more than `alarms` of the
    non-mated probes reach. Their trials start at `offsets[-1]`. `best` (non-mated probes, the
    largest group), `candidates` and `values` are scratch space.
    """
    size, shares = combinations.shape[1], new_shares(weights)
    origins, floors = np.empty(size, np.float32), np.empty(size, np.float32)
    zeros, lanes = np.zeros(size, np.float32), np.empty(WIDTH, np.float32)
    genuine, sums = np.empty(len(weights)), np.empty(len(weights))
    reaching, to_beat = np.empty(len(weights), np.int64), np.empty((len(alarms), len(weights)))
    subjects = offsets[1] - offsets[0] + 1
    for group in range(len(groups) - 1):
        first, stop = groups[group], groups[group + 1]
        spare, n = set_floors(weights, first, stop, floors), stop - first
        set_shares(weights, first, stop, shares)
        for c in range(len(combinations)):
            members = combinations[c]
            margin = largest(slack, members)
            for probe in range(len(best)):
                span = offsets[-1] + probe * subjects, offsets[-1] + (probe + 1) * subjects
                trial = _likely_best(rough, members, span, zeros, floors, spare, lanes)
                for j in range(size):
                    origins[j] = rough[members[j], trial]
                found = 0
                for start in range(span[0], span[1], WIDTH):
                    most = bounds(rough, members, start, origins, floors, spare)[1]
                    may_reach = at_least(most, splat(-margin)) & first_bits(span[1] - start)
                    found = append_trials(candidates, found, start, may_reach)
                for w in range(n):
                    best[probe, w] = -np.inf
                for i in range(found):
                    exact_sums(scores, members, candidates[i], shares, n, sums)
                    for w in range(n):
                        best[probe, w] = max(best[probe, w], sums[w])
            for a in range(len(alarms)):
                for w in range(n):
                    for probe in range(len(best)):
                        values[probe] = best[probe, w]
                    to_beat[a, w] = crossing(values[: len(best)], ZERO, (1, 0, alarms[a] + 1))
            for probe in range(len(offsets) - 1):
                span = offsets[probe], offsets[probe + 1]
                always, found = find_candidates(
                    rough, members, probe, span, floors, spare, margin, 1, origins, candidates
                )
                if always:
                    continue
                exact_sums(scores, members, probe, shares, n, genuine)
                count_reaching(
                    scores, members, candidates, found, shares, n, genuine, sums, reaching
                )
                for a in range(len(alarms)):
                    for w in range(n):
                        counts[c, a, first + w] += (genuine[w] > to_beat[a, w]) & (reaching[w] == 0)
