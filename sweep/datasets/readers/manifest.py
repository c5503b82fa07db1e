"""CSV manifests, with a row per image, as spreadsheets save them."""

from collections import Counter
from pathlib import Path

from sweep.console import notice
from sweep.datasets.delimited import PATH_COLUMNS, column_name, read_table, squashed
from sweep.datasets.entry import Entry
from sweep.datasets.files import composed, file_finder, read_text, tidy_path
from sweep.datasets.problems import Fault, Problems
from sweep.errors import SweepError, some

_SUBJECT_COLUMNS = ("subject", "subjectid", "person", "personid", "identity", "label", "class")


def read_manifest(file: Path, folder: Path, problems: Problems) -> list[Entry]:
    """The images that a manifest lists, found or not. Its paths are relative to `folder`."""
    if not (rows := read_table(file, _header_fit)):
        start = read_text(file).strip().partition("\n")[0][:60]
        raise SweepError(
            f"{file} has no header row with a column named path. A manifest starts like "
            f"'path,subject', and this one like {start!r}."
        )
    header = _columns(file, rows[0].cells)
    find = file_finder(folder)
    no_file = Fault(
        f"Rows of {file.name} without a file",
        f"Paths start from {folder}; data.images sets another folder. Correct or delete the rows.",
    )
    entries: dict[Path, Entry] = {}
    for line, row, _ in rows:
        if row == rows[0].cells:  # also further down, in manifests joined end to end
            continue
        cells = dict(zip(header, row + [""] * len(header), strict=False))
        path = tidy_path(cells.pop("path"))
        # No-break spaces, tabs and doubled spaces cannot be told from a space in a spreadsheet.
        cells = {column: " ".join(text.split()) for column, text in cells.items() if column}
        where = f"{path} (line {line})" if path else f"line {line}"
        image = (found := find(path)) or folder / path
        if any(row[len(header) :]) or (not header[-1] and any(row[len(header) - 1 :])):
            remedy = "Name every column, and put a cell that holds the separator in quotes."
            problems.add(where, Fault(f"Rows of {file.name} with more cells than columns", remedy))
        elif not path:
            problems.add(where, no_file)
        elif image in entries:
            problems.add(where, Fault(f"Files listed twice in {file.name}", "Keep one row each."))
        else:
            shown = image.relative_to(folder) if image.is_relative_to(folder) else image
            absent = None if found else (where, no_file)
            entries[image] = Entry(composed(shown.as_posix()), image, cells, absent=absent)
    if not entries:
        problems.refuse_if_any()
        raise SweepError(f"{file} lists no images. Add a row for each below the header.")
    return list(entries.values())


def _header_fit(cells: list[str]) -> int:
    names = set(map(squashed, cells))
    return 0 if names.isdisjoint(PATH_COLUMNS) else 1 + bool(names.intersection(_SUBJECT_COLUMNS))


def _columns(file: Path, written: list[str]) -> list[str]:
    header = [column_name(heading) for heading in written]
    for known in (PATH_COLUMNS, _SUBJECT_COLUMNS):
        found = [at for at, heading in enumerate(written) if squashed(heading) in known]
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
