"""Bounds on rough sums, which rule out most trials for a whole group of weights at once."""

from typing import Any

from sweep.metrics.kernel.compiling import Array, inlined
from sweep.metrics.kernel.lanes import count_bits, larger, load, pack, positions, smaller, splat

UNROLLED = 3  # sums of this many members are written out, and shorter ones are padded


@inlined
def bounds(
    rough: Array, members: Array, start: int, origins: Array, floors: Array, spare: float
) -> tuple[Any, Any]:
    """The least and the most that any weights at or above `floors` can make of 32 trials."""
    stride = rough.shape[1]
    a = load(rough, members[0] * stride + start) - splat(origins[0])
    b = load(rough, members[1] * stride + start) - splat(origins[1])
    c = load(rough, members[2] * stride + start) - splat(origins[2])
    fixed = splat(floors[0]) * a + splat(floors[1]) * b + splat(floors[2]) * c
    least, most = smaller(smaller(a, b), c), larger(larger(a, b), c)
    for j in range(UNROLLED, len(members)):
        value = load(rough, members[j] * stride + start) - splat(origins[j])
        fixed = fixed + splat(floors[j]) * value
        least, most = smaller(least, value), larger(most, value)
    return fixed + splat(spare) * least, fixed + splat(spare) * most


@inlined
def append_trials(trials: Array, count: int, start: int, mask: int) -> int:
    pack(trials, count, positions(start), mask)
    return count + count_bits(mask)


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
