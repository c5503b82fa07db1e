"""Sums over listed pairs of feature vectors, in an order that finds most of them in the cache."""

from collections.abc import Callable

import numpy as np
from numba import njit

from sweep.arrays import Floats, Indices

CACHE_BYTES = 1 << 18
MOST_BLOCKS = 1024  # the sort keeps a count for each pair of blocks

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
def pair_sums(term: Term, features: Floats, pairs: Indices) -> Floats:
    sums = np.empty(len(pairs))
    for pair in range(len(pairs)):
        sums[pair] = sum_terms(term, features[pairs[pair, 0]], features[pairs[pair, 1]])
    return sums


def rows_in_cache(length: int) -> int:
    return max(1, CACHE_BYTES // (8 * length))


def tile(pairs: Indices, rows: int, length: int) -> tuple[Indices, Indices]:
    """Pairs of rows of a (rows, length) array, grouped by the two blocks of rows that they join.

    Returns them with the place that each pair now has.
    """
    if len(pairs) and not 0 <= pairs.min() <= pairs.max() < rows:
        raise IndexError(f"a pair names a row outside the {rows} rows of features")
    block = max(rows_in_cache(length), 1 + rows // MOST_BLOCKS)
    return _counting_sort(np.ascontiguousarray(pairs), block.bit_length() - 1, rows)


@njit(cache=True, nogil=True)
def _counting_sort(pairs: Indices, shift: int, rows: int) -> tuple[Indices, Indices]:
    blocks = 1 + (rows >> shift)
    places = (pairs[:, 0] >> shift) * np.int64(blocks) + (pairs[:, 1] >> shift)  # tiles, at first
    counts = np.bincount(places)
    next_place, tiled = np.cumsum(counts) - counts, np.empty_like(pairs)
    for pair, key in enumerate(places):
        place = places[pair] = next_place[key]
        next_place[key] += 1
        tiled[place, 0], tiled[place, 1] = pairs[pair, 0], pairs[pair, 1]
    return tiled, places
