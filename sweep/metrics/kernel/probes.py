"""One probe's trials under a group of weights: which of them matter, and their exact sums."""

from typing import Any, NamedTuple

import numpy as np

from sweep.metrics.kernel.compiling import Array, inlined
from sweep.metrics.kernel.lanes import (
    WIDTH,
    at_least,
    count_bits,
    first_bits,
    load,
    magnitude,
    ones_where_at_least,
    smaller,
    splat,
    store,
)
from sweep.metrics.kernel.pruning import UNROLLED, append_trials, bounds, set_floors

GROUP_SIZE = 2 * WIDTH  # the most weights that share one pruning pass over the scores


class Scratch(NamedTuple):
    """Working space for a group of weights."""

    floors: Array  # (members,) each member's least weight
    shares: Array  # (members, weights)
    rough_shares: Array  # (members, GROUP_SIZE), padded by repeating the last weight
    origins: Array  # (members,) the rough scores that bounds are measured from
    candidates: Array  # the trials that need exact sums
    genuine: Array  # (weights,) the exact sums of the genuine trial
    sums: Array  # (weights,) those of a candidate
    reaching: Array  # (GROUP_SIZE,) how many candidates reach the genuine sum


def new_scratch(members: int, weights: int, subjects: int) -> Scratch:
    return Scratch(
        floors=np.empty(members, np.float32),
        shares=np.empty((members, weights)),
        rough_shares=np.empty((members, GROUP_SIZE), np.float32),
        origins=np.empty(members, np.float32),
        candidates=np.empty(subjects + WIDTH, np.uint32),
        genuine=np.empty(weights),
        sums=np.empty(weights),
        reaching=np.empty(GROUP_SIZE, np.float32),
    )


@inlined
def enter_group(weights: Array, first: int, stop: int, scratch: Scratch) -> float:
    """Set the floors and shares. Returns the weight that is left to move above the floors."""
    for j in range(weights.shape[1]):
        for w in range(stop - first):
            scratch.shares[j, w] = weights[first + w, j]
        for w in range(GROUP_SIZE):
            scratch.rough_shares[j, w] = weights[min(first + w, stop - 1), j]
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
def exact_sums(
    scores: Array, members: Array, trial: int, shares: Array, n_weights: int, sums: Array
) -> None:
    """A trial's fused score under each weight, added from left to right."""
    a, b, c = scores[members[0], trial], scores[members[1], trial], scores[members[2], trial]
    for w in range(n_weights):
        sums[w] = shares[0, w] * a + shares[1, w] * b + shares[2, w] * c
    for j in range(UNROLLED, len(members)):
        term = scores[members[j], trial]
        for w in range(n_weights):
            sums[w] += shares[j, w] * term


@inlined
def _leads(shares: Array, w: int, a: Any, b: Any, c: Any) -> Any:
    return (
        a * load(shares, w)
        + b * load(shares, GROUP_SIZE + w)
        + c * load(shares, 2 * GROUP_SIZE + w)
    )


@inlined
def count_reaching(
    scores: Array,
    rough: Array,
    members: Array,
    probe: int,
    tolerance: float,
    n_candidates: int,
    n_weights: int,
    scratch: Scratch,
) -> None:
    """Count, for each weight, the candidates whose exact sum reaches the probe's genuine one.

    Rough sums decide, with a weight in each lane, but for candidates that are too close to call.
    """
    _, shares, rough_shares, origins, candidates, genuine, sums, reaching = scratch
    ahead, close = splat(tolerance), 0
    first_half = second_half = splat(0)
    for i in range(n_candidates):
        trial = candidates[i]
        a = splat(rough[np.uint64(members[0]), trial] - origins[0])
        b = splat(rough[np.uint64(members[1]), trial] - origins[1])
        c = splat(rough[np.uint64(members[2]), trial] - origins[2])
        first, second = _leads(rough_shares, 0, a, b, c), _leads(rough_shares, WIDTH, a, b, c)
        for j in range(UNROLLED, len(members)):
            lead = splat(rough[np.uint64(members[j]), trial] - origins[j])
            first = first + lead * load(rough_shares, j * GROUP_SIZE)
            second = second + lead * load(rough_shares, j * GROUP_SIZE + WIDTH)
        if at_least(ahead, smaller(magnitude(first), magnitude(second))):
            candidates[close] = trial
            close += 1
        else:
            first_half = first_half + ones_where_at_least(first, ahead)
            second_half = second_half + ones_where_at_least(second, ahead)
    store(reaching, 0, first_half)
    store(reaching, WIDTH, second_half)
    if close:
        exact_sums(scores, members, probe, shares, n_weights, genuine)
    for i in range(close):
        exact_sums(scores, members, candidates[i], shares, n_weights, sums)
        for w in range(n_weights):
            reaching[w] += np.float32(1 if sums[w] >= genuine[w] else 0)
