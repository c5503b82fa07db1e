"""One probe's trials under a group of weights: which of them matter, and their exact sums."""

from typing import NamedTuple

import numpy as np

from sweep.metrics.kernel.compiling import Array, inlined
from sweep.metrics.kernel.lanes import WIDTH, at_least, count_bits, first_bits, splat
from sweep.metrics.kernel.pruning import append_trials, bounds, set_floors

UNROLLED = 4  # sums of this many members are written out, which keeps them in registers

Terms = tuple[float, float, float, float]


class Scratch(NamedTuple):
    """Working space for a group of weights."""

    floors: Array  # (members,) each member's least weight
    shares: Array  # (members, weights), padded with zeros to at least `UNROLLED` members
    origins: Array  # (members,) the rough scores that bounds are measured from
    candidates: Array  # the trials that need exact sums
    genuine: Array  # (weights,) the exact sums of the genuine trial
    sums: Array  # (weights,) those of a candidate
    reaching: Array  # (weights,) how many candidates reach the genuine sum


def new_scratch(members: int, weights: int, subjects: int) -> Scratch:
    return Scratch(
        floors=np.empty(members, np.float32),
        shares=np.zeros((max(members, UNROLLED), weights)),
        origins=np.empty(members, np.float32),
        candidates=np.empty(subjects, np.uint32),
        genuine=np.empty(weights),
        sums=np.empty(weights),
        reaching=np.empty(weights, np.int64),
    )


@inlined
def enter_group(weights: Array, first: int, stop: int, scratch: Scratch) -> float:
    """Set the floors and shares. Returns the weight that is left to move above the floors."""
    for j in range(weights.shape[1]):
        for w in range(stop - first):
            scratch.shares[j, w] = weights[first + w, j]
    return set_floors(weights, first, stop, scratch.floors)


@inlined
def find_candidates(
    rough: Array,
    members: Array,
    trial: int,
    span: tuple[int, int],
    spare: float,
    tolerance: float,
    enough: int,
    scratch: Scratch,
) -> tuple[int, int]:
    """How many trials of a span beat `trial` under all weights, and how many more may reach it.

    The latter become the candidates. The search ends once there are `enough` of the former.
    """
    for j in range(len(members)):
        scratch.origins[j] = rough[members[j], trial]
    ahead, behind = splat(tolerance), splat(-tolerance)
    always = count = 0
    for start in range(span[0], span[1], WIDTH):
        least, most = bounds(rough, members, start, scratch.origins, scratch.floors, spare)
        real = first_bits(span[1] - start)
        wins = at_least(least, ahead) & real
        always += count_bits(wins)
        if always >= enough:
            break
        may_reach = at_least(most, behind) & real & ~wins
        count = append_trials(scratch.candidates, count, start, may_reach)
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
    scores: Array, members: Array, probe: int, n_candidates: int, n_weights: int, scratch: Scratch
) -> None:
    """Count, for each weight, the candidates whose exact sum reaches the probe's genuine one."""
    _, shares, _, candidates, genuine, sums, reaching = scratch
    exact_sums(scores, members, probe, shares, n_weights, genuine)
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
