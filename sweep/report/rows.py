"""Rows on standard output, as a table, CSV or JSON."""

import csv
import json
import sys
from collections.abc import Iterable, Sequence
from itertools import islice
from math import isfinite
from typing import Any

from sweep.console import notice

TABLE_ROWS = 1000
FORMULA_STARTS = tuple("=+-@\t\r")


def show_rows(names: Sequence[str], rows: Iterable[Sequence[Any]], format: str) -> None:
    """A table has the first rows, rounded. CSV and JSON have all, with every digit."""
    if format == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(names)
        writer.writerows(map(spreadsheet_safe, row) for row in rows)
    elif format == "json":
        opening = "["
        for row in rows:
            record = json.dumps(
                dict(zip(names, map(_finite, row), strict=True)), default=_plain, ensure_ascii=False
            )
            sys.stdout.write(f"{opening}\n{record}")
            opening = ","
        sys.stdout.write("[]\n" if opening == "[" else "\n]\n")
    else:
        shown = list(islice(rows, TABLE_ROWS + 1))
        print(*aligned(names, shown[:TABLE_ROWS]), sep="\n")
        if len(shown) > TABLE_ROWS:
            notice(f"These are the first {TABLE_ROWS:,} rows. --format csv gives all.")


def aligned(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[str]:
    """The lines of a plain table."""
    cells = [[_cell(value) for value in row] for row in (names, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]


def spreadsheet_safe(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def _cell(value: Any) -> str:
    text = "NULL" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    return None if isinstance(value, float) and not isfinite(value) else value


def _plain(value: Any) -> Any:
    return float(value) if hasattr(value, "__float__") else str(value)
