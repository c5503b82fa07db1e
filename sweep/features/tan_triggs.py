"""Tan and Triggs' normalisation of lighting."""

from functools import lru_cache

import numpy as np

from sweep.arrays import Floats
from sweep.features._step import Layout, Misfit, Parameter, Step


def tan_triggs(
    image: Floats, gamma: float, sigma0: float, sigma1: float, alpha: float, tau: float
) -> Floats:
    """Normalise an image's lighting (Tan and Triggs, 2010), to values between -tau and tau.

    Pixels are raised to `gamma`, and the Gaussian blur of `sigma1` is subtracted from that of
    `sigma0`. The result x is divided by `mean(|x|^alpha)^(1/alpha)`, then by the same of
    `min(|x|, tau)`, and becomes `tau tanh(x / tau)`. A constant image becomes zeros.
    """
    from sweep.features.kernels import lighting

    corrected = np.empty_like(image)
    if not lighting.look_up_levels(image, _powers_of_levels(gamma), corrected):
        np.power(np.maximum(image, 0, out=corrected), gamma, out=corrected)
    if lighting.is_constant(corrected):  # or the blurs' rounding errors would be amplified
        return np.zeros_like(image)
    detail = lighting.difference_of_blurs(corrected, _gaussian(sigma0), _gaussian(sigma1))
    lighting.equalize_contrast(detail.ravel(), alpha, tau, corrected.ravel())
    return detail


@lru_cache(maxsize=16)
def _powers_of_levels(gamma: float) -> Floats:
    return (np.arange(256) / 255) ** gamma


@lru_cache(maxsize=16)
def _gaussian(sigma: float) -> Floats:
    """The weights of SciPy's `gaussian_filter`, from the centre outwards, padded for the kernel."""
    radius = int(4 * sigma + 0.5)
    if radius == 0:
        return np.ones(1)
    weights = np.exp(-0.5 / (sigma * sigma) * np.arange(-radius, radius + 1) ** 2)
    return np.pad((weights / weights.sum())[radius:], (0, radius % 2))


def _layout(layout: Layout, sigma0: float, sigma1: float, **_: float) -> Layout:
    if layout.signed:
        raise Misfit("tan_triggs cannot raise negative pixels to a power")
    if np.array_equal(_gaussian(sigma0), _gaussian(sigma1)):
        raise Misfit("tan_triggs leaves nothing when sigma0 and sigma1 blur alike")
    return Layout(layout.shape, signed=True)


def _nanoseconds(layout: Layout, sigma0: float, sigma1: float, **_: float) -> float:
    return 15_000 + layout.size * (4 + sigma0 + sigma1)


STEP = Step(
    "tan_triggs",
    "TanTriggs",
    tan_triggs,
    _layout,
    _nanoseconds,
    {
        "gamma": Parameter(float, 0.2, 0.001, 10),
        "sigma0": Parameter(float, 1, 0, 100),
        "sigma1": Parameter(float, 2, 0, 100),
        "alpha": Parameter(float, 0.1, 0.01, 2),
        "tau": Parameter(float, 10, 0.01, 1000),
    },
)
