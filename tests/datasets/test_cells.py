from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep.datasets.arrow import arrow_array
from sweep.datasets.cells import typed
from sweep.datasets.problems import Fault
from tests.datasets.faces import seeded


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["+005", "-10", "", "NA"], [5, -10, None, None]),
        (["1.5", "2", "1e3", "\u22123"], [1.5, 2.0, 1000.0, -3.0]),
        (["1,5", "2,125", "1.000,5"], [1.5, 2.125, 1000.5]),
        (["1,234.5", "2,125"], [1234.5, 2125.0]),
        (["TRUE", "false", ""], [True, False, None]),
        (["none", "scarf", "", "3"], ["none", "scarf", None, "3"]),
        (["NA", "NA"], ["NA", "NA"]),
        (["1" * 20, "2"], ["1" * 20, "2"]),
    ],
)
def test_a_column_takes_the_type_that_all_cells_spell(texts, expected):
    assert repr(typed("a", texts)) == repr(expected)


@pytest.mark.parametrize(
    ("texts", "cause"), [(["1,234", "5"], "Ambiguous"), (["1,5", "2.5"], "different decimal marks")]
)
def test_unclear_numbers_are_refused(texts, cause):
    with pytest.raises(Fault, match=cause):
        typed("a", texts)


@seeded
@given(st.lists(st.text("0129.,-/ eT:²janna", max_size=11)), st.sampled_from(["a", "date"]))
def test_any_cells_give_a_column_or_a_fault(texts, name):
    with suppress(Fault):
        assert len(arrow_array(typed(name, texts))) == len(texts)
