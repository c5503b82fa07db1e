"""Magnitudes of Gabor wavelets, on a grid of pixels.

A wavelet is a round Gaussian times a plane wave, less a little of the Gaussian alone. Each term is
a function of the row times a function of the column, so its responses at the sampled pixels are
`down @ image @ across.T` for two small matrices. No other pixel's response is computed.
Orientations that mirror each other share `down` and have conjugate `across`, so share the work.
"""

from functools import lru_cache
from math import ceil
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats
from sweep.features._step import Layout, Misfit, Parameter, Step

_SIGMA = 2 * np.pi
_MEAN_OF_WAVE = np.exp(-(_SIGMA**2) / 2)
_REACH = 8.5  # in standard deviations: the Gaussian is below rounding error beyond it
_BAND_ROWS = 16  # the samples among this many rows share a product; more would multiply zeros
_LONGEST_SIDE = 1024  # the matrices grow with its square


def gabor(image: Floats, scales: int, orientations: int, stride: int) -> Floats:
    """Magnitudes of the DC-free Gabor wavelets of Lades et al., 1993, at every `stride`-th pixel.

    Wave numbers fall from pi / 2 by factors of sqrt(2), and the image is mirrored at its edges.
    The features are ordered by scale, orientation, row and column.
    """
    bands, across, envelopes = _filters(image.shape, scales, orientations, stride)
    height, width = image.shape
    parts = np.empty((scales, ceil(height / stride), across.shape[1], width))
    flat, filled = parts.reshape(-1, width), 0
    for weights, rows in bands:
        np.matmul(weights, image[rows], out=flat[filled : (filled := filled + len(weights))])
    terms = (parts.transpose(0, 2, 1, 3) @ across).view(np.complex128)
    constant = (parts[:, :, 0] @ envelopes)[:, None]
    real, imaginary = terms[:, 1::2] - constant, 1j * terms[:, 2::2]
    # The conjugates of the responses beyond 90 degrees, which have the same magnitudes.
    mirrored = (real - imaginary)[:, : (orientations - 1) // 2][:, ::-1]
    return np.abs(np.concatenate([terms[:, :1] - constant, real + imaginary, mirrored], 1)).ravel()


class _Filters(NamedTuple):
    """The matrices of the orientations up to 90 degrees.

    The wave down the image is split into real parts: the Gaussian alone, which serves 0 degrees,
    then a cosine and a sine for each further orientation.

    Attributes:
        bands: for each scale and run of sampled rows, the weights (samples x parts, rows) of the
            image's rows that are within reach, and those rows.
        across: (scales, parts, width, sampled columns), complex but viewed as real.
        envelopes: (scales, width, sampled columns), for the Gaussian that is subtracted.
    """

    bands: list[tuple[Floats, slice]]
    across: Floats
    envelopes: Floats


@lru_cache(maxsize=2)
def _filters(shape: tuple[int, int], scales: int, orientations: int, stride: int) -> _Filters:
    angles = np.pi * np.arange(orientations // 2 + 1) / orientations
    bands, across, envelopes, run = [], [], [], ceil(_BAND_ROWS / stride)
    for number in np.pi / 2 / np.sqrt(2) ** np.arange(scales):
        down = _along_axis(shape[0], stride, number, np.sin(angles))
        parts = np.stack([down[0].real, *(x for z in down[1:] for x in (z.real, z.imag))], axis=1)
        for start in range(0, len(parts), run):
            weights = parts[start : start + run].reshape(-1, shape[0])
            reached = np.flatnonzero(weights[:: parts.shape[1]].any(axis=0))
            rows = slice(reached[0], reached[-1] + 1)
            bands.append((weights[:, rows].copy(), rows))
        waves = _along_axis(shape[1], stride, number, np.append(np.cos(angles), 0)).mT
        across.append(waves[:-1].repeat(2, axis=0)[1:])
        envelopes.append(_MEAN_OF_WAVE * waves[-1].real)
    return _Filters(bands, np.array(across, order="C").view(np.float64), np.array(envelopes))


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
    return 20_000 + scales * (orientations + 1) * operations / 180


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
