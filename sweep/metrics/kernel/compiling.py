"""How the kernel's functions are compiled."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[Any]

ZERO: Any = np.int64(0)  # numba would compile a function once more for the literal

compiled = njit(cache=True, nogil=True, error_model="numpy")
# For a function that makes no array. Counting references would cost a quarter of a search's time.
compiled_in_place = njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
inlined = njit(inline="always")
