"""Zero mean and unit deviation for each face."""

import numpy as np

from sweep.arrays import Floats
from sweep.features._step import Layout, Step


def standardize(values: Floats) -> Floats:
    """Give an image or vector zero mean and unit deviation. A constant one becomes zeros."""
    mean, deviation = values.mean(), values.std()
    if deviation <= 1e-7 * abs(mean):  # what resampling leaves of a constant
        return np.zeros_like(values)
    return (values - mean) / deviation


def _layout(layout: Layout) -> Layout:
    return Layout(layout.shape, signed=True)


def _nanoseconds(layout: Layout) -> float:
    return 15_000 + 2 * layout.size


STEP = Step("standardize", "Standardize", standardize, _layout, _nanoseconds, takes_vectors=True)
