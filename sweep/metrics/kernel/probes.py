"""One probe's trials under a group of weights: which of them matter, and their exact sums.

`shares` (members, weights) holds the group's weights, padded with zeros to at least four members.
"""

import numpy as np

from sweep.metrics.kernel.compiling import Array, inlined
from sweep.metrics.kernel.lanes import WIDTH, at_least, count_bits, first_bits, splat
from sweep.metrics.kernel.pruning import append_trials, bounds

UNROLLED = 4  # sums of this many members are written out, which keeps them in registers

Terms = tuple[float, float, float, float]


@inlined
def new_shares(weights: Array) -> Array:
    return np.empty((max(weights.shape[1], UNROLLED), len(weights)))


@inlined
def set_shares(weights: Array, first: int, stop: int, shares: Array) -> None:
    for j in range(len(shares)):
        for w in range(stop - first):
            shares[j, w] = weights[first + w, j] if j < weights.shape[1] else 0.0


@inlined
def find_candidates(
    rough: Array,
    members: Array,
    trial: int,
    span: tuple[int, int],
    floors: Array,
    spare: float,
    tolerance: float,
    enough: int,
    origins: Array,
    candidates: Array,
) -> tuple[int, int]:
    """How many trials of a span beat `trial` under all weights, and how many more may reach it.

    The latter go into `candidates`. The search ends once there are `enough` of the former.
    """
    for j in range(len(members)):
        origins[j] = rough[members[j], trial]
    ahead, behind = splat(tolerance), splat(-tolerance)
    always = count = 0
    for start in range(span[0], span[1], WIDTH):
        least, most = bounds(rough, members, start, origins, floors, spare)
        real = first_bits(span[1] - start)
        wins = at_least(least, ahead) & real
        always += count_bits(wins)
        if always >= enough:
            break
        count = append_trials(candidates, count, start, at_least(most, behind) & real & ~wins)
    return always, count


@inlined
def _terms(scores: Array, members: Array, trial: int) -> Terms:
    last = len(members) - 1
    a, b, c, d = members[0], members[min(1, last)], members[min(2, last)], members[min(3, last)]
    return scores[a, trial], scores[b, trial], scores[c, trial], scores[d, trial]


@inlined
def _sum(shares: Array, w: int, terms: Terms) -> float:
    a, b, c, d = terms
    return shares[0, w] * a + shares[1, w] * b + shares[2, w] * c + shares[3, w] * d


@inlined
def exact_sums(
    scores: Array, members: Array, trial: int, shares: Array, n_weights: int, sums: Array
) -> None:
    """A trial's fused score under each weight, added from left to right."""
    terms = _terms(scores, members, trial)
    for w in range(n_weights):
        sums[w] = _sum(shares, w, terms)
    for j in range(UNROLLED, len(members)):
        term = scores[members[j], trial]
        for w in range(n_weights):
            sums[w] += shares[j, w] * term


@inlined
def count_reaching(
    scores: Array,
    members: Array,
    candidates: Array,
    n_candidates: int,
    shares: Array,
    n_weights: int,
    genuine: Array,
    sums: Array,
    reaching: Array,
) -> None:
    """Count, for each weight, the candidates whose exact sum reaches the `genuine` one."""
    for w in range(n_weights):
        reaching[w] = 0
    for i in range(n_candidates):
        if len(members) <= UNROLLED:
            terms = _terms(scores, members, candidates[i])
            for w in range(n_weights):
                reaching[w] += _sum(shares, w, terms) >= genuine[w]
        else:
            exact_sums(scores, members, candidates[i], shares, n_weights, sums)
            for w in range(n_weights):
                reaching[w] += sums[w] >= genuine[w]
