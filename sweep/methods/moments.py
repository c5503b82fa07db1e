"""The mean and scatter matrix of a set of items, from those of its disjoint subsets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats

STRIP = 128


class Moments(NamedTuple):
    """`strips` are runs of the scatter matrix's rows, each cut off after the diagonal."""

    size: int
    mean: Floats
    strips: list[Floats]

    @classmethod
    def of(cls, items: Floats) -> "Moments":
        mean = items.mean(axis=0)
        columns = np.ascontiguousarray((items - mean).reshape(len(items), -1).T)
        starts = range(0, len(columns), STRIP)
        strips = [columns[at : at + STRIP] @ columns[: at + STRIP].T for at in starts]
        return cls(len(items), mean, strips)


def pooled(subsets: Sequence[Moments]) -> tuple[Floats, Floats]:
    """The mean item and the scatter about it: that within the subsets plus that between them."""
    sizes, means = np.array([s.size for s in subsets]), np.array([s.mean for s in subsets])
    mean = np.average(means, axis=0, weights=sizes)
    between = (means - mean).reshape(len(sizes), -1).T * np.sqrt(sizes)
    scatter = np.empty((mean.size, mean.size))
    for strips in zip(*(subset.strips for subset in subsets), strict=True):
        height, stop = strips[0].shape
        rows = slice(stop - height, stop)
        total = between[rows] @ between[:stop].T
        for strip in strips:
            total += strip
        scatter[rows, :stop], scatter[:stop, rows] = total, total.T
    return mean, scatter
