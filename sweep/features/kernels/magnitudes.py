"""Gabor wavelets' magnitudes, from the separable terms of their responses."""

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
