"""The Euclidean distance."""

import numpy as np
from numba import njit

from sweep.arrays import Floats, Indices
from sweep.matching.base import Distance


class Euclidean(Distance):
    def compare(self, probes: Floats, templates: Floats) -> Floats:
        return _minus_root(squared_distances(probes, templates))

    def compare_pairs(self, features: Floats, pairs: Indices) -> Floats:
        return _minus_root(_squared_pair_distances(features, pairs))


def _minus_root(squares: Floats) -> Floats:
    return np.negative(np.sqrt(squares, out=squares), out=squares)


def squared_distances(probes: Floats, gallery: Floats) -> Floats:
    """All of them through one matrix product, but for the few where that would cancel."""
    sizes = np.add.outer(*(np.einsum("ij,ij->i", rows, rows) for rows in (probes, gallery)))
    squares = probes @ gallery.T
    squares *= -2
    squares += sizes
    sizes *= 1e-6
    close = squares < sizes
    for probe in np.flatnonzero(close.any(axis=1)):
        squares[probe, close[probe]] = ((gallery[close[probe]] - probes[probe]) ** 2).sum(axis=1)
    return squares


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _squared_pair_distances(features: Floats, pairs: Indices) -> Floats:
    squares = np.empty(len(pairs))
    for pair in range(len(pairs)):
        left, right, total = features[pairs[pair, 0]], features[pairs[pair, 1]], 0.0
        for i in range(len(left)):
            total += (left[i] - right[i]) ** 2
        squares[pair] = total
    return squares
