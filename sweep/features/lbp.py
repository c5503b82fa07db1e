"""Histograms of uniform local binary patterns."""

import numpy as np

from sweep.arrays import Floats
from sweep.features._step import Layout, Misfit, Parameter, Step

_BINS = 59


def _bin_of_each_code() -> np.ndarray:
    """Codes that change at most twice around the circle get a bin each; the rest share the last."""
    codes = np.arange(256, dtype=np.uint8)
    uniform = np.bitwise_count(codes ^ (codes << 1 | codes >> 7)) <= 2
    return np.where(uniform, uniform.cumsum() - 1, _BINS - 1).astype(np.uint8)


_BIN_OF_CODE = _bin_of_each_code()


def lbp(image: Floats, radius: int, grid: int, root: bool) -> Floats:
    """Histograms of uniform local binary patterns in `grid` x `grid` cells, 59 bins for each.

    A pixel's pattern says which of eight neighbours, on a circle of `radius`, are at least as
    bright as it. Each histogram sums to 1, and `root` then takes square roots.
    """
    from sweep.features.kernels.patterns import count_patterns, shares_of

    counts = np.zeros((grid, grid, _BINS), np.int32)
    count_patterns(image, radius, _BIN_OF_CODE, counts)
    return shares_of(counts.reshape(-1, _BINS), root).ravel()


def _layout(layout: Layout, radius: int, grid: int, **_: bool) -> Layout:
    if min(layout.shape) < (least := 2 * radius + grid):
        raise Misfit(
            f"lbp with radius {radius} and grid {grid} needs images of at least {least} x {least}, "
            f"not {layout.shape[0]} x {layout.shape[1]}"
        )
    return Layout((grid * grid * _BINS,), signed=False)


def _nanoseconds(layout: Layout, grid: int, **_: float) -> float:
    return 10_000 + 3 * (layout.size + grid * grid * _BINS)


STEP = Step(
    "lbp",
    "LBP",
    lbp,
    _layout,
    _nanoseconds,
    {
        "radius": Parameter(int, 2, 1, 100),
        "grid": Parameter(int, 8, 1, 100),
        "root": Parameter(bool, True),
    },
)
