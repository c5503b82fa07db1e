"""A score or key file as a table of cells, whatever its columns mean."""

import re
import tarfile
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from sweep.datasets.arrow import arrow_array
from sweep.datasets.arrow_text import cell_options, explaining_bad_text, line_options
from sweep.datasets.delimited import DELIMITERS, Fit, find_row
from sweep.errors import SweepError, some
from sweep.scores.labels import is_label
from sweep.scores.numbers import is_number

_ARCHIVE = re.compile(r"\.(tar(\.(gz|bz2|xz))?|tgz)$", re.IGNORECASE)

_START_BYTES = 65_536
_SAMPLE_ROWS = 1000
_SAMPLE_BYTES = 2**21


class Cells(NamedTuple):
    headings: list[str] | None
    columns: list[pa.ChunkedArray]  # text, or Parquet's own types
    delimiter: str | None = None

    def sample(self, column: int) -> list[str]:
        """A column's first cells as text."""
        cells = self.columns[column][:_SAMPLE_ROWS].to_pylist()
        return ["" if cell is None else str(cell) for cell in cells]

    def first_row(self) -> list[str]:
        return [str(column[0]) for column in self.columns]


def read_cells(path: Path, header_fit: Fit, only_start: bool = False) -> Cells:
    """Text may be compressed, or be the one file in a tar archive.

    Args:
        only_start: rows beyond those of `Cells.sample` are not needed.
    """
    try:
        with explaining_bad_text(path, "Correct the file."):
            return _cells(path, _content(path), header_fit, only_start)
    except (OSError, EOFError, tarfile.TarError) as error:
        cause = "Check the path" if not path.is_file() else error
        raise SweepError(f"Cannot read the file {path}. {cause}.") from None


def _cells(path: Path, content: pa.Buffer, header_fit: Fit, only_start: bool) -> Cells:
    start = content[:_START_BYTES].to_pybytes()
    if start.startswith(b"PAR1"):
        table = pq.ParquetFile(pa.BufferReader(content)).read()
        return Cells(table.column_names, table.columns)
    whole_lines = start.splitlines()[: None if len(start) < _START_BYTES else -1]
    if only_start and len(content) > _SAMPLE_BYTES:
        content = content[: 1 + max(map(content[:_SAMPLE_BYTES].to_pybytes().rfind, b"\r\n"))]
    return _text_cells(path, content, [n.decode("utf-8-sig") for n in whole_lines], header_fit)


def _content(path: Path) -> pa.Buffer:
    if not _ARCHIVE.search(path.name):
        with pa.input_stream(path) as stream:
            return stream.read_buffer()
    with tarfile.open(path) as archive:
        files = [m for m in archive if m.isfile() and PurePosixPath(m.name).name[:1] != "."]
        if len(files) != 1 or not (file := archive.extractfile(files[0])):
            raise SweepError(
                f"{path} holds {some(m.name for m in files) or 'no file'}, and not one score "
                "file. Unpack it, and name the files."
            )
        return pa.py_buffer(file.read())


def _text_cells(path: Path, content: pa.Buffer, start: list[str], header_fit: Fit) -> Cells:
    lines = [line for line in map(str.strip, start) if line and not line.startswith("#")]
    if not lines:
        return Cells(None, [])
    if "\0" in lines[0]:
        raise UnicodeError
    header = find_row("\n".join(start), header_fit, DELIMITERS + " ")
    delimiter = header.delimiter if header else _delimiter(lines)
    if delimiter == " " and not any(line.startswith('"') or ' "' in line for line in lines):
        columns = _split_at_spaces(path, content, header.line if header else 0)
        headings = header and start[header.line - 1].split()
        if headings and columns and len(headings) != len(columns):
            raise SweepError(
                f"{path} has {len(headings)} headings ({some(headings, 10)}) above "
                f"{len(columns)} columns. Give each column one heading, without spaces."
            )
    else:
        first = header or find_row("\n".join(lines), bool, delimiter)
        width = len(first.cells) if first else 1
        columns = _split_at(delimiter, content, header.line if header else 0, width)
        if any(f'{delimiter} "' in line for line in lines):  # Arrow keeps the quotes after a space
            columns = [pc.replace_substring_regex(c, '^"(.*)"$', r"\1") for c in columns]
        headings = header and header.cells
    return Cells(headings, _without_filler(columns, headings or [""] * len(columns)), delimiter)


def _delimiter(lines: list[str]) -> str:
    """The delimiter of a file without a header. A space stands for any white space."""
    tabs = {line.count("\t") for line in lines}
    if len(tabs) == 1 and tabs.pop() > 1 and not any("\t\t" in line for line in lines):
        return "\t"
    words = lines[len(lines) // 2].split()
    is_split = any(is_number(word) or is_label(word) for word in words)
    if words[1:] and is_split and not any(word.endswith(tuple(DELIMITERS)) for word in words):
        return " "
    common = (mark for mark in ";|," if 2 * sum(mark in line for line in lines) > len(lines))
    return next(common, " ")


def _split_at(delimiter: str, content: pa.Buffer, skip: int, width: int) -> list[pa.ChunkedArray]:
    names = [str(at) for at in range(width)]
    table = arrow_csv.read_csv(
        pa.BufferReader(content),
        arrow_csv.ReadOptions(skip_rows=skip, column_names=names),
        cell_options(delimiter),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    return [pc.utf8_trim_whitespace(column) for column in table]


def _split_at_spaces(path: Path, content: pa.Buffer, skip: int) -> list[pa.ChunkedArray]:
    whole_lines = arrow_csv.read_csv(pa.BufferReader(content), **line_options(skip))
    lines = pc.utf8_trim_whitespace(whole_lines["line"])
    lines = lines.filter(pc.match_substring_regex(lines, "^[^#\x1a]"))
    if not len(lines):
        return []
    words = pc.utf8_split_whitespace(lines)
    counts = pc.list_value_length(words)
    width = Counter(counts[:_SAMPLE_ROWS].to_pylist()).most_common(1)[0][0]
    if len(pc.unique(counts)) > 1:
        line = lines[int(np.argmax(counts.to_numpy() != width))].as_py()
        raise SweepError(
            f"Cannot read the line {line[:200]!r} of {path}: others have {width} columns. "
            "Correct it, or begin it with # if it is a comment."
        )
    return [pc.list_element(words, at) for at in arrow_array(range(width))]


def _without_filler(columns: list[pa.ChunkedArray], headings: list[str]) -> list[pa.ChunkedArray]:
    """Less the empty rows, and the further headers of files that were joined end to end."""
    filler = None
    for column, heading in zip(columns, headings, strict=False):
        own = pc.is_in(column, arrow_array(["", heading]))
        filler = own if filler is None else pc.and_(filler, own)
        if not pc.any(filler).as_py():
            return columns
    return [column.filter(pc.invert(filler)) for column in columns]
