"""Unit Euclidean length for each face."""

import numpy as np

from sweep.arrays import Floats
from sweep.features._step import Layout, Step


def unit_length(values: Floats) -> Floats:
    """Divide an image or vector by its Euclidean length. Zeros stay zeros."""
    length = np.sqrt(np.square(values).sum())  # BLAS's sum would depend on its number of threads
    return values / length if length else values


def _layout(layout: Layout) -> Layout:
    return layout


def _nanoseconds(layout: Layout) -> float:
    return 5000 + 1.5 * layout.size


STEP = Step("unit_length", "UnitLength", unit_length, _layout, _nanoseconds, takes_vectors=True)
