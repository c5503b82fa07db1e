"""The logarithm and the exponential, for compiled loops.

The C library's take one value at a time. These series are as accurate, to a few units of rounding,
and are plain arithmetic that the compiler vectorises on any processor.
"""

import math

import numpy as np
from numba import njit

_inlined = njit(cache=True, error_model="numpy", fastmath={"contract"}, forceinline=True)

_LOG_2 = math.log(2)
_EXPM1_SERIES = tuple(1 / math.factorial(n) for n in range(13, 0, -1))
_ATANH_SERIES = tuple(1 / n for n in range(19, 0, -2))
_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ROUNDER = 1.5 * 2**52  # adding it rounds to an integer, which is then in the sum's lowest bits


@njit(inline="always")
def log(x: float) -> float:
    """The logarithm of a positive, normal number, by its exponent and a series for the rest."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _BITS_OF_ROOT_HALF) >> 52
    rest = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio = (rest - 1) / (rest + 1)
    return np.int32(exponent) * _LOG_2 + 2 * ratio * _polynomial(_ATANH_SERIES, ratio * ratio)


@njit(inline="always")
def exp(x: float) -> float:
    power_of_two, excess = _split_exp(min(max(x, -700.0), 700.0))
    return power_of_two * excess + power_of_two


@njit(inline="always")
def expm1(x: float) -> float:
    power_of_two, excess = _split_exp(x)
    return power_of_two * excess + (power_of_two - 1)


@_inlined
def _split_exp(x: float) -> tuple[float, float]:
    """A power of two p and a small e such that exp(x) = p (1 + e), for |x| up to 700."""
    rounded = x * (1 / _LOG_2) + _ROUNDER
    rest = x - (rounded - _ROUNDER) * _LOG_2
    power_of_two = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return power_of_two, rest * _polynomial(_EXPM1_SERIES, rest)


@_inlined
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Horner's rule, from the highest power's coefficient."""
    total = coefficients[0]
    for n in range(1, len(coefficients)):
        total = total * x + coefficients[n]
    return total
