"""Each feature step on one core, against NumPy, SciPy and scikit-image."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from skimage.feature import local_binary_pattern
from skimage.filters import gabor
from threadpoolctl import threadpool_limits

from experiments.benchmarks.harness import Line
from sweep.datasets.readers.synthetic import Synthetic, generate
from sweep.features import STEPS
from tests import plain_features


def _skimage_lbp(image):
    bins = local_binary_pattern(np.rint(image * 255).astype(np.uint8), 8, 2, "nri_uniform")
    return plain_features.cell_histograms(bins[2:-2, 2:-2].astype(int))


def _skimage_gabor(image):
    """The same wavelets, but cut off at three deviations and with a smaller constant factor."""
    magnitudes = []
    for width in 4 * np.sqrt(2) ** np.arange(5):
        for angle in np.pi * np.arange(8) / 8:
            parts = gabor(image, 1 / width, angle, sigma_x=width, sigma_y=width)
            magnitudes.append(2 * np.pi * np.hypot(*parts)[::8, ::8])
    return np.ravel(magnitudes)


def _seconds_per_image(function, images, tries):
    """The least processor time of some tries."""
    seconds = []
    for _ in range(tries):
        started = time.process_time()
        function(images)
        seconds.append(time.process_time() - started)
    return min(seconds) / len(images)


def _each(peer):
    return lambda images: np.array([peer(image) for image in images])


def feature_steps(scratch: Path) -> Iterator[Line]:
    images = generate(Synthetic(subjects=4, size=(192, 168)))[1] / 255
    cases = {  # the peers, the images and tries that they get, the tolerance and the target
        "tan_triggs": ({"SciPy": plain_features.tan_triggs}, images, 5, 1e-11, 2),
        "lbp": ({"NumPy": plain_features.lbp, "scikit-image": _skimage_lbp}, images, 5, 0, 2),
        "gabor": ({"scikit-image": _skimage_gabor}, images[:1], 1, 1e-12, 50),
    }
    for name, (peers, sample, tries, tolerance, target) in cases.items():
        expected = _each(getattr(plain_features, name))(sample)
        np.testing.assert_allclose(STEPS[name].apply(sample), expected, rtol=0, atol=tolerance)
        with threadpool_limits(1):
            ours = _seconds_per_image(STEPS[name].apply, images, 5)
            theirs, fastest = min(
                (_seconds_per_image(_each(peer), sample, tries), library)
                for library, peer in peers.items()
            )
        yield Line(
            f"`{name}` on an image of 192 x 168, against {fastest}",
            f"{ours * 1e3:.2f} ms against {theirs * 1e3:,.2f}: **{theirs / ours:,.1f}x**",
            f"{target}x",
            theirs / ours >= target,
        )
