"""CSV manifests, with a row per image, as spreadsheets save them."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from sweep.console import notice
from sweep.datasets.entry import Entry
from sweep.datasets.files import composed, read_text, tidy_path, without_extension
from sweep.datasets.problems import Fault, Problems
from sweep.errors import SweepError, some

PATH_COLUMNS = ("path", "file", "filename", "filepath", "image", "imagepath", "imagename", "img")
_SUBJECT_COLUMNS = ("subject", "subjectid", "person", "personid", "identity", "label", "class")
_ROWS_BEFORE_HEADER = 50

Row = tuple[int, list[str]]


def read_manifest(file: Path, folder: Path, problems: Problems) -> list[Entry]:
    """The images that a manifest lists. Its paths are relative to `folder`."""
    written, rows = _header_and_rows(file)
    header = _columns(file, written)
    locate = _Locator(folder)
    entries: dict[Path, Entry] = {}
    for line, row in rows:
        if row == written:  # manifests joined end to end
            continue
        cells = dict(zip(header, row + [""] * len(header), strict=False))
        path = tidy_path(cells.pop("path"))
        # No-break spaces, tabs and doubled spaces cannot be told from a space in a spreadsheet.
        cells = {column: " ".join(text.split()) for column, text in cells.items() if column}
        where = f"{path} (line {line})" if path else f"line {line}"
        if any(row[len(header) :]) or (not header[-1] and any(row[len(header) - 1 :])):
            remedy = "Name every column, and put a cell that holds the separator in quotes."
            problems.add(where, Fault(f"Rows of {file.name} with more cells than columns", remedy))
        elif not (image := locate(path)):
            remedy = (
                f"Paths start from {folder}; data.images sets another folder. "
                "Correct or delete the rows."
            )
            problems.add(where, Fault(f"Rows of {file.name} without a file", remedy))
        elif image in entries:
            problems.add(where, Fault(f"Files listed twice in {file.name}", "Keep one row each."))
        else:
            shown = image.relative_to(folder) if image.is_relative_to(folder) else image
            entries[image] = Entry(composed(shown.as_posix()), image, cells)
    if not entries:
        problems.refuse_if_any()
        raise SweepError(f"{file} lists no images. Add a row for each below the header.")
    return list(entries.values())


def column_name(written: str) -> str:
    """A heading as a name for SQL: 'Date Taken' becomes date_taken."""
    return re.sub(r"[\W_]+", "_", written.lower()).strip("_")


def _rows(file: Path, text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[1:]) or (any(cells) and not cells[0].startswith("#")):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise SweepError(f"Cannot read line {line} of {file}: {error}. Check its quotes.") from None


def _header_and_rows(file: Path) -> tuple[list[str], Iterator[Row]]:
    # Spaces after a closing quote are harmless, but the strict reader stops at them.
    text = re.sub(r'" +(?=[,;\t|]|$)', '"', composed(read_text(file)), flags=re.MULTILINE)
    candidates = []
    for delimiter in ",;\t|":
        start = text[:100_000]
        for line, row in islice(_rows(file, start, delimiter, False), _ROWS_BEFORE_HEADER):
            names = [_squashed(cell) for cell in row]
            if any(name in PATH_COLUMNS for name in names):
                has_subject = any(name in _SUBJECT_COLUMNS for name in names)
                candidates.append((has_subject, sum(map(bool, row)), -line, delimiter, row))
    if not candidates:
        raise SweepError(
            f"{file} has no header row with a column named path. A manifest starts like "
            f"'path,subject', and this one like {text.strip().partition(chr(10))[0][:60]!r}."
        )
    _, _, minus_line, delimiter, header = max(candidates, key=lambda candidate: candidate[:3])
    above = -minus_line
    body = "\n" * above + "".join(text.split("\n", above)[above:])
    return header, _rows(file, body, delimiter, strict=True)


def _squashed(heading: str) -> str:
    return column_name(heading).replace("_", "")


def _columns(file: Path, written: list[str]) -> list[str]:
    header = [column_name(heading) for heading in written]
    for known in (PATH_COLUMNS, _SUBJECT_COLUMNS):
        found = [at for at, heading in enumerate(written) if _squashed(heading) in known]
        if known[0] in header or not found:
            continue
        if len(found) > 1:
            raise SweepError(
                f"In {file}, any of the columns {some(written[at] for at in found)} could be the "
                f"{known[0]}. Rename the right one to '{known[0]}'."
            )
        notice(f"Reading the column '{written[found[0]]}' of {file.name} as {known[0]}")
        header[found[0]] = known[0]
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise SweepError(f"{file} has two columns named {some(twice)}. Rename one.")
    return header


class _Locator:
    """Finds a file as Windows and macOS would, whatever the case and the coding of accents."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names_in = cache(self._list)

    def __call__(self, path: str) -> Path | None:
        here = self._folder
        try:
            if not (here / path).is_file():
                for name in Path(path).parts:
                    matches = self._names_in(here).get(name.casefold(), [])
                    here /= matches[0] if len(matches) == 1 else name
                return here if here.is_file() else None
        except (OSError, ValueError):
            return None
        return here / path

    @staticmethod
    def _list(folder: Path) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in os.listdir(folder):  # noqa: PTH208
            folded = composed(name).casefold()
            for spelling in {folded, without_extension(folded)}:
                names.setdefault(spelling, []).append(name)
        return names
