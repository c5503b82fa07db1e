"""The table with a row per image, which the protocol's conditions are written against."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from sweep.console import notice
from sweep.datasets.arrow import arrow_array
from sweep.datasets.cells import number, typed
from sweep.datasets.entry import Entry
from sweep.datasets.problems import Fault, Problems
from sweep.datasets.settings import Data
from sweep.datasets.sql import evaluate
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
    complete = True
    for name in dict.fromkeys(name for entry in entries for name in entry.cells):
        if name not in columns:
            texts = [entry.cells.get(name, "") for entry in entries]
            try:
                values = typed(name, texts, data.date_order)
                _check_spellings(name, values, problems)
                columns[name] = arrow_array(values)
            except Fault as fault:
                problems.add(f"column {name}{f' of {data.path.name}' if data.path else ''}", fault)
                complete = False
    table = pa.table(columns)
    # An expression over a refused column would only hide that refusal.
    return _with_derived(table, data.columns) if complete else table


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
