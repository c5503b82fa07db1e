"""Arrow arrays from Python values, without the import of pandas that `pyarrow.array` costs."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

_EPOCH = date(1970, 1, 1)


def arrow_array(values: Sequence[Any]) -> pa.Array:
    """An array of str, int, float, bool or date values, all of one type. None becomes NULL."""
    kind = next((type(value) for value in values if value is not None), str)
    if kind is str:
        texts = [(value or "").encode(errors="backslashreplace") for value in values]
        ends = np.cumsum([0, *map(len, texts)], dtype=np.int32)
        arrow_type, buffers = pa.string(), [ends, b"".join(texts)]
    elif kind is bool:
        arrow_type, buffers = pa.bool_(), [_bits([bool(value) for value in values])]
    elif kind is date:
        days = [((value or _EPOCH) - _EPOCH).days for value in values]
        arrow_type, buffers = pa.date32(), [np.array(days, np.int32)]
    else:
        numbers = np.array([value or 0 for value in values], kind)
        arrow_type, buffers = pa.from_numpy_dtype(numbers.dtype), [numbers]
    present = _bits([value is not None for value in values])
    return pa.Array.from_buffers(
        arrow_type, len(values), [pa.py_buffer(buffer) for buffer in (present, *buffers)]
    )


def _bits(flags: list[bool]) -> np.ndarray:
    return np.packbits(np.array(flags, bool), bitorder="little")
