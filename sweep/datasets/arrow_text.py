"""What the readers of long text files (scores, keys and pair lists) ask of Arrow."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow_csv

from sweep.errors import SweepError


def cell_options(delimiter: str) -> arrow_csv.ParseOptions:
    """Split rows at the delimiter. Blank lines and comments may have any number of cells."""

    def skip_if_filler(row: arrow_csv.InvalidRow) -> str:
        is_blank = not row.text.strip(delimiter + " \t\x1a")
        is_comment = row.text.startswith("# " if delimiter in row.text else "#")
        return "skip" if is_blank or is_comment else "error"

    return arrow_csv.ParseOptions(delimiter=delimiter, invalid_row_handler=skip_if_filler)


def line_options(skip: int, block_bytes: int | None = None) -> dict[str, Any]:
    """Arguments that make Arrow's CSV readers give whole lines, in the column `line`."""
    return {
        "read_options": arrow_csv.ReadOptions(
            skip_rows=skip, column_names=["line"], block_size=block_bytes
        ),
        "parse_options": arrow_csv.ParseOptions(delimiter="\x1f", quote_char=False),
        "convert_options": arrow_csv.ConvertOptions(column_types={"line": pa.string()}),
    }


@contextmanager
def explaining_bad_text(file: Path, remedy: str) -> Iterator[None]:
    """Turn errors of decoding and parsing into a `SweepError`."""
    try:
        yield
    except (UnicodeError, pa.ArrowException) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise SweepError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
        raise SweepError(f"Cannot read {file}: {str(error)[:300]}. {remedy}") from None
