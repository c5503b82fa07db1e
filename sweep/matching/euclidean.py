"""The Euclidean distance."""

import numpy as np

from sweep.arrays import Floats, Pairs
from sweep.matching.base import Distance
from sweep.matching.pairs import kernel, pair_sums


class Euclidean(Distance):
    def compare(self, probes: Floats, templates: Floats) -> Floats:
        return _minus_root(squared_distances(probes, templates))

    def compare_pairs(self, features: Floats, pairs: Pairs) -> Floats:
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


@kernel
def _squared_difference(a: float, b: float) -> float:
    return (a - b) ** 2


@kernel
def _squared_pair_distances(features: Floats, pairs: Pairs) -> Floats:
    return pair_sums(_squared_difference, features, pairs)
