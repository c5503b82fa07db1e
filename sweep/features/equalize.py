"""Histogram equalisation."""

import numpy as np

from sweep.arrays import Floats
from sweep.features._step import Layout, Step


def equalize(image: Floats) -> Floats:
    """Replace each pixel by the fraction of the image's pixels at or below its level.

    Levels are 1/255 apart: 256 of them from 0 to 1, and more at that spacing for values outside.
    """
    levels = np.rint(image * 255)
    levels -= levels.min()
    if levels.max() >= 2**16:  # too far apart for a table, so number those that occur
        levels = np.unique(levels, return_inverse=True)[1]
    indices = levels.astype(np.intp)
    return (np.bincount(indices.ravel()).cumsum() / image.size).take(indices)


def _layout(layout: Layout) -> Layout:
    return Layout(layout.shape, signed=False)


def _nanoseconds(layout: Layout) -> float:
    return 10_000 + 4 * layout.size


STEP = Step("equalize", "Equalize", equalize, _layout, _nanoseconds)
