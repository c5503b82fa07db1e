from datetime import date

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
