"""The loops before and after the matrix products that give Gabor wavelets' responses."""

import numpy as np
from numba import njit

from sweep.arrays import Floats


@njit(cache=True, nogil=True, error_model="numpy")
def fill_magnitudes(terms: Floats, mean_of_wave: float, out: Floats) -> None:
    """Fill `out` (orientations, rows, columns) for one scale.

    Args:
        terms: (terms, rows, real and then imaginary columns). They are the Gaussian's response,
            the wave's at 0 degrees, and then for each angle up to 90 degrees those with a cosine
            and with a sine down the image.
    """
    orientations, rows, columns = out.shape
    for orientation in range(orientations):
        # Beyond 90 degrees, the response's conjugate is the mirror image's with the sine negated.
        angle = min(orientation, orientations - orientation)
        sign = 0.0 if angle == 0 else 1.0 if angle == orientation else -1.0
        for row in range(rows):
            blur, cosine = terms[0, row], terms[max(2 * angle, 1), row]
            sine, magnitudes = terms[2 * angle + 1, row], out[orientation, row]
            cosine_imaginary, sine_imaginary = cosine[columns:], sine[columns:]
            for x in range(columns):
                real = cosine[x] - mean_of_wave * blur[x] - sign * sine_imaginary[x]
                imaginary = cosine_imaginary[x] + sign * sine[x]
                magnitudes[x] = np.sqrt(real * real + imaginary * imaginary)


@njit(cache=True, nogil=True)
def folded(image: Floats) -> Floats:
    """The top left quarter, plus or minus the others' mirror images: (2, 2, rows, columns).

    The first index is 1 where the lower half is subtracted, and the second where the right is.
    """
    height, width = image.shape
    quarters = np.empty((2, 2, (height + 1) // 2, (width + 1) // 2))
    for y in range(quarters.shape[2]):
        upper, lower = image[y], image[height - 1 - y]
        for x in range(quarters.shape[3]):
            mirror = np.uint64(width - 1 - x)
            left, right = upper[x] + lower[x], upper[mirror] + lower[mirror]
            quarters[0, 0, y, x], quarters[0, 1, y, x] = left + right, left - right
            left, right = upper[x] - lower[x], upper[mirror] - lower[mirror]
            quarters[1, 0, y, x], quarters[1, 1, y, x] = left + right, left - right
    return quarters
