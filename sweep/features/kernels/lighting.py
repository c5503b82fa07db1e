"""The loops of Tan and Triggs' normalisation."""

import numpy as np
from numba import njit

from sweep.arrays import Floats
from sweep.series import exp, expm1, log

_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy"}


@njit(**_OPTIONS)
def look_up_levels(image: Floats, table: Floats, out: Floats) -> bool:
    """Write `table[255 * pixel]` to `out`, or return False if the pixels are not 8-bit levels."""
    levels = np.empty(image.shape[1], np.uint8)
    for y in range(image.shape[0]):
        exact = True
        for x in range(image.shape[1]):
            level = np.rint(min(max(0.0, image[y, x] * 255), 255.0))
            exact &= level / 255 == image[y, x]
            levels[x] = np.int32(level)
        if not exact:
            return False
        for x in range(image.shape[1]):
            out[y, x] = table[levels[x]]
    return True


@njit(**_OPTIONS)
def is_constant(image: Floats) -> bool:
    for pixel in image.flat:  # noqa: SIM110 (numba has no generators)
        if pixel != image[0, 0]:
            return False
    return True


@njit(**_OPTIONS)
def difference_of_blurs(image: Floats, first: Floats, second: Floats) -> Floats:
    """One blur less another. Each has a centre weight, then an even number going outwards."""
    height, width = image.shape
    margin = max(len(first), len(second)) - 1
    pitch = width + 2 * margin
    padded, difference = _with_margin(image, margin), np.empty((height, width))
    # A strip of padded rows is blurred as one long line, which stays in the first-level cache.
    rows = max(1, 1024 // pitch)
    down, one, other = np.empty(rows * pitch), np.empty(rows * pitch), np.empty(rows * pitch)
    for top in range(0, height, rows):
        count = min(rows, height - top)
        for weights, blurred in ((first, one), (second, other)):
            _blur(padded, (top + margin) * pitch, pitch, count * pitch, weights, down)
            _blur(down, margin, 1, count * pitch - 2 * margin, weights, blurred)
        for y in range(count):
            row, minuend, subtrahend = difference[top + y], one[y * pitch :], other[y * pitch :]
            for x in range(width):
                row[x] = minuend[x] - subtrahend[x]
    return difference


@njit(**_OPTIONS)
def _blur(line: Floats, start: int, gap: int, count: int, weights: Floats, out: Floats) -> None:
    """Blur `count` values from `start`, whose neighbours lie `gap` apart, in SciPy's very order.

    In a flat patch the difference of two blurs is only their rounding error. A small power of that
    is far from zero, so another order of additions would visibly change the image's contrast.
    """
    centre, weight = line[start:], weights[0]
    for i in range(count):
        out[i] = centre[i] * weight
    for offset in range(len(weights) - 1, 0, -2):  # two at a time halves the passes over `out`
        far, near = offset * gap, (offset - 1) * gap
        far_left, far_right, outer = line[start - far :], line[start + far :], weights[offset]
        left, right, inner = line[start - near :], line[start + near :], weights[offset - 1]
        for i in range(count):
            out[i] = out[i] + (far_left[i] + far_right[i]) * outer + (left[i] + right[i]) * inner


@njit(**_OPTIONS)
def _with_margin(image: Floats, margin: int) -> Floats:
    """The image, mirrored outwards on every side, and flattened."""
    height, width = image.shape
    padded = np.empty((height + 2 * margin, width + 2 * margin))
    for y in range(height + 2 * margin):
        source, inside = image[_mirrored(y - margin, height)], padded[y, margin:]
        for x in range(width):
            inside[x] = source[x]
        for x in range(margin):
            padded[y, x] = source[_mirrored(x - margin, width)]
            inside[width + x] = source[_mirrored(width + x, width)]
    return padded.ravel()


@njit(**_OPTIONS)
def _mirrored(index: int, length: int) -> int:
    while not 0 <= index < length:
        index = -1 - index if index < 0 else 2 * length - 1 - index
    return index


@njit(**_OPTIONS, fastmath={"contract"})
def equalize_contrast(values: Floats, alpha: float, tau: float, powers: Floats) -> None:
    """Rescale `values` twice and squash them, in place. `powers` is working space."""
    for i in range(len(values)):
        size = abs(values[i])
        powers[i] = exp(alpha * log(size)) if size > 1e-300 else 0.0
    # A power of a rescaled, capped value is the rescaled, capped power, so one pass of powers
    # serves both means, and the first rescaling only moves the cap.
    cap = tau**alpha * _capped_mean(powers, np.inf)
    divisor = max(_capped_mean(powers, cap) ** (1 / alpha), 1e-300)
    scale = 2 / (tau * divisor)
    for i in range(len(values)):
        grown = expm1(min(abs(values[i]) * scale, 40.0))  # tanh is 1 long before
        values[i] = np.copysign(tau * (grown / (grown + 2)), values[i])


@njit(**_OPTIONS, fastmath={"reassoc"})
def _capped_mean(values: Floats, cap: float) -> float:
    total = 0.0
    for i in range(len(values)):
        total += min(values[i], cap)
    return total / len(values)
