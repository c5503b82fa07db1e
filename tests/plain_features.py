"""The feature steps for one image, straight from their equations. Nothing here uses the package."""

import numpy as np
import scipy  # loads a submodule on first use, so the benchmark's peers pay only for theirs
from PIL import Image


def tan_triggs(image, gamma=0.2, sigma0=1, sigma1=2, alpha=0.1, tau=10):
    x = image**gamma
    x = scipy.ndimage.gaussian_filter(x, sigma0) - scipy.ndimage.gaussian_filter(x, sigma1)
    x /= np.mean(np.abs(x) ** alpha) ** (1 / alpha)
    x /= np.mean(np.minimum(np.abs(x), tau) ** alpha) ** (1 / alpha)
    return tau * np.tanh(x / tau)


def _changes(code):
    bits = f"{code:08b}"
    return sum(bits[n] != bits[n - 1] for n in range(8))


UNIFORM = [code for code in range(256) if _changes(code) <= 2]
BINS = np.array([UNIFORM.index(code) if code in UNIFORM else 58 for code in range(256)])


def lbp(image, radius=2, grid=8, root=True):
    return cell_histograms(lbp_bins(image, radius), grid, root)


def lbp_bins(image, radius=2):
    height, width = np.subtract(image.shape, 2 * radius)

    def shifted(down, right):
        return image[radius + down :, radius + right :][:height, :width]

    least, codes = shifted(0, 0) - 1e-6, np.zeros((height, width), np.uint8)
    for bit in range(8):
        angle = 2 * np.pi * bit / 8
        y, x = round(-radius * np.sin(angle), 14), round(radius * np.cos(angle), 14)
        top, left = int(y // 1), int(x // 1)
        neighbour = shifted(top, left)
        if (y, x) != (top, left):
            v, u = y - top, x - left
            neighbour = (1 - v) * (1 - u) * neighbour
            neighbour += (1 - v) * u * shifted(top, left + 1)
            neighbour += v * (1 - u) * shifted(top + 1, left)
            neighbour += v * u * shifted(top + 1, left + 1)
        codes |= (neighbour >= least).view(np.uint8) << bit
    return BINS[codes]


def cell_histograms(bins, grid=8, root=True):
    rows, columns = (np.arange(length) * grid // length for length in bins.shape)
    cells = rows[:, None] * grid + columns
    counts = np.bincount((cells * 59 + bins).ravel(), minlength=grid * grid * 59).reshape(-1, 59)
    shares = (counts / counts.sum(axis=1, keepdims=True)).ravel()
    return np.sqrt(shares) if root else shares


def gabor(image, scales=5, orientations=8, stride=8):
    sigma, magnitudes = 2 * np.pi, []
    for scale in range(scales):
        k = np.pi / 2 / np.sqrt(2) ** scale
        reach = int(9 * sigma / k)
        y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
        envelope = k**2 / sigma**2 * np.exp(-(k**2) * (x**2 + y**2) / (2 * sigma**2))
        mirrored = np.pad(image, reach, mode="symmetric")
        for angle in np.pi * np.arange(orientations) / orientations:
            wave = np.exp(1j * k * (x * np.cos(angle) + y * np.sin(angle)))
            wavelet = envelope * (wave - np.exp(-(sigma**2) / 2))
            response = scipy.signal.fftconvolve(mirrored, wavelet, "valid")
            magnitudes.append(np.abs(response)[::stride, ::stride])
    return np.ravel(magnitudes)


def resize(image, height, width):
    resized = Image.fromarray(np.float32(image)).resize((width, height), Image.Resampling.BILINEAR)
    return np.array(resized, float)


def equalize(image):
    levels = np.minimum(np.rint(image * 255), 255)
    return np.searchsorted(np.sort(levels, axis=None), levels, side="right") / levels.size


def standardize(values):
    return (values - values.mean()) / values.std()


def unit_length(values):
    return values / np.linalg.norm(values)
