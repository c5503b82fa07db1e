"""Magnitudes of Gabor wavelets, on a grid of pixels.

A wavelet is a round Gaussian times a plane wave, less a little of the Gaussian alone. Each term is
a function of the row times a function of the column, so its responses at the sampled pixels are
`down @ image @ across.T` for two small matrices. No other pixel's response is computed.
Orientations that mirror each other share `down` and have conjugate `across`, so share the work.
A coarse wavelet passes only low frequencies, so it starts from a corner of the cosine transform.
"""

from functools import lru_cache
from itertools import product
from math import ceil
from typing import NamedTuple

import numpy as np

from sweep.arrays import SMALL_PRODUCT, Floats
from sweep.features._step import Layout, Misfit, Parameter, Step

_SIGMA = 2 * np.pi
_MEAN_OF_WAVE = np.exp(-(_SIGMA**2) / 2)
_REACH = 8.5  # in standard deviations: the Gaussian is below rounding error beyond it
_BAND_ROWS = 16  # the samples among this many rows share a product; more would multiply zeros
_COARSE = 0.7  # a scale that passes under this share of the frequencies starts from those
_LONGEST_SIDE = 1024  # the matrices grow with its square


def gabor(image: Floats, scales: int, orientations: int, stride: int) -> Floats:
    """Magnitudes of the DC-free Gabor wavelets of Lades et al., 1993, at every `stride`-th pixel.

    Wave numbers fall from pi / 2 by factors of sqrt(2), and the image is mirrored at its edges.
    The features are ordered by scale, orientation, row and column.
    """
    from sweep.features.kernels.wavelets import fill_magnitudes, folded

    down, across, each_scale = _filters(image.shape, scales, orientations, stride)
    cosines = np.empty((2 * down.shape[2], 2 * across.shape[2]))
    by_parity = down @ (folded(image) @ across)
    for row, column in product((0, 1), repeat=2):
        cosines[row::2, column::2] = by_parity[row, column]
    magnitudes = np.empty((scales, orientations, *(ceil(side / stride) for side in image.shape)))
    for scale, out in zip(each_scale, magnitudes, strict=True):
        fill_magnitudes(scale.terms(cosines if scale.is_coarse else image), _MEAN_OF_WAVE, out)
    return magnitudes.ravel()


class _Scale(NamedTuple):
    """One scale's matrices for the orientations up to 90 degrees.

    The wave down the image is split into real parts: the Gaussian alone, which serves 0 degrees,
    then a cosine and a sine for each further orientation.

    Attributes:
        is_coarse: it takes the image's cosine transform, of which it needs only a corner.
        bands: for each run of sampled rows, the weights (samples x parts, rows) of the rows that
            are within reach, those rows, and the rows of the product that they fill.
        across: (1 + parts, columns, sampled columns x 2): real, and then imaginary weights.
            The first is the Gaussian alone, and also takes the first part.
    """

    is_coarse: bool
    bands: list[tuple[Floats, slice, slice]]
    across: Floats

    def terms(self, source: Floats) -> Floats:
        """(1 + parts, sampled rows, sampled columns x 2)."""
        count, width, columns = self.across.shape
        parts = np.empty((self.bands[-1][2].stop, width))
        for weights, rows, filled in self.bands:
            np.matmul(weights, source[rows, :width], out=parts[filled])
        by_part = parts.reshape(-1, count - 1, width).transpose(1, 0, 2)
        terms = np.empty((count, by_part.shape[1], columns))
        np.matmul(by_part[0], self.across[0], out=terms[0])
        np.matmul(by_part, self.across[1:], out=terms[1:])
        return terms


def _strips(rows: int, work_per_row: int) -> list[slice]:
    """Runs of a product's rows that are small enough for BLAS to read its factors in place."""
    size = SMALL_PRODUCT // (1 + work_per_row) // 8 * 8 or rows + 1
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


@lru_cache(maxsize=2)
def _filters(
    shape: tuple[int, int], scales: int, orientations: int, stride: int
) -> tuple[Floats, Floats, list[_Scale]]:
    """The left and right factors of a folded image's cosine transform, and each scale's matrices.

    The transform goes only as far as the coarse scales need.
    """
    angles = np.pi * np.arange(orientations // 2 + 1) / orientations
    each_scale, transforms = [], []
    for number in np.pi / 2 / np.sqrt(2) ** np.arange(scales):
        down = _along_axis(shape[0], stride, number, np.sin(angles))
        parts = np.stack([down[0].real, *(x for z in down[1:] for x in (z.real, z.imag))], axis=1)
        waves = _along_axis(shape[1], stride, number, np.append(0, np.cos(angles)))
        waves = np.concatenate([waves[:2], waves[2:].repeat(2, axis=0)])
        across = np.concatenate([waves.real, waves.imag], axis=1).mT.copy()
        share = number * (1 + _REACH / _SIGMA) / np.pi  # of all frequencies, those that it passes
        if share < _COARSE and stride <= 2 * orientations:  # with few samples, it would not pay
            transforms.append(both := [_cosines(side, ceil(share * side)) for side in shape])
            weights, corner = parts.reshape(-1, shape[0]) @ both[0].T, slice(len(both[0]))
            strips = _strips(len(weights), len(both[0]) * len(both[1]))
            bands = [(weights[strip], corner, strip) for strip in strips]
            each_scale.append(_Scale(True, bands, both[1] @ across))
        else:
            each_scale.append(_Scale(False, _bands(parts, ceil(_BAND_ROWS / stride)), across))
    down, across = transforms[0] if transforms else [_cosines(side, 0) for side in shape]
    return _by_parity(down)[:, None], _by_parity(across).mT.copy(), each_scale


def _bands(parts: Floats, samples_at_once: int) -> list[tuple[Floats, slice, slice]]:
    bands, count = [], parts.shape[1]
    for start in range(0, len(parts), samples_at_once):
        some = parts[start : start + samples_at_once]
        reached = np.flatnonzero(some[:, 0].any(axis=0))
        rows = slice(reached[0], reached[-1] + 1)
        filled = slice(start * count, (start + len(some)) * count)
        bands.append((np.concatenate(some[..., rows]), rows, filled))
    return bands


def _cosines(length: int, count: int) -> Floats:
    """The first rows of the orthonormal cosine transform, which mirrors as the wavelets do."""
    phases = np.outer(np.arange(count), 2 * np.arange(length) + 1) % (4 * length)
    cosines = np.cos(np.pi * phases / (2 * length))
    return cosines / np.linalg.norm(cosines, axis=1, keepdims=True)


def _by_parity(cosines: Floats) -> Floats:
    """The even and the odd rows, each of which mirrors itself, so is cut off at its middle."""
    count, length = cosines.shape
    halves = np.pad(cosines, ((0, count % 2), (0, 0)))[:, : (length + 1) // 2]
    halves[:, length // 2 :] /= 2  # folding counts a middle pixel twice
    return np.array([halves[::2], halves[1::2]])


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
    return 20_000 + scales * (orientations + 1) * operations / 280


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
