"""Magnitudes of Gabor wavelets, on a grid of pixels.

A wavelet is a round Gaussian times a plane wave, less a little of the Gaussian alone. Each term is
a function of the row times a function of the column, so its responses at the sampled pixels are
`down @ image @ across.T` for two small matrices. No other pixel's response is computed.
"""

from functools import lru_cache
from math import ceil

import numpy as np

from sweep.arrays import Floats
from sweep.features._step import Layout, Misfit, Parameter, Step

_SIGMA = 2 * np.pi
_MEAN_OF_WAVE = np.exp(-(_SIGMA**2) / 2)
_REACH = 8.5  # in standard deviations: the Gaussian is below rounding error beyond it
_LONGEST_SIDE = 1024  # the matrices grow with its square


def gabor(image: Floats, scales: int, orientations: int, stride: int) -> Floats:
    """Magnitudes of the DC-free Gabor wavelets of Lades et al., 1993, at every `stride`-th pixel.

    Wave numbers fall from pi / 2 by factors of sqrt(2), and the image is mirrored at its edges.
    The features are ordered by scale, orientation, row and column.
    """
    down, across = _filters(image.shape, scales, orientations, stride)
    by_row = (image @ across).view(np.complex128).reshape(len(image), scales, orientations + 1, -1)
    terms = down @ by_row.transpose(1, 2, 0, 3)
    return np.abs(terms[:, :-1] - _MEAN_OF_WAVE * terms[:, -1:]).ravel()


@lru_cache(maxsize=2)
def _filters(
    shape: tuple[int, int], scales: int, orientations: int, stride: int
) -> tuple[np.ndarray, Floats]:
    """Every term's two matrices. The last term of a scale is its Gaussian alone.

    `down` is (scales, orientations + 1, sampled rows, height). All of `across` is one real matrix
    with a row for each column of the image, as a real product takes half as long.
    """
    angles = np.pi * np.arange(orientations) / orientations
    numbers = np.pi / 2 / np.sqrt(2) ** np.arange(scales)
    down, across = (
        np.array([_along_axis(length, stride, k, np.append(part, 0)) for k in numbers])
        for length, part in zip(shape, (np.sin(angles), np.cos(angles)), strict=True)
    )
    return down, across.reshape(-1, shape[1]).T.copy().view(np.float64)


def _along_axis(length: int, stride: int, number: float, directions: Floats) -> np.ndarray:
    """Weights (directions, samples, length) for waves with these cosines to the axis."""
    width = _SIGMA / number
    offsets = np.arange(-ceil(_REACH * width), ceil(_REACH * width) + 1)
    envelope = np.exp(-((offsets / width) ** 2) / 2) / width
    waves = envelope * np.exp(1j * number * np.outer(directions, offsets))
    samples = np.arange(0, length, stride)
    unfolded = (samples[:, None] + offsets) % (2 * length)
    pixels = np.minimum(unfolded, 2 * length - 1 - unfolded)
    weights = np.zeros((len(directions), len(samples), length), np.complex128)
    for matrix, wave in zip(weights, waves, strict=True):
        np.add.at(matrix, (np.arange(len(samples))[:, None], pixels), wave)
    return weights


def _layout(layout: Layout, scales: int, orientations: int, stride: int) -> Layout:
    height, width = layout.shape
    if max(height, width) > _LONGEST_SIDE:
        raise Misfit(
            f"gabor needs images of at most {_LONGEST_SIDE:,} pixels a side, not {height} x {width}"
        )
    samples = ceil(height / stride) * ceil(width / stride)
    return Layout((scales * orientations * samples,), signed=False)


def _nanoseconds(layout: Layout, scales: int, orientations: int, stride: int) -> float:
    height, width = layout.shape
    operations = 4 * layout.size / stride * (width + 2 * height / stride)
    return 20_000 + scales * (orientations + 1) * operations / 60


STEP = Step(
    "gabor",
    "Gabor",
    gabor,
    _layout,
    _nanoseconds,
    {
        "scales": Parameter(int, 5, 1, 10),
        "orientations": Parameter(int, 8, 1, 32),
        "stride": Parameter(int, 8, 1, 1024),
    },
)
