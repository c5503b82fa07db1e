"""Tables in text files, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from sweep.datasets.files import composed, read_text
from sweep.errors import SweepError

DELIMITERS = ",;\t|"
PATH_COLUMNS = ("path", "file", "filename", "filepath", "image", "imagepath", "imagename", "img")

_ROWS_BEFORE_HEADER = 50

Fit = Callable[[list[str]], int]
"""How well a row's cells fit what is looked for; 0 or False if not at all."""


class Row(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]  # without quotes and surrounding spaces
    delimiter: str


def column_name(written: str) -> str:
    """A heading as a name for SQL: 'Date Taken' becomes date_taken."""
    return re.sub(r"[\W_]+", "_", written.lower()).strip("_")


def squashed(heading: str) -> str:
    """A heading for comparing with known ones: 'File Name' becomes filename."""
    return column_name(heading).replace("_", "")


def find_row(text: str, fit: Fit, delimiters: str = DELIMITERS) -> Row | None:
    """The early row, split by any of the delimiters, that fits best; then the widest and first."""
    fitting: list[Row] = []
    for delimiter in delimiters:
        with suppress(csv.Error):
            rows = islice(_rows(text[:100_000], delimiter, strict=False), _ROWS_BEFORE_HEADER)
            fitting.extend(row for row in rows if fit(row.cells))
    return max(
        fitting,
        key=lambda row: (fit(row.cells), sum(map(bool, row.cells)), -row.line),
        default=None,
    )


def read_table(file: Path, fit: Fit, delimiters: str = DELIMITERS) -> list[Row]:
    """A file's rows from the one that `find_row` gives, usually the header; none if none fits.

    Empty rows and lines of comment are left out.
    """
    # Spaces after a closing quote are harmless, but the strict reader stops at them.
    text = re.sub(r'" +(?=[,;\t|]|$)', '"', composed(read_text(file)), flags=re.MULTILINE)
    if not (first := find_row(text, fit, delimiters)):
        return []
    above = first.line - 1
    text = "\n" * above + text.split("\n", above)[-1]
    try:
        return list(_rows(text, first.delimiter, strict=True))
    except csv.Error as error:
        raise SweepError(f"Cannot read {file}: {error}. Check its quotes.") from None


def _rows(text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=delimiter != " ", strict=strict
    )
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[1:]) or (any(cells) and not cells[0].startswith("#")):
                yield Row(line, cells, delimiter)
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"{error} in the row at line {line}") from None
