"""The experiment file that `sweep init` writes to fit some data."""

import os
import re
from collections import Counter
from pathlib import Path
from statistics import median

import pyarrow as pa
import tomli_w
from pydantic import ValidationError

from sweep.console import notice
from sweep.datasets.decoding import survey
from sweep.datasets.entry import Entry
from sweep.datasets.files import walk
from sweep.datasets.images import EXTENSION
from sweep.datasets.problems import Problems, counted
from sweep.datasets.readers.eyes import attach_eyes, eye_columns
from sweep.datasets.readers.layouts import YALE_B
from sweep.datasets.readers.sources import list_entries
from sweep.datasets.settings import Data
from sweep.datasets.sql import holds
from sweep.datasets.table import image_table
from sweep.errors import SweepError, some
from sweep.experiment.starter_grid import grid_text
from sweep.protocol.pairs.pair_list import PairList
from sweep.protocol.pairs.reading import find_pair_list, read_pair_list

# Images larger than this are scaled down to a side that subspace methods are usually run at.
_LARGEST_KEPT = 200 * 200
_USUAL_SIDE = 128
# The name counts, as a list of face boxes has the same form as a list of eyes.
_EYE_FILE = re.compile(r"eye|coord|landmark", re.IGNORECASE)
_GROUND_TRUTHS = re.compile(r"(.*/)?ground_?truths?(?=/)", re.IGNORECASE)

_ANGLE = "degrees(acos(cos(radians(azimuth)) * cos(radians(elevation))))"
_FRONTAL_LIGHT = "angle < 12.5"
_LIGHTING_SUBSETS = {
    "subset1": _FRONTAL_LIGHT,
    "subset2": "angle >= 12.5 and angle < 25.5",
    "subset3": "angle >= 25.5 and angle < 51",
    "subset4": "angle >= 51 and angle < 77.5",
    "subset5": "angle >= 77.5",
}


def starter_text(data_path: Path, file: Path, pattern: str | None = None) -> str:
    """A commented experiment file for the data, with paths relative to where `file` will be."""
    try:
        data = Data(path=data_path, pattern=pattern)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise SweepError(f"Cannot use the pattern '{pattern}': {reason}") from None
    data_path = data.path or data_path  # now absolute
    problems = Problems()
    entries = list_entries(data, problems)
    eye_source, marked = _find_eyes(data_path, entries)
    skipped = len(entries) - len(marked) if marked else 0
    entries = marked or entries
    paths = [entry.path for entry in entries]
    pair_lists = _find_pair_lists(data_path, paths)
    named = sorted({row for one in pair_lists for row in one.locate(paths).tolist()})
    sizes = survey([entries[row] for row in named] or entries, problems)
    lit = all(YALE_B.cells(entry.path) and "azimuth" in entry.cells for entry in entries)
    lit = lit and "elevation" in entries[0].cells and "angle" not in entries[0].cells
    data = data.model_copy(update={"columns": {"angle": _ANGLE} if lit else {}})
    table = image_table(entries, data, problems)
    problems.refuse_if_any()

    counts = Counter(entry.cells["subject"] for entry in entries)
    found = f"{counted(len(entries), 'image')} of {counted(len(counts), 'subject')}"
    notice(f"Found {found}: {some(counts)}")
    folder = file.resolve().parent
    lines = [f"# {found}. Check this file with 'sweep plan', then start it with 'sweep run'."]
    lines += ["", "[data]", _setting("path", _relative(data_path, folder))]
    if pattern:
        lines.append(_setting("pattern", pattern))
    if eye_source:
        lines.append(_setting("eyes", _relative(eye_source, folder)))
    if skipped:
        lines.append(f'without_eyes = "skip"  # leaves out {counted(skipped, "image")}')
        notice(f"The file leaves out {counted(skipped, 'image')} without eye positions")
    lines += ["", "[data.columns]  # further columns, in SQL"]
    if lit:
        lines.append(_setting("angle", _ANGLE) + "  # of the light")
    else:
        lines.append("# folder = \"split_part(path, '/', 1)\"")
    shape, preprocessing = _preprocessing(bool(marked), sizes)
    lines += ["", "[preprocess]", *preprocessing]
    columns = ", ".join(table.column_names)
    lines += ["", f"# Conditions are SQL over the columns {columns}.", "[protocol]"]
    if pair_lists:
        # Dev's images train, and a drawn holdout may leave dev well under half of them.
        protocol, training_images = _pair_protocol(pair_lists, folder), len(named) // 4
    else:
        protocol, training_images = _gallery_protocol(table, counts, lit)
    return "\n".join([*lines, *protocol, grid_text(shape, training_images, not pair_lists), ""])


def _setting(key: str, text: str) -> str:
    if "\\" in text and "'" not in text and text.isprintable():
        return f"{key} = '{text}'"  # a literal string keeps a pattern readable
    return tomli_w.dumps({key: text}).strip()


def _relative(path: Path, folder: Path) -> str:
    """A relative path where the two lie close together, so that they can move together."""
    if path.is_relative_to(folder.parent):
        path = Path(os.path.relpath(path, folder))
    return path.as_posix()


def _find_eyes(data_path: Path, entries: list[Entry]) -> tuple[Path | None, list[Entry]]:
    """The file or folder that gives the most eyes (None for the manifest), and their images."""
    candidates: list[Path | None] = []
    if eye_columns(entries[0].cells):
        candidates.append(None)
    elif isinstance(entries[0].image, Path):
        folder = data_path if data_path.is_dir() else data_path.parent
        files = walk(folder)[0] if data_path.is_dir() else {f.name: f for f in folder.iterdir()}
        truths = {folder / match[0] for path in files if (match := _GROUND_TRUTHS.match(path))}
        lists = [
            file
            for file in files.values()
            if _EYE_FILE.search(file.name) and file.is_file() and not EXTENSION.search(file.name)
        ]
        if truths:  # colour FERET has such a folder on each of its two discs
            candidates.append(Path(os.path.commonpath(list(truths))))
        candidates += sorted(lists)[:10]
    best: tuple[Path | None, list[Entry]] = None, []
    for source in candidates:
        trial = [Entry(entry.path, entry.image, entry.cells) for entry in entries]
        try:
            attach_eyes(trial, source, Problems())
        except SweepError as error:
            notice(f"Not taking eyes from {source}: {error}")
        marked = [entry for entry in trial if entry.eyes]
        # A fifth is enough: FERET has eyes for a quarter of its images.
        if len(marked) > max(len(best[1]), len(entries) / 5):
            best = source, marked
    if best[1]:
        notice(f"Found eye positions in {best[0] or data_path}, so the faces will be aligned")
    return best


def _preprocessing(aligned: bool, sizes: list[tuple[int, ...]]) -> tuple[list[int], list[str]]:
    """The height and width that the faces will have, and the lines that say so."""
    if aligned:
        return [150, 130], ['align = "feret"  # 150 high, 130 wide', "mask = true  # an ellipse"]
    height, width = (median(size[axis] for size in sizes) for axis in (0, 1))
    large, mixed = height * width > _LARGEST_KEPT, len(set(sizes)) > 1
    scale = _USUAL_SIDE / max(height, width) if large else 1
    shape = [max(1, round(side * scale)) for side in (height, width)]
    line = f"size = {shape}  # height, width"
    if not large and not mixed:
        return shape, [f"# {line}"]
    reason = f"come in {len(set(sizes)):,} sizes" if mixed else f"are {height:g} x {width:g}"
    notice(f"The images {reason}, so the file sets size = {shape}")
    return shape, [f"{line}; the images {reason}"]


def _find_pair_lists(data_path: Path, paths: list[str]) -> list[PairList]:
    """None, one, or LFW's two lists for development: dev's, then eval's."""
    file = find_pair_list(data_path if data_path.is_dir() else data_path.parent, paths)
    if file is None:
        return []
    train = file.with_name("pairsDevTrain.txt")
    files = [train, file] if file.name == "pairsDevTest.txt" and train.is_file() else [file]
    notice(f"Found pairs in {' and '.join(map(str, files))}, so the sweep will follow them")
    return [read_pair_list(each) for each in files]


def _pair_protocol(lists: list[PairList], folder: Path) -> list[str]:
    files = [_relative(one.file, folder) for one in lists]
    lines = ["# Without pairs, subjects are enrolled in a gallery and their other images probe."]
    if len(lists) == 2:
        return [
            *lines,
            *(f"pairs.{_setting(*each)}" for each in zip(("dev", "eval"), files, strict=True)),
        ]
    if folds := len(lists[0].fold_names):
        return [*lines, _setting("pairs", files[0]) + f"  # {folds} folds, each held out in turn"]
    holdout = "holdout = 0.5  # share kept to test the winners; or folds = 10"
    return [*lines, _setting("pairs", files[0]), holdout]


def _gallery_protocol(table: pa.Table, counts: Counter[str], lit: bool) -> tuple[list[str], int]:
    """The protocol's lines, and about how many images it enrols."""
    enrolment, enrolled = _enrolment(counts)
    if lit and all(holds(table, each, "subset").any() for each in _LIGHTING_SUBSETS.values()):
        probes = ["", "[protocol.probes]", tomli_w.dumps(_LIGHTING_SUBSETS).strip()]
        return [_setting("gallery", _FRONTAL_LIGHT), *enrolment, *probes], enrolled
    lines = ['# gallery = "subject_images >= 4"  # where to enrol from', *enrolment]
    lines += ["", "# [protocol.probes]  # named probe sets; by default one, of all the rest"]
    return [*lines, "# png = \"path like '%.png'\""], enrolled


def _enrolment(counts: Counter[str]) -> tuple[list[str], int]:
    with_two, with_three = (sum(count >= least for count in counts.values()) for least in (2, 3))
    if len(counts) < 2 or not with_two:
        raise SweepError(
            "A sweep needs two or more subjects, and some with two or more images, but the "
            f"subjects are {some(f'{name} ({count})' for name, count in counts.items())}. "
            "If they were misread, give a pattern with a group named subject."
        )
    enrol = 2 if with_three >= max(2, with_two / 2) else 1
    # With few subjects that can probe, one of the two parts might get none.
    probing = with_three if enrol == 2 else with_two
    holdout = 0.5 if probing >= 10 or probing == len(counts) >= 4 else 0
    lines = [
        f"enrol = {enrol}  # gallery images per subject; the others are probes",
        'order = "first"  # or "random", with repeats = 10',
        f"holdout = {holdout}  # share of subjects whose probes are kept to test the winners",
    ]
    return lines, enrol * sum(count >= enrol for count in counts.values())
