"""The table with a row per image, which the protocol's conditions are written against."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from sweep.console import notice
from sweep.datasets.arrow import arrow_array
from sweep.datasets.cells import number, typed
from sweep.datasets.dates import are_day_numbers, names_dates
from sweep.datasets.entry import Entry
from sweep.datasets.problems import Fault, Problems
from sweep.datasets.settings import Data
from sweep.datasets.sql import evaluate, field
from sweep.errors import SweepError, some

_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


def image_table(entries: list[Entry], data: Data, problems: Problems) -> pa.Table:
    """The entries' cells as typed columns, followed by the derived ones."""
    subjects = [entry.cells["subject"] for entry in entries]
    counts = Counter(subjects)
    _check_spellings("subject", subjects, problems)
    columns = {
        "path": arrow_array([entry.path for entry in entries]),
        "subject": arrow_array(subjects),
        "subject_images": arrow_array([counts[subject] for subject in subjects]),
    }
    doubts = {}
    for name in dict.fromkeys(name for entry in entries for name in entry.cells):
        if name not in columns:
            texts = [entry.cells.get(name, "") for entry in entries]
            values, doubts[name] = _values_and_doubt(name, texts, data, problems)
            columns[name] = arrow_array(values)
    fields = [field(name, column.type, doubts.get(name)) for name, column in columns.items()]
    table = pa.table(list(columns.values()), schema=pa.schema(fields))
    try:
        return _with_derived(table, data.columns)
    except SweepError as error:
        problems.refuse_if_any(f"{error}\nBesides:")
        raise


def _values_and_doubt(
    name: str, texts: list[str], data: Data, problems: Problems
) -> tuple[list[Any], str | None]:
    """A column's typed values, and why its type is unclear if so. Only its use is then refused."""
    doubt = None
    try:
        values = typed(name, texts, data.date_order)
    except Fault as fault:
        values = [text or None for text in texts]
        doubt = f"{fault.cause} in the column {name}: {fault.detail}. {fault.remedy}"
    else:
        _check_spellings(name, values, problems)
    if names_dates(name) and are_day_numbers(values):
        doubt = (
            f"The column {name} holds numbers, which look like a spreadsheet's day numbers. For "
            "dates, format it as dates and save the file again, or derive a column "
            f"under [data.columns]: day = \"date '1899-12-30' + floor({name})::int\"."
        )
    if doubt:
        notice(doubt)
    return values, doubt


def _with_derived(table: pa.Table, expressions: dict[str, str]) -> pa.Table:
    for name, expression in expressions.items():
        if name.lower() in ["", *(column.lower() for column in table.column_names)]:
            raise SweepError(
                f"data.columns.{name} needs a new name. The columns so far are "
                f"{', '.join(table.column_names)}."
            )
        table = table.append_column(name, evaluate(table, expression, f"data.columns.{name}"))
    return table


def _check_spellings(name: str, values: list[Any], problems: Problems) -> None:
    """Point out text that a condition would miss, or that would split a subject in two."""
    texts = [text for text in dict.fromkeys(values) if isinstance(text, str)]
    if name == "subject":
        for pair in _alike(texts, _as_it_looks):
            cause = "Subjects that differ only in quotes, dashes or invisible characters"
            problems.add(pair, Fault(cause, "Spell each subject in one way."))
    if pairs := _alike(texts, str.casefold):
        notice(f"In the column {name}, these count as different values: {some(pairs, 3)}")
    words = [text for text in texts if number(text, ".") is None and number(text, ",") is None]
    if name != "subject" and 0 < len(words) <= len(texts) / 4:
        notice(f"The column {name} is text, as it holds {some(map(repr, words), 3)} among numbers")


def _alike(texts: list[str], simplified: Callable[[str], str]) -> list[str]:
    first: dict[str, str] = {}
    return [
        f"{earlier!r} and {text!r}"
        for text in texts
        if (earlier := first.setdefault(simplified(text), text)) != text
    ]


def _as_it_looks(text: str) -> str:
    return "".join(filter(str.isprintable, text)).translate(_TYPOGRAPHY)
