"""The ORL faces as an array, for tests of array code."""

from functools import cache

import numpy as np
from PIL import Image

from tests.real_data import real_data


@cache
def orl_faces():
    """(subjects, images of each, height, width), in natural order."""
    orl = real_data("orl")
    files = [[orl / f"s{subject}/{i}.pgm" for i in range(1, 11)] for subject in range(1, 41)]
    return np.array([[Image.open(file) for file in row] for row in files]) / 255
