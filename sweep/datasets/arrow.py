"""Arrow arrays from Python values, without the import of pandas that `pyarrow.array` costs."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

_EPOCH = date(1970, 1, 1)


def arrow_array(values: Sequence[Any] | np.ndarray) -> pa.Array:
    """An array of str, int, float, bool or date values, all of one type. None becomes NULL.

    A flat NumPy array of numbers keeps its type, and its NaN becomes NULL.
    """
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "iuf":
            numbers = np.ascontiguousarray(values)
            return _assembled(pa.from_numpy_dtype(numbers.dtype), ~np.isnan(numbers), [numbers])
        if values.dtype == bool:
            return _assembled(pa.bool_(), np.ones(len(values), bool), [_bits(values)])
        return arrow_array(values.tolist())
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
    return _assembled(arrow_type, np.array([value is not None for value in values], bool), buffers)


def _assembled(arrow_type: pa.DataType, present: np.ndarray, buffers: list[Any]) -> pa.Array:
    wrapped = [pa.py_buffer(buffer) for buffer in (_bits(present), *buffers)]
    return pa.Array.from_buffers(arrow_type, len(present), wrapped)


def _bits(flags: list[bool] | np.ndarray) -> np.ndarray:
    return np.packbits(np.asarray(flags, bool), bitorder="little")
