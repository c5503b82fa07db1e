"""How the kernel's functions are compiled."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[Any]

ZERO: Any = np.int64(0)  # numba would compile a function once more for the literal

# No function makes an array, as counting references would cost a quarter of a search's time.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

compiled = njit(cache=True, nogil=True, **_OPTIONS)
internal = njit(no_cpython_wrapper=True, **_OPTIONS)  # quick to compile; Python must not call it
inlined = njit(inline="always")
