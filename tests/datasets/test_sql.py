from contextlib import suppress
from datetime import date

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep.datasets.sql import evaluate, holds
from sweep.errors import SweepError
from tests.datasets.faces import seeded

TABLE = pa.table(
    {
        "subject": ["O'Neil", "José", "007"],
        "angle": [30, None, 5],
        "date": [date(2020, 1, day) for day in (1, 2, 9)],
    }
)


def test_null_is_false():
    assert holds(TABLE, "angle > 10", "key").tolist() == [True, False, False]
    assert holds(TABLE, "not angle > 10", "key").tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("subject in ('O''Neil', 'José')", [True, True, False]),
        ("subject = 'Jose\u0301'", [False, True, False]),  # as pasted from a macOS file name
        ("angle * 1.5 -- a remark", [45.0, None, 7.5]),
        ("date - date '2020-01-01'", [0, 1, 8]),
        ("row_number() over (order by date desc)", [3, 2, 1]),
    ],
)
def test_values_come_in_the_order_of_the_rows(expression, expected):
    assert evaluate(TABLE, expression, "key").to_pylist() == expected


def test_random_is_the_same_each_time():
    assert evaluate(TABLE, "random()", "key") == evaluate(TABLE, "random()", "key")


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("angel > 1", '"angel" not found'),
        ('subject = "José"', "single quotes"),
        ("angle", "not true or false"),
        ("angle > 1 andd", "syntax error"),
        ("max(angle) > 1", "one value for each image"),
        ("unnest([true, false])", "one value for each image"),
    ],
)
def test_a_refusal_names_the_key_the_cause_and_the_columns(condition, cause):
    with pytest.raises(SweepError) as caught:
        holds(TABLE, condition, "protocol.gallery")
    for part in ("protocol.gallery", condition, cause, "subject (text), angle (number)"):
        assert part in str(caught.value)


def test_files_are_out_of_reach(tmp_path):
    (tmp_path / "a.csv").write_text("a\n1\n")
    with pytest.raises(SweepError, match="disabled"):
        evaluate(TABLE, f"(select a from read_csv('{tmp_path}/a.csv'))", "key")


@seeded
@given(st.lists(st.sampled_from([*"()'\";,*=<1.?\0é ", "angle", "date", " and ", "null"])))
def test_any_text_gives_flags_or_a_refusal(pieces):
    with suppress(SweepError):
        assert holds(TABLE, "".join(pieces), "key").shape == (3,)
