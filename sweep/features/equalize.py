"""Histogram equalisation."""

import numpy as np

from sweep.arrays import Floats, Indices
from sweep.features._step import Layout, Step

_MOST_OVERSHOOT = 2


def equalize(image: Floats) -> Floats:
    """Replace each pixel by the fraction of the image's pixels at or below its level, of 256.

    The levels span 0 to 1. For an image that is plainly on another scale, with a pixel below 0 or
    above 2, they span its own range instead.
    """
    least, most = image.min(), image.max()
    if least < 0 or most > _MOST_OVERSHOOT:
        image = (image - least) / (most - least or 1)
    levels = grey_levels(image)
    return (at_or_below(levels) / image.size).take(levels)


def grey_levels(image: Floats) -> np.ndarray:
    """Pixels from 0 to 1 as uint8. Those that overshoot get the end levels."""
    return np.rint(image * 255).clip(0, 255).astype(np.uint8)


def at_or_below(levels: np.ndarray) -> Indices:
    """For each of the 256 levels, how many of the given ones do not exceed it."""
    return np.bincount(levels.ravel(), minlength=256).cumsum()


def _layout(layout: Layout) -> Layout:
    return Layout(layout.shape, signed=False)


def _nanoseconds(layout: Layout) -> float:
    return 10_000 + 4 * layout.size


STEP = Step("equalize", "Equalize", equalize, _layout, _nanoseconds)
