"""Bounds on rough sums, which rule out most trials for a whole group of weights at once."""

from typing import Any

import numpy as np

from sweep.metrics.kernel.compiling import Array, inlined
from sweep.metrics.kernel.lanes import larger, load, lowest_bit, smaller, splat


@inlined
def bounds(
    rough: Array, members: Array, start: int, origins: Array, floors: Array, spare: float
) -> tuple[Any, Any]:
    """The least and the most that any weights at or above `floors` can make of 32 trials."""
    stride = rough.shape[1]
    least = most = load(rough, members[0] * stride + start) - splat(origins[0])
    fixed = splat(floors[0]) * least
    for j in range(1, len(members)):
        value = load(rough, members[j] * stride + start) - splat(origins[j])
        fixed = fixed + splat(floors[j]) * value
        least, most = smaller(least, value), larger(most, value)
    return fixed + splat(spare) * least, fixed + splat(spare) * most


@inlined
def append_trials(trials: Array, count: int, start: int, mask: int) -> int:
    while mask:
        trials[np.uint64(count)] = start + lowest_bit(mask)
        mask &= mask - 1
        count += 1
    return count


@inlined
def set_floors(weights: Array, first: int, stop: int, floors: Array) -> float:
    """Find each member's least weight in a group. Returns the weight that is left to move."""
    spare = 1.0
    for j in range(weights.shape[1]):
        least = 1.0
        for w in range(first, stop):
            least = min(least, weights[w, j])
        floors[j] = least
        spare -= least
    return spare


@inlined
def largest(values: Array, members: Array) -> float:
    most = 0.0
    for j in range(len(members)):
        most = max(most, values[members[j]])
    return most
