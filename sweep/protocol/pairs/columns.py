"""Pair lists with a column for each image and one for the label, under a header or not."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from sweep.datasets.arrow import arrow_array
from sweep.datasets.arrow_text import cell_options, line_options
from sweep.datasets.delimited import DELIMITERS, Fit, Row, find_row, squashed
from sweep.datasets.order import natural_key
from sweep.errors import SweepError, some
from sweep.protocol.pairs.pair_list import PairList
from sweep.scores.labels import LABELS, genuine_flags, is_label

LAYOUTS = (
    "A pair list has lines of 'image image label' or 'label image image', or is CSV with a header "
    "such as 'path1,path2,label', or has the layout of LFW's pairs.txt."
)

_LABEL = re.compile(r"label|decision|groundtruth|(is)?(same(person|subject)?|match|genuine|target)")
_FOLD = re.compile(r"fold(id|number|index)?")
_IMAGE = "(image|img|file|path|face|photo)(path|file|name)?"
_SIDE = "left|right|first|second|probe|reference|gallery|query|enroll?|test"
_ONE_OF_TWO = re.compile(f"{_IMAGE}([12abxy]|{_SIDE})|({_SIDE})({_IMAGE})?")
_SECOND = re.compile("right|second|reference|gallery|enrol")
_SPLIT = re.compile("split(id|number)?|part|partition")
_BLOCK_BYTES = 16 << 20
_CODED = pa.dictionary(pa.int32(), pa.string())


class _Column(NamedTuple):
    values: list[str]
    codes: NDArray[np.int32]  # of each row, as a position in `values`

    def among(self, *wanted: str) -> np.ndarray:
        flags = np.array([value in wanted for value in self.values], bool)
        return flags[self.codes] if flags.any() else np.zeros(len(self.codes), bool)

    def keeping(self, rows: np.ndarray) -> "_Column":
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.values)) > 0
        values = [value for value, is_used in zip(self.values, used, strict=True) if is_used]
        return _Column(values, (np.cumsum(used, dtype=np.int32) - 1)[codes])


def find_header(start: str) -> Row | None:
    if not (row := _find(start, _is_header)):
        return None
    # 'img1 img2 same' is a pair, and no header, if other lines have 'same' or 'different'.
    cells = {cell.lower() for cell in row.cells}
    words = {word for pair in LABELS if pair[0] in cells for word in pair}
    alike = _find(
        start,
        lambda other: other != row.cells and any(cell.lower() in words for cell in other),
        row.delimiter,
    )
    return None if alike else row


def read_with_header(file: Path, start: str, header: Row) -> PairList:
    headings = [squashed(cell) for cell in header.cells]
    labels, folds = (
        [at for at, heading in enumerate(headings) if kind.fullmatch(heading)]
        for kind in (_LABEL, _FOLD)
    )
    images = [at for at, heading in enumerate(headings) if heading and at not in labels + folds]
    if len(images) > 2:
        images = [at for at in images if _ONE_OF_TWO.fullmatch(headings[at])]
    if all(_ONE_OF_TWO.fullmatch(headings[at]) for at in images):
        images.sort(key=lambda at: (bool(_SECOND.search(headings[at])), headings[at]))
    if not folds and (given := [cell for cell in header.cells if _SPLIT.fullmatch(squashed(cell))]):
        raise SweepError(
            f"The column '{given[0]}' of {file} would be ignored. Rename it 'fold' to hold out "
            'each value in turn, or divide the list and give pairs = { dev = "...", eval = "..." }.'
        )
    labels = [at for at in labels if headings[at] == "label"] or labels
    if len(images) != 2 or len(labels) > 1 or len(folds) > 1:
        raise SweepError(
            f"Cannot tell which of the columns of {file} ({some(header.cells, 10)}) hold the "
            "pairs. Name one each path1, path2 and label, and at most one fold."
        )
    return _pair_list(file, *_read(file, start, header, images + labels + folds, is_header=True))


def read_without_header(file: Path, start: str) -> PairList:
    lines = start.split("\n")
    if not (first := _find(start, _is_pair)):
        raise _unreadable(file, start.strip().partition("\n")[0])
    above = "\n".join(line for line in lines[: first.line - 1] if not line.startswith("#"))
    if unknown := _find(above, lambda cells: sum(map(bool, cells)) > 1, first.delimiter):
        raise _unreadable(file, unknown.delimiter.join(unknown.cells))
    places = [at for at, cell in enumerate(first.cells) if cell]
    left, middle, right = _read(file, start, first, places, is_header=False)
    # Images that are named by numbers can look like labels, but there are more than two of them.
    odd_left, odd_right = (sum(not is_label(value) for value in c.values) for c in (left, right))
    if odd_left == odd_right == 0:
        raise SweepError(
            f"In {file}, the first or the last column could be the label. Add a header such as "
            "'path1 path2 label'."
        )
    if odd_left < odd_right:
        return _pair_list(file, middle, right, left)
    return _pair_list(file, left, middle, right)


def _unreadable(file: Path, line: str) -> SweepError:
    return SweepError(f"Cannot read the line {line[:200]!r} of {file}. {LAYOUTS}")


def _is_header(cells: list[str]) -> bool:
    named = [cell for cell in cells if cell]
    has_label = any(_LABEL.fullmatch(squashed(cell)) for cell in named)
    if len(named) < 3 or not has_label or any(re.search(r"[/\\]|\.\w|^[\d+-]+$", c) for c in named):
        return False
    # 'same', 'target' and 'genuine' are labels too, as in the line 'anna ben same'.
    is_plain = any(_LABEL.fullmatch(squashed(cell)) and not is_label(cell) for cell in named)
    return is_plain or any(_ONE_OF_TWO.fullmatch(squashed(cell)) for cell in named)


def _is_pair(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return len(filled) == 3 and (is_label(filled[0]) or is_label(filled[2]))


def _find(text: str, fit: Fit, delimiters: str = DELIMITERS + " ") -> Row | None:
    """The row that fits and is no comment. A space stands for any run of blanks, and comes last."""

    def fits(cells: list[str]) -> int:
        return bool(cells) and not _is_comment(cells[0]) and fit(cells)

    row = find_row(text, fits, delimiters.strip(" "))
    if row or " " not in delimiters:
        return row
    return find_row(re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text)), fits, " ")


def _is_comment(text: str) -> bool:
    return text == "#" or text.startswith("# ")


def _read(file: Path, start: str, row: Row, places: list[int], is_header: bool) -> list[_Column]:
    """Some columns, from that row on. Only distinct cells become Python objects."""
    skip = row.line - 1 + is_header
    if row.delimiter == " " and '"' not in start:
        encoded = _split_at_spaces(file, skip, len(row.cells), places)
    else:
        encoded = _split_at_delimiter(file, skip, row, places)
    columns = [_joined(chunks) for chunks in encoded]
    # Empty rows, comments, and the headers of files that were joined end to end.
    headings = [row.cells[at] if is_header else "" for at in places]
    filler = np.all([c.among("", h) for c, h in zip(columns, headings, strict=True)], axis=0)
    filler |= columns[0].among(*filter(_is_comment, columns[0].values))
    if filler.all():
        raise SweepError(f"{file} lists no pairs. {LAYOUTS}")
    if filler.any():
        columns = [column.keeping(~filler) for column in columns]
    for column in columns:
        if "" in column.values:
            at = int(np.argmax(column.among("")))
            cells = [other.values[other.codes[at]] for other in columns]
            raise SweepError(f"Pair {at + 1:,} of {file} has an empty cell: {cells}. Fill it in.")
    return columns


def _split_at_delimiter(
    file: Path, skip: int, row: Row, places: list[int]
) -> list[pa.ChunkedArray]:
    options = cell_options(row.delimiter)
    return _parsed(file, skip, options, len(row.cells), places, use_threads=False)


def _parsed(
    file: Path,
    skip: int,
    options: arrow_csv.ParseOptions,
    width: int,
    places: Sequence[int],
    use_threads: bool,
) -> list[pa.ChunkedArray]:
    names = [str(at) for at in range(width)]
    return arrow_csv.read_csv(
        file,
        arrow_csv.ReadOptions(
            use_threads=use_threads, block_size=_BLOCK_BYTES, skip_rows=skip, column_names=names
        ),
        options,
        arrow_csv.ConvertOptions(
            include_columns=[names[at] for at in places], column_types=dict.fromkeys(names, _CODED)
        ),
    ).columns


def _split_at_spaces(file: Path, skip: int, width: int, places: list[int]) -> list[pa.ChunkedArray]:
    """Most lists have single spaces and nothing else, and those are read several times faster."""
    with suppress(pa.ArrowInvalid):
        options = arrow_csv.ParseOptions(delimiter=" ", quote_char=False)
        columns = _parsed(file, skip, options, width, range(width), use_threads=True)
        columns = [column.unify_dictionaries() for column in columns]
        words = pa.chunked_array(
            [c.dictionary for one in columns for c in one.chunks[:1]], pa.string()
        )
        if not pc.any(pc.match_substring_regex(words, r"^$|^#|[\x00-\x1f]")).as_py():
            return [columns[at] for at in places]
    batches = list(_split_at_blanks(file, skip, width, places))
    return [pa.chunked_array([own[at] for own in batches], _CODED) for at in range(len(places))]


def _split_at_blanks(
    file: Path, skip: int, width: int, places: list[int]
) -> Iterator[list[pa.Array]]:
    for batch in arrow_csv.open_csv(file, **line_options(skip, _BLOCK_BYTES)):
        lines = pc.ascii_trim(batch["line"], " \t\x1a")
        lines = lines.filter(pc.match_substring_regex(lines, "^[^#]"))
        words = pc.ascii_split_whitespace(lines)
        if len(odd := np.flatnonzero(np.from_dlpack(pc.list_value_length(words)) != width)):
            raise SweepError(
                f"The line {lines[int(odd[0])].as_py()[:200]!r} of {file} does not have {width} "
                "words. Correct it; where names hold spaces, separate the columns with commas."
            )
        yield [pc.list_element(words, at).dictionary_encode() for at in arrow_array(places)]


def _joined(chunks: pa.ChunkedArray) -> _Column:
    whole = chunks.combine_chunks()
    # Arrow keeps the quotes around a cell that begins with a space.
    written = [cell.strip().strip('"').strip() for cell in whole.dictionary.to_pylist()]
    values = sorted(set(written), key=natural_key)
    indices: np.ndarray = np.from_dlpack(whole.indices)
    return _Column(values, _positions(written, values)[indices])


def _positions(values: list[str], among: list[str]) -> NDArray[np.int32]:
    position = {value: at for at, value in enumerate(among)}
    return np.array([position[value] for value in values], np.int32)


def _pair_list(
    file: Path, first: _Column, second: _Column, label: _Column, fold: _Column | None = None
) -> PairList:
    names = list(dict.fromkeys(first.values + second.values))
    pairs = np.column_stack([_positions(c.values, names)[c.codes] for c in (first, second)])
    genuine = genuine_flags(label.values, label.codes, file)
    if fold is None or len(fold.values) == 1:
        return PairList(file, names, pairs, genuine)
    return PairList(file, names, pairs, genuine, fold.values, fold.codes)
