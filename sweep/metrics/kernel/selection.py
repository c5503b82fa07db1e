"""The exact crossing of a few scores."""

import numpy as np

from sweep.metrics.kernel.compiling import ZERO, Array, compiled, inlined, internal

Rule = tuple[int, int, int]


@inlined
def _passes(rule: Rule, genuine: int, impostors: int) -> bool:
    return rule[0] * impostors + rule[1] * genuine >= rule[2]


@inlined
def _tally(values: Array, start: int, count: int, pivot: float) -> tuple[int, int]:
    at_or_above = above = 0
    for i in range(np.uint64(start), np.uint64(start + count)):
        at_or_above += values[i] >= pivot
        above += values[i] > pivot
    return at_or_above, above


@inlined
def _keep_side(values: Array, start: int, count: int, pivot: float, side: float) -> int:
    kept = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(start + count)):
        value = values[i]
        values[kept] = value
        kept += np.uint64(side * value > side * pivot)
    return np.int64(kept) - start  # type: ignore[return-value]


@internal
def quickselect(
    values: Array, genuine: int, impostors: int, genuine_over: int, impostors_over: int, rule: Rule
) -> tuple[float, int, int, int, int]:
    """Quickselect for the crossing among `values`, with other scores known to lie over them.

    Returns it with the genuine and impostor counts at or above it, then strictly above it.
    """
    split, state = genuine, 1
    while genuine + impostors > 0:
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        pick = (state * (genuine + impostors)) >> 31
        pivot = values[pick if pick < genuine else split + pick - genuine]
        genuine_at, genuine_above = _tally(values, 0, genuine, pivot)
        impostors_at, impostors_above = _tally(values, split, impostors, pivot)
        at = genuine_over + genuine_at, impostors_over + impostors_at
        above = genuine_over + genuine_above, impostors_over + impostors_above
        if not _passes(rule, at[0], at[1]):
            genuine_over, impostors_over = at
            side = -1.0
        elif _passes(rule, above[0], above[1]):
            side = 1.0
        else:
            return pivot, at[0], at[1], above[0], above[1]
        genuine = _keep_side(values, 0, genuine, pivot, side)
        impostors = _keep_side(values, split, impostors, pivot, side)
    return np.nan, 0, 0, 0, 0


@compiled
def crossing(values: Array, n_genuine: int, rule: Rule) -> float:
    """The crossing of one array of genuine, then impostor scores, which is overwritten."""
    return quickselect(values, n_genuine, len(values) - n_genuine, ZERO, ZERO, rule)[0]
