from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep.datasets.dates import read_dates
from sweep.datasets.problems import Fault
from tests.datasets.faces import seeded

CLEAR = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%d%b%Y"),
    *("%A, %d %B %Y", "%Y-%m-%dT10:30:00Z", "%Y:%m:%d 10:30:00"),
]
UNCLEAR = {"%d/%m/%Y": "dmy", "%m/%d/%y": "mdy", "%m/%d/%Y 1:05 PM": "mdy", "%y%m%d": "ymd"}


@seeded
@given(
    st.lists(st.dates(date(1970, 1, 1), date(2060, 1, 1)), min_size=1, max_size=3),
    st.sampled_from([*CLEAR, *UNCLEAR]),
)
def test_dates_are_read_rightly_or_called_ambiguous(days, spelling):
    written = {day.strftime(spelling): day for day in days}
    assert read_dates(written, UNCLEAR.get(spelling), expected=True) == written
    try:
        assert read_dates(written, None, expected=True) == written
    except Fault as fault:
        assert spelling in UNCLEAR and fault.cause == "Ambiguous dates"


def test_one_clear_date_settles_the_column():
    assert read_dates(["1/2/2020", "13/2/2020"], None, False)["1/2/2020"] == date(2020, 2, 1)
    assert read_dates(["1/2/2020", "2/13/2020"], None, False)["1/2/2020"] == date(2020, 1, 2)


@pytest.mark.parametrize(
    ("texts", "order", "cause", "named"),
    [
        (["1/2/2020", "2020-05-06"], None, "Ambiguous", "1/2/2020"),
        (["13/2/2020", "2/13/2020"], None, "one order", "13/2/2020, 2/13/2020"),
        (["1/2/2020", "13/2/2020"], "mdy", "the order mdy", "13/2/2020"),
        (["2020-02-03", "2020-02-30"], None, "not dates", "2020-02-30"),
    ],
)
def test_refusals_name_the_cells(texts, order, cause, named):
    with pytest.raises(Fault, match=cause) as caught:
        read_dates(texts, order, expected=True)
    assert caught.value.detail == named


def test_other_columns_are_not_dates():
    assert read_dates(["930831"], None, expected=False) is None
    assert read_dates(["2020-01-01", "spring"], None, expected=False) is None
