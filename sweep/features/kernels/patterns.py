"""Counting local binary patterns."""

import numpy as np
from numba import njit

from sweep.arrays import Floats

_TOLERANCE = 1e-6  # so that a flat patch has one pattern, however interpolation rounds


@njit(cache=True, nogil=True, error_model="numpy")
def count_patterns(image: Floats, radius: int, bin_of_code: np.ndarray, counts: np.ndarray) -> None:
    """Add each inner pixel to `counts` (cells down, cells across, bins).

    Bit 0 is the neighbour to the right, and the bits go on anticlockwise.
    """
    height, width = image.shape[0] - 2 * radius, image.shape[1] - 2 * radius
    grid, _, bins = counts.shape
    # A diagonal neighbour lies between pixels `near` and `far` from the centre, on both axes.
    reach = radius * np.sqrt(0.5)
    near = int(reach)
    far, beyond = near + 1, reach - near
    codes, first_bins = np.empty(width, np.uint8), np.empty(width, np.uint32)
    above, below = np.empty(image.shape[1]), np.empty(image.shape[1])
    for x in range(width):
        first_bins[x] = x * grid // width * bins
    # Unsigned indices cannot wrap around, which lets the loop over a row be vectorised.
    centre, right = np.uint64(radius), np.uint64(2 * radius)
    near_left, far_left = np.uint64(radius - near), np.uint64(radius - far)
    near_right, far_right = np.uint64(radius + near), np.uint64(radius + far)
    for y in range(radius, radius + height):
        for x in range(image.shape[1]):
            above[x] = _between(image[y - near, x], image[y - far, x], beyond)
            below[x] = _between(image[y + near, x], image[y + far, x], beyond)
        top, middle, bottom = image[y - radius], image[y], image[y + radius]
        for i in range(np.uint64(width)):
            least = middle[i + centre] - _TOLERANCE
            codes[i] = (
                (middle[i + right] >= least)
                | (_between(above[i + near_right], above[i + far_right], beyond) >= least) << 1
                | (top[i + centre] >= least) << 2
                | (_between(above[i + near_left], above[i + far_left], beyond) >= least) << 3
                | (middle[i] >= least) << 4
                | (_between(below[i + near_left], below[i + far_left], beyond) >= least) << 5
                | (bottom[i + centre] >= least) << 6
                | (_between(below[i + near_right], below[i + far_right], beyond) >= least) << 7
            )
        cells = counts[(y - radius) * grid // height].reshape(-1)
        for x in range(width):
            cells[np.uint64(first_bins[x] + bin_of_code[codes[x]])] += 1


@njit(cache=True)
def _between(start: float, end: float, share: float) -> float:
    return start + share * (end - start)


@njit(cache=True, nogil=True, error_model="numpy")
def shares_of(counts: np.ndarray, root: bool) -> Floats:
    """Each row of counts over its sum, or the square root of that."""
    shares = np.empty(counts.shape)
    for cell in range(len(counts)):
        total = 0
        for pattern in range(counts.shape[1]):
            total += counts[cell, pattern]
        for pattern in range(counts.shape[1]):
            share = counts[cell, pattern] / total
            shares[cell, pattern] = np.sqrt(share) if root else share
    return shares
