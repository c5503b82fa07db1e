"""Closed-set identification: the rank of each mated probe's own subject."""

from sweep.metrics.kernel.compiling import Array, compiled_in_place
from sweep.metrics.kernel.probes import Scratch, count_reaching, enter_group, find_candidates
from sweep.metrics.kernel.pruning import largest


@compiled_in_place
def count_identified(
    scores: Array,
    rough: Array,
    slack: Array,
    offsets: Array,
    combinations: Array,
    weights: Array,
    groups: Array,
    ranks: Array,
    scratch: Scratch,
    certain: Array,
    counts: Array,
) -> None:
    """Add to `counts` (combinations, ranks, weights) the probes whose subject is within each rank.

    `ranks` ascend. `certain` (ranks,) is working space.
    """
    for group in range(len(groups) - 1):
        first, stop = groups[group], groups[group + 1]
        spare = enter_group(weights, first, stop, scratch)
        for c in range(len(combinations)):
            members = combinations[c]
            tolerance = largest(slack, members)
            for r in range(len(ranks)):
                certain[r] = 0
            for probe in range(len(offsets) - 1):
                span = offsets[probe], offsets[probe + 1]
                always, found = find_candidates(
                    rough, members, probe, span, spare, tolerance, ranks[-1], scratch
                )
                compared = False
                for r in range(len(ranks)):
                    if always + found < ranks[r]:
                        certain[r] += 1
                    elif always < ranks[r]:
                        if not compared:
                            count_reaching(scores, members, probe, found, stop - first, scratch)
                            compared = True
                        allowed, row = ranks[r] - always, counts[c, r, first:stop]
                        for w in range(stop - first):
                            row[w] += scratch.reaching[w] < allowed
            for r in range(len(ranks)):
                for w in range(first, stop):
                    counts[c, r, w] += certain[r]
