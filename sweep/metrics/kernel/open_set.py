"""Open-set identification: mated probes found at a threshold that the non-mated ones set."""

import numpy as np

from sweep.metrics.kernel.compiling import ZERO, Array, compiled, inlined
from sweep.metrics.kernel.lanes import WIDTH, at_least, first_bits, lowest_bit, splat, store
from sweep.metrics.kernel.probes import (
    Scratch,
    count_reaching,
    enter_group,
    exact_sums,
    find_candidates,
)
from sweep.metrics.kernel.pruning import append_trials, bounds, largest
from sweep.metrics.kernel.selection import crossing


@inlined
def _candidates_for_best(
    rough: Array,
    members: Array,
    span: tuple[int, int],
    spare: float,
    tolerance: float,
    lanes: Array,
    scratch: Scratch,
) -> int:
    """Find the trials of a span that may be its best under some weight, and return their number.

    They are those that may reach the trial with the highest lower bound.
    """
    origins, floors = scratch.origins, scratch.floors
    for j in range(len(members)):
        origins[j] = 0.0
    leader, highest = span[0], -np.inf
    for start in range(span[0], span[1], WIDTH):
        least = bounds(rough, members, start, origins, floors, spare)[0]
        higher = at_least(least, splat(highest)) & first_bits(span[1] - start)
        store(lanes, 0, least)
        while higher:
            lane = lowest_bit(higher)
            leader, highest = start + lane, lanes[lane]
            higher &= ~at_least(splat(highest), least)
    for j in range(len(members)):
        origins[j] = rough[members[j], leader]
    count = 0
    for start in range(span[0], span[1], WIDTH):
        most = bounds(rough, members, start, origins, floors, spare)[1]
        may_reach = at_least(most, splat(-tolerance)) & first_bits(span[1] - start)
        count = append_trials(scratch.candidates, count, start, may_reach)
    return count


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
    scratch: Scratch,
    lanes: Array,
    best: Array,
    values: Array,
    to_beat: Array,
    counts: Array,
) -> None:
    """Add to `counts` (combinations, alarms, weights) the mated probes that are found.

    Such a probe's subject is alone at rank 1, with a score that no more than `alarms` of the
    non-mated probes reach. Their trials start at `offsets[-1]`. Working space: `lanes` (WIDTH,),
    `best` (non-mated probes, a group's weights), `values`, `to_beat` (alarms, a group's weights).
    """
    _, shares, _, _, candidates, genuine, sums, reaching = scratch
    subjects = offsets[1] - offsets[0] + 1
    for group in range(len(groups) - 1):
        first, stop = groups[group], groups[group + 1]
        spare, n = enter_group(weights, first, stop, scratch), stop - first
        for c in range(len(combinations)):
            members = combinations[c]
            tolerance = largest(slack, members)
            for probe in range(len(best)):
                span = offsets[-1] + probe * subjects, offsets[-1] + (probe + 1) * subjects
                found = _candidates_for_best(rough, members, span, spare, tolerance, lanes, scratch)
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
                    rough, members, probe, span, spare, tolerance, 1, scratch
                )
                if always:
                    continue
                count_reaching(scores, rough, members, probe, tolerance, found, n, scratch)
                exact_sums(scores, members, probe, shares, n, genuine)
                for a in range(len(alarms)):
                    for w in range(n):
                        counts[c, a, first + w] += (genuine[w] > to_beat[a, w]) & (reaching[w] == 0)
