from datetime import date

import numpy as np
import pyarrow as pa
import pytest

from sweep.datasets.arrow import arrow_array


@pytest.mark.parametrize(
    "values",
    [
        ["é", "", None],
        [None, -(2**60), 0],
        [1.5, None],
        [True, None, False] * 4,
        [date(1931, 2, 3)],
    ],
)
def test_arrays_equal_pyarrows_own(values):
    assert arrow_array(values).equals(pa.array(values))


@pytest.mark.parametrize(
    "values",
    [
        np.float32([1.5, np.nan, 0, np.nan] * 5)[::3],
        np.int16([3, -1]),
        np.arange(11) > 4,
        np.array(["a", "é"]),
        np.zeros(0),
    ],
)
def test_numpy_arrays_keep_their_type_and_nan_is_null(values):
    assert arrow_array(values).equals(pa.array(values, from_pandas=True))
