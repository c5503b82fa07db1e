from hypothesis import given
from hypothesis import strategies as st

from sweep.datasets.order import natural_key
from tests.datasets.faces import seeded


def test_numbers_count_by_value_and_folders_stay_together():
    paths = ["007/1", "007/2", "7/1", "a/x", "B/x", "s2/2.pgm", "s2/10.pgm", "s10/1.pgm"]
    backwards = paths[::-1]
    assert sorted(backwards, key=natural_key) == paths


@seeded
@given(st.lists(st.text("01²aA/. "), unique=True))
def test_the_order_is_total(texts):
    backwards = texts[::-1]
    assert sorted(texts, key=natural_key) == sorted(backwards, key=natural_key)
