"""Gabor magnitudes by SciPy's FFT, for images whose sides are multiples of the stride."""

from functools import cache

import numpy as np
from scipy import fft

STRIDE = 8
IMAGES_AT_ONCE = 4  # their spectra stay in the cache


@cache
def _wavelet_spectra(height: int, width: int) -> np.ndarray:
    """(frequencies of the sampled grid, wavelets, the frequencies that alias to each)."""
    aliases = np.arange(-1, 2)[:, None]  # the finest wavelet reaches past the Nyquist frequency
    v, u = (2 * np.pi * (np.fft.fftfreq(2 * side) + aliases) for side in (height, width))
    spectra = []
    for k in np.pi / 2 / np.sqrt(2) ** np.arange(5):

        def bell(frequencies: np.ndarray, centre: float, k: float = k) -> np.ndarray:
            exponents = 2 * (np.pi * (frequencies - centre) / k) ** 2
            return np.exp(-exponents).sum(axis=0).round(30)  # denormal numbers are slow

        constant = np.exp(-2 * np.pi**2) * np.outer(bell(v, 0), bell(u, 0))
        for angle in np.pi * np.arange(8) / 8:
            wave = np.outer(bell(v, k * np.sin(angle)), bell(u, k * np.cos(angle)))
            spectra.append(2 * np.pi / STRIDE**2 * (wave - constant))
    return _by_alias(np.array(spectra)).transpose(0, 2, 1).copy()


def _by_alias(spectra: np.ndarray) -> np.ndarray:
    count, height, width = spectra.shape
    blocks = spectra.reshape(count, STRIDE, height // STRIDE, STRIDE, width // STRIDE)
    return np.ascontiguousarray(blocks.transpose(2, 4, 1, 3, 0)).reshape(-1, STRIDE**2, count)


def gabor(images: np.ndarray) -> np.ndarray:
    starts = range(0, len(images), IMAGES_AT_ONCE)
    return np.concatenate([_magnitudes(images[at : at + IMAGES_AT_ONCE]) for at in starts])


def _magnitudes(images: np.ndarray) -> np.ndarray:
    """One FFT of each mirrored image. Sampling folds a spectrum, so the inverse FFTs are small."""
    count, height, width = images.shape
    spectra = fft.fft2(np.pad(images, ((0, 0), (0, height), (0, width)), "symmetric"))
    folded = (_wavelet_spectra(height, width) @ _by_alias(spectra).view(float)).view(complex)
    folded = folded.reshape(2 * height // STRIDE, 2 * width // STRIDE, -1)
    responses = fft.ifft(folded, axis=0, overwrite_x=True)[: height // STRIDE]
    responses = fft.ifft(responses, axis=1, overwrite_x=True)[:, : width // STRIDE]
    return np.abs(responses).reshape(-1, count).T
