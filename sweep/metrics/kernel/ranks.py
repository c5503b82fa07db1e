"""Closed-set identification: the rank of each mated probe's own subject."""

import numpy as np

from sweep.metrics.kernel.compiling import Array, compiled
from sweep.metrics.kernel.probes import (
    count_reaching,
    exact_sums,
    find_candidates,
    new_shares,
    set_shares,
)
from sweep.metrics.kernel.pruning import largest, set_floors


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
    candidates: Array,
    counts: Array,
) -> None:
    """Add to `counts` (combinations, ranks, weights) the probes whose subject is within each rank.

    `ranks` ascend. `candidates` is scratch space for one probe's impostor trials.
    """
    size, shares = combinations.shape[1], new_shares(weights)
    origins, floors = np.empty(size, np.float32), np.empty(size, np.float32)
    genuine, sums = np.empty(len(weights)), np.empty(len(weights))
    reaching, certain = np.empty(len(weights), np.int64), np.empty(len(ranks), np.int64)
    for group in range(len(groups) - 1):
        first, stop = groups[group], groups[group + 1]
        spare, n = set_floors(weights, first, stop, floors), stop - first
        set_shares(weights, first, stop, shares)
        for c in range(len(combinations)):
            members = combinations[c]
            margin = largest(slack, members)
            for r in range(len(ranks)):
                certain[r] = 0
            for probe in range(len(offsets) - 1):
                span, last = (offsets[probe], offsets[probe + 1]), ranks[-1]
                always, found = find_candidates(
                    rough, members, probe, span, floors, spare, margin, last, origins, candidates
                )
                compared = False
                for r in range(len(ranks)):
                    if always + found < ranks[r]:
                        certain[r] += 1
                    elif always < ranks[r]:
                        if not compared:
                            exact_sums(scores, members, probe, shares, n, genuine)
                            count_reaching(
                                scores,
                                members,
                                candidates,
                                found,
                                shares,
                                n,
                                genuine,
                                sums,
                                reaching,
                            )
                            compared = True
                        allowed, row = ranks[r] - always, counts[c, r, first:stop]
                        for w in range(n):
                            row[w] += reaching[w] < allowed
            for r in range(len(ranks)):
                for w in range(first, stop):
                    counts[c, r, w] += certain[r]
