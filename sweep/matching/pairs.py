"""Sums over listed pairs of feature vectors, in an order that finds most of them in the cache."""

from collections.abc import Callable

import numpy as np
from numba import njit
from numpy.typing import NDArray

from sweep.arrays import Floats, Indices, Pairs, aligned_empty

CACHE_BYTES = 1 << 18
BLOCK_ROWS = 512  # they stay in the cache, and each other row is read from memory once for them
MOST_KEYS = 1 << 23  # the sort keeps a count for each block and row

Term = Callable[[float, float], float]

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


@njit(inline="always")  # numba cannot cache a kernel that passes a function in a real call
def sum_terms(term: Term, left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += term(left[i], right[i])
    return total


@njit(inline="always")
def pair_sums(term: Term, features: Floats, pairs: Pairs) -> Floats:
    sums = np.empty(len(pairs))
    for pair in range(len(pairs)):
        sums[pair] = sum_terms(term, features[pairs[pair, 0]], features[pairs[pair, 1]])
    return sums


def rows_in_cache(length: int) -> int:
    return max(1, CACHE_BYTES // (8 * length))


def tile(pairs: NDArray[np.integer], rows: int) -> tuple[Pairs, Indices]:
    """Pairs of rows, ordered so that a block of rows stays in the cache while the others pass.

    Returns them, each with its lower row first, and the place that each now has.
    """
    check_rows(pairs, rows)
    block = max(BLOCK_ROWS, 1 + rows * rows // MOST_KEYS)
    return _counting_sort(np.ascontiguousarray(pairs, np.int32), block, rows)


def ready_for(pairs: Pairs, features: Floats) -> Floats:
    """Features that many pairs will read are made to start on a cache line."""
    if len(pairs) < 100 * len(features) or features.ctypes.data % 64 == 0:
        return features
    copy = aligned_empty(features.shape, np.float64)
    copy[:] = features
    return copy


def check_rows(pairs: NDArray[np.integer], rows: int) -> None:
    if len(pairs) and not 0 <= pairs.min() <= pairs.max() < rows:
        raise IndexError(f"a pair names a row outside the {rows} rows of features")


@njit(cache=True, nogil=True)
def _counting_sort(pairs: Pairs, block: int, rows: int) -> tuple[Pairs, Indices]:
    places = np.empty(len(pairs), np.int64)  # the keys, at first
    next_place = np.zeros((1 + rows // block) * rows + 1, np.int64)
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        places[pair] = min(a, b) // block * rows + max(a, b)
    for key in places:
        next_place[key + 1] += 1
    for later in range(1, len(next_place)):
        next_place[later] += next_place[later - 1]
    for pair, key in enumerate(places):
        places[pair] = next_place[key]
        next_place[key] += 1
    tiled = np.empty_like(pairs)
    for pair, place in enumerate(places):
        a, b = pairs[pair, 0], pairs[pair, 1]
        tiled[place, 0], tiled[place, 1] = min(a, b), max(a, b)
    return tiled, places
