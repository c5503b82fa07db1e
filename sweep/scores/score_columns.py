"""The four columns of a score file that another program wrote, as text or Parquet."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from sweep.datasets.arrow import arrow_array
from sweep.datasets.delimited import DELIMITERS, Row, column_name, find_row
from sweep.errors import SweepError, some
from sweep.scores.score_formats import BOB_HEADER, FOUR_COLUMNS, HEADINGS

_START_BYTES = 65_536
_FORMATS = (
    f"A score file is CSV or Parquet with the columns {', '.join(BOB_HEADER)}, or text with "
    "lines of 'claimed_id real_id test_label score'."
)


def read_columns(path: Path) -> pa.Table:
    """A file's four columns, named as in HEADINGS, unchecked. Text files give scores as text."""
    try:
        with pa.input_stream(path) as stream:
            start = stream.read(_START_BYTES)
        if start.startswith(b"PAR1"):
            return _read_parquet(path)
        lines = [line.decode("utf-8-sig") for line in (start + b".").splitlines()[:-1]]
        if header := find_row("\n".join(lines), _header_fit, DELIMITERS + " "):
            table = _read_csv(path, header)
            return _unquoted(table) if f'{header.delimiter} "'.encode() in start else table
        return _read_four_columns(path)
    except OSError as error:
        cause = "Check the path" if not path.is_file() else error
        raise SweepError(f"Cannot read the score file {path}. {cause}.") from None
    except (UnicodeError, pa.ArrowException) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise SweepError(f"{path} is not UTF-8 text. Save it as UTF-8. {_FORMATS}") from None
        raise SweepError(f"Cannot read {path}: {str(error)[:300]}. {_FORMATS}") from None


def _header_fit(cells: list[str]) -> int:
    """How many of the four columns a row names, if it lacks at most one."""
    names = set(map(column_name, cells))
    count = sum(not names.isdisjoint(known) for known in HEADINGS.values())
    return count if count >= len(HEADINGS) - 1 else 0


def _places(path: Path, header: Sequence[str]) -> list[int]:
    """Where the four columns are in a header."""
    names = [column_name(heading) for heading in header]
    chosen = [next(filter(names.__contains__, known), None) for known in HEADINGS.values()]
    if None in chosen:
        lacking = BOB_HEADER[chosen.index(None)]
        raise SweepError(f"{path} has no column {lacking}, only {some(header, 10)}. {_FORMATS}")
    if twice := [name for name in chosen if names.count(str(name)) > 1]:
        raise SweepError(f"{path} has two columns named {some(twice)}. Rename one.")
    return [names.index(str(name)) for name in chosen]


def _read_parquet(path: Path) -> pa.Table:
    with pq.ParquetFile(path) as file:
        header = file.schema_arrow.names
        *ids, score = file.read([header[at] for at in _places(path, header)]).columns
    return pa.table([*(column.cast(pa.string()) for column in ids), score], list(HEADINGS))


def _read_csv(path: Path, header_row: Row) -> pa.Table:
    skip, header, delimiter = header_row
    places = _places(path, header)

    def unless_blank(row: arrow_csv.InvalidRow) -> str:
        blank = not row.text.strip(delimiter + " \t\x1a") or row.text.startswith("# ")
        return "skip" if blank else "error"

    names = [str(at) for at in range(len(header))]
    table = arrow_csv.read_csv(
        path,
        arrow_csv.ReadOptions(skip_rows=skip, column_names=names),
        arrow_csv.ParseOptions(delimiter=delimiter, invalid_row_handler=unless_blank),
        arrow_csv.ConvertOptions(
            include_columns=[names[at] for at in places],
            column_types=dict.fromkeys(names, pa.string()),
        ),
    )
    table = pa.table([pc.utf8_trim_whitespace(column) for column in table], list(HEADINGS))

    def is_filler(column: int) -> pa.ChunkedArray:
        return pc.is_in(table[column], arrow_array(["", header[places[column]]]))

    if pc.any(filler := is_filler(3)).as_py():  # empty rows, or files joined end to end
        for column in range(3):
            filler = pc.and_(filler, is_filler(column))
        table = table.filter(pc.invert(filler))
    return table


def _unquoted(table: pa.Table) -> pa.Table:
    """Arrow keeps the quotes around a cell that begins with a space."""
    columns = [pc.replace_substring_regex(column, '^"(.*)"$', r"\1") for column in table]
    return pa.table(columns, table.column_names)


def _read_four_columns(path: Path) -> pa.Table:
    whole_lines = arrow_csv.read_csv(
        path,
        arrow_csv.ReadOptions(column_names=["line"]),
        arrow_csv.ParseOptions(delimiter="\x1f", quote_char=False),
        arrow_csv.ConvertOptions(column_types={"line": pa.string()}),
    )
    lines = pc.utf8_trim_whitespace(whole_lines["line"])
    lines = lines.filter(pc.match_substring_regex(lines, "^[^#]"))
    words = pc.utf8_split_whitespace(lines)
    counts = pc.list_value_length(words)
    if not set(pc.unique(counts).to_pylist()) <= {4}:
        line = lines[int(np.argmax(counts.to_numpy() != 4))].as_py()
        raise SweepError(f"Cannot read the line {line[:200]!r} of {path}. {_FORMATS}")
    places = arrow_array([FOUR_COLUMNS.index(name) for name in HEADINGS])
    return pa.table([pc.list_element(words, at) for at in places], list(HEADINGS))
