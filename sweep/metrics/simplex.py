"""Fusion weights."""

from itertools import combinations
from math import comb

import numpy as np

from sweep.arrays import Floats

# DuckDB reserves the word `lambda`, so SQL must put these names in double quotes.
WEIGHT_NAMES = (
    *("alpha", "beta", "gamma", "delta", "epsilon", "zeta"),
    *("eta", "theta", "iota", "kappa", "lambda", "mu"),
)


def simplex_size(members: int, steps: int) -> int:
    return comb(steps + members - 1, members - 1)


def finest_step(members: int, most_weights: int) -> float | None:
    """The finest step that is easy to type and gives no more weights than this, if any does."""
    counts = (n * 10**power for power in range(7) for n in (1, 2, 4, 5))
    fitting = [steps for steps in counts if simplex_size(members, steps) <= most_weights]
    return 1 / max(fitting) if fitting else None


def simplex(members: int, steps: int) -> Floats:
    """Every way to share a weight of 1 among the members in multiples of `1 / steps`.

    Each weight is one division of integers, so 3 / 10 equals the 0.3 that a user types.
    """
    slots = steps + members - 1
    dividers = np.array(list(combinations(range(slots), members - 1)), dtype=np.int64)
    return (np.diff(dividers, axis=1, prepend=-1, append=slots) - 1) / steps
