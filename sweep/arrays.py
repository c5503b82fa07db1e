"""The array types that annotations use, and layouts and shapes that the processor is quick on."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]
Pairs = NDArray[np.int32]  # (pairs, 2) positions

SMALL_PRODUCT = 10**6  # multiplications; up to so many, OpenBLAS reads its factors in place


def aligned_empty(shape: tuple[int, ...], dtype: type[np.floating[Any]]) -> NDArray[Any]:
    """An unset array that starts on a cache line, from which wide loads are faster."""
    size = prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)
