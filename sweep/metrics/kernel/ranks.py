"""Closed-set identification: the rank of each mated probe's own subject."""

from sweep.metrics.kernel.compiling import Array, compiled
from sweep.metrics.kernel.lanes import WIDTH, load, ones_where_at_least, splat, store
from sweep.metrics.kernel.probes import (
    GROUP_SIZE,
    Scratch,
    count_reaching,
    enter_group,
    find_candidates,
)
from sweep.metrics.kernel.pruning import largest

PROBES_AT_ONCE = 64  # their scores stay in the cache from one combination to the next


@compiled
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
    tallies: Array,
    counts: Array,
) -> None:
    """Add to `counts` (combinations, ranks, weights) the probes whose subject is within each rank.

    `ranks` ascend. `tallies` (ranks, GROUP_SIZE) is working space, float32 and zero.
    """
    n_probes = len(offsets) - 1
    for group in range(len(groups) - 1):
        first, stop = groups[group], groups[group + 1]
        spare, n = enter_group(weights, first, stop, scratch), stop - first
        for start in range(0, n_probes, PROBES_AT_ONCE):
            for c in range(len(combinations)):
                members = combinations[c]
                tolerance, certain = largest(slack, members), 0
                for probe in range(start, min(start + PROBES_AT_ONCE, n_probes)):
                    span = offsets[probe], offsets[probe + 1]
                    always, found = find_candidates(
                        rough, members, probe, span, spare, tolerance, ranks[-1], scratch
                    )
                    if always + found < ranks[0]:
                        certain += 1
                    elif always < ranks[-1]:
                        count_reaching(scores, rough, members, probe, tolerance, found, n, scratch)
                        for r in range(len(ranks)):
                            allowed = splat(ranks[r] - always - 1)
                            for w in range(0, GROUP_SIZE, WIDTH):
                                within = ones_where_at_least(allowed, load(scratch.reaching, w))
                                place = r * GROUP_SIZE + w
                                store(tallies, place, load(tallies, place) + within)
                for r in range(len(ranks)):
                    row = counts[c, r, first:stop]
                    for w in range(n):
                        row[w] += certain + int(tallies[r, w])
                    for w in range(GROUP_SIZE):
                        tallies[r, w] = 0
