"""An order for listed pairs that finds most of their features in the processor's cache."""

import numpy as np
from numba import njit

from sweep.arrays import Indices

CACHE_BYTES = 1 << 18
MOST_BLOCKS = 1024  # the sort keeps a count for each pair of blocks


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
