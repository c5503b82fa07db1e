"""Eye positions from manifest columns, a list of coordinates or FERET's ground-truth files."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sweep.console import notice
from sweep.datasets.cells import MISSING, number
from sweep.datasets.delimited import PATH_COLUMNS, find_row, squashed
from sweep.datasets.entry import Entry
from sweep.datasets.files import NameIndex, read_text, walk
from sweep.datasets.problems import Fault, Problems, counted
from sweep.datasets.readers.lists import several_images
from sweep.errors import SweepError, some

_SIDE = r"(?P<side>left|right|l|r)"
_HEADINGS = [
    re.compile(form)
    for form in (
        rf"(eye)?{_SIDE}(eye|e)?(?P<axis>[xy])(px)?",
        rf"(?P<axis>[xy])(eye)?{_SIDE}(eye|e)?",
        r"eye(?P<side>[12])(?P<axis>[xy])",
    )
]
_GROUND_TRUTH = re.compile(r"^[ \t]*(left|right)_eye_coord\w*[ \t]*=(.*)", re.MULTILINE)
_THOUSANDS = re.compile(r"[1-9],\d{3}")  # 1,024 is more likely 1024 than 1.024
_PAIR = re.compile(r"\d+,[1-9]\d+")

Found = Iterator[tuple[Entry, Sequence[str]]]


def attach_eyes(entries: list[Entry], source: Path | None, problems: Problems) -> list[Entry]:
    """Set the entries' `eyes`, from `source` or else their cells. Returns those with none given."""
    if source is None:
        found = _from_cells(entries)
    elif source.is_dir():
        found = _from_ground_truth(source, NameIndex(entries))
    else:
        found = _from_list(source, NameIndex(entries), problems)
    given, swapped = set(), []
    for entry, texts in found:
        if all(text.lower() in MISSING for text in texts):
            continue
        given.add(entry.path)
        try:
            written = _coordinates(texts)
            eyes = left_first(written)
            if entry.eyes not in (None, eyes):
                raise Fault("Images with two different eye positions", "Keep one line for each.")
        except Fault as fault:
            problems.add(entry.path, fault)
            continue
        entry.eyes = eyes
        if eyes != written:
            swapped.append(entry.path)
    tell_of_swapped(swapped)
    return [entry for entry in entries if entry.path not in given]


def left_first(eyes: Sequence[float]) -> tuple[float, ...]:
    """Both eyes, the one on the image's left first, so that no face is turned upside down."""
    x1, y1, x2, y2 = eyes
    if not abs(x2 - x1) >= max(2, abs(y2 - y1) / 2):
        raise Fault(
            "Eyes that are not side by side",
            "Give x y x y in pixels, x counting across, and store the faces roughly upright.",
            " ".join(f"{value:g}" for value in eyes),
        )
    return (x1, y1, x2, y2) if x1 < x2 else (x2, y2, x1, y1)


def tell_of_swapped(paths: list[str]) -> None:
    if paths:
        notice(
            f"The eye on the image's right is given first in {counted(len(paths), 'image')}; "
            f"the eyes were swapped, taking the faces to be upright: {some(paths, 3)}"
        )


def eye_columns(headings: Iterable[str]) -> list[int] | None:
    """Where x and y of the left eye and of the right are among the headings, if all four are."""
    places = {}
    for at, heading in enumerate(headings):
        name = squashed(heading)
        if match := next(filter(None, (form.fullmatch(name) for form in _HEADINGS)), None):
            places[match["side"][0] in "r2", match["axis"]] = at
    return [places[key] for key in sorted(places)] if len(places) == 4 else None


def _coordinates(texts: Sequence[str]) -> tuple[float, ...]:
    values = [number(text.replace(",", "."), ".") for text in texts]
    numbers = tuple(value for value in values if value is not None)
    if len(numbers) != 4 or any(map(_THOUSANDS.fullmatch, texts)):
        remedy = "Give x and y of one eye and then of the other, as in 'name 70 116.5 122 114'."
        raise Fault("Eye positions that are not four numbers", remedy, " ".join(texts)[:60])
    return numbers


def _from_cells(entries: list[Entry]) -> Found:
    headings = list(entries[0].cells)
    if not (places := eye_columns(headings)):
        raise SweepError(
            "preprocess.align needs the eyes' positions. Set data.eyes to a file of lines "
            "'name x y x y' or a folder of FERET ground-truth files, or give the manifest the "
            "columns left_eye_x, left_eye_y, right_eye_x and right_eye_y."
        )
    for entry in entries:
        yield entry, [entry.cells.get(headings[at], "") for at in places]


def _from_ground_truth(folder: Path, index: NameIndex[Entry]) -> Found:
    for file in walk(folder)[0].values():
        if file.suffix.lower() in (".txt", ".gnd") and (entries := index.find(file.stem)):
            eyes = dict(_GROUND_TRUTH.findall(read_text(file)))
            # FERET's left is the subject's, which lies on the image's right.
            texts = f"{eyes.get('right', '')} {eyes.get('left', '')}".split()
            yield from ((entry, texts) for entry in entries)


def _from_list(file: Path, index: NameIndex[Entry], problems: Problems) -> Found:
    header: list[str] = []
    name_at, places = 0, [1, 2, 3, 4]
    for line in read_text(file).splitlines():
        cells = _split(line.strip(), index)
        if not header and (named := _list_columns(cells)):
            header, places = list(map(squashed, cells)), named
            titled = [at for at, name in enumerate(header) if name in (*PATH_COLUMNS, "name")]
            if titled:
                name_at = titled[0]
            elif 0 in places:  # as in CelebA, the names come first and have no heading
                places = [at + 1 for at in places]
            continue
        found = index.find(cells[name_at]) if name_at < len(cells) else []
        if len(found) > 1:
            problems.add(cells[name_at], several_images(file, found))
        elif found:
            yield found[0], [cells[at] for at in places if at < len(cells)]


def _list_columns(headings: list[str]) -> list[int] | None:
    """In a list of eyes x1 is an eye's, while in a manifest it may be a face box's."""
    if not any("x" in heading.lower() for heading in headings):
        return None
    return eye_columns(re.sub(r"^([xy])_?([12])$", r"eye\2\1", h.lower()) for h in headings)


def _split(line: str, index: NameIndex[Entry]) -> list[str]:
    """The cells of a line, by a separator that gives headings, or a name and four more."""

    def fits(cells: list[str]) -> bool:
        return bool(_list_columns(cells)) or (len(cells) > 4 and any(map(index.find, cells)))

    line = line[:10_000]
    if row := find_row(line, fits, "".join(mark for mark in ";\t," if mark in line)):
        return row.cells
    row = find_row(" ".join(line.split()), any, " ")
    words = [word for word in row.cells if word] if row else []
    # A name may hold spaces, and may end in a number.
    lengths = range(min(len(words) - 4, 12), 1, -1)
    length = next((count for count in lengths if index.find(" ".join(words[:count]))), 1)
    values = [word.rstrip(",") for word in words[length:]]
    if all(_PAIR.fullmatch(value) for value in values):  # points as x,y or decimal commas?
        values = [" ".join(values)]
    return [" ".join(words[:length]), *values]
