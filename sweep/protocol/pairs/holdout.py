"""Dividing a pair list into dev and eval, so that no pair is dropped and few images are shared."""

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Flags, Indices
from sweep.protocol.draws import Draw, draw_positions

# How far whole clusters may miss the fraction of the pairs that was asked for, relative to it.
_TOLERANCE = 0.25


def draw_eval_pairs(
    pairs: NDArray[np.int32], genuine: Flags, subject: Indices, fraction: float, seed: int
) -> Flags:
    """Which pairs are eval. `pairs` has two positions in `subject` for each.

    Best are clusters of people that no pair links, and then such clusters of images: the parts
    then share no image. Otherwise people are drawn, and all their pairs are eval, so that dev at
    least never sees them.
    """

    def touching_drawn(unit: NDArray[np.integer]) -> Flags:
        units, code = np.unique(unit, return_inverse=True)
        drawn = np.isin(code, draw_positions(len(units), fraction, seed, Draw.HOLDOUT_PAIRS))
        if drawn.all() or not drawn.any():
            return np.full(len(pairs), drawn[0])
        return drawn[pairs[:, 0]] | drawn[pairs[:, 1]]

    for unit in (subject, np.arange(len(subject))):
        in_eval = touching_drawn(_clusters(unit.astype(np.int32)[pairs], unit.max() + 1)[unit])
        is_near = abs(in_eval.mean() - fraction) <= _TOLERANCE * min(fraction, 1 - fraction)
        if is_near and np.bincount(2 * in_eval + genuine, minlength=4).all():
            return in_eval
    return touching_drawn(subject)


def _clusters(links: NDArray[np.int32], count: int) -> NDArray[np.int32]:
    """For each of `count` nodes, the lowest node that a chain of links joins it to."""
    lowest = np.arange(count, dtype=np.int32)
    if len(links) > 16 * count:  # a few of many links leave the others little to join
        lowest = _clusters(links[:: len(links) // (8 * count)], count)
        if not lowest.any():
            return lowest
        links = lowest.take(links)
    while len(links := links[links[:, 0] != links[:, 1]]):
        np.minimum.at(lowest, links[:, 0], links[:, 1])
        np.minimum.at(lowest, links[:, 1], links[:, 0])
        while not np.array_equal(lowest, further := lowest[lowest]):
            lowest = further
        links = lowest[links]
    return lowest
