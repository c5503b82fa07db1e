"""The experiment file that `sweep init` writes to fit some data."""

import os
import re
from collections import Counter
from pathlib import Path
from statistics import median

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

_GRID = """
# With no method named, the sweep covers pca, 2dpca, 2dlda and csa with SVMs and fuses the last
# three. Naming any method replaces these four.
# [methods.pca]
# dims = { from = 10, to = 60, step = 10 }
# matchers = ["svm", "euclidean", "cosine"]

# [fusion]
# members = "best"  # fuse each method's best configuration only, which is far quicker"""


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
    sizes = survey(entries, problems)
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
    lines += ["", "[preprocess]", *_preprocessing(bool(marked), sizes)]
    columns = ", ".join(table.column_names)
    lines += ["", f"# Conditions are SQL over the columns {columns}.", "[protocol]"]
    if lit and all(holds(table, each, "subset").any() for each in _LIGHTING_SUBSETS.values()):
        lines += [_setting("gallery", _FRONTAL_LIGHT), *_enrolment(counts)]
        lines += ["", "[protocol.probes]", tomli_w.dumps(_LIGHTING_SUBSETS).strip()]
    else:
        lines += ['# gallery = "subject_images >= 4"  # where to enrol from', *_enrolment(counts)]
        lines += ["", "# [protocol.probes]  # named probe sets; by default one, of all the rest"]
        lines.append("# png = \"path like '%.png'\"")
    return "\n".join([*lines, _GRID, ""])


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


def _preprocessing(aligned: bool, sizes: list[tuple[int, ...]]) -> list[str]:
    levels = ["equalize = false  # true often helps under changing light", "standardize = false"]
    if aligned:
        return ['align = "feret"  # 150 high, 130 wide', "mask = true  # an ellipse", *levels]
    height, width = (median(size[axis] for size in sizes) for axis in (0, 1))
    large, mixed = height * width > _LARGEST_KEPT, len(set(sizes)) > 1
    scale = _USUAL_SIDE / max(height, width) if large else 1
    line = f"size = {[max(1, round(side * scale)) for side in (height, width)]}  # height, width"
    if not large and not mixed:
        return [f"# {line}", *levels]
    reason = f"come in {len(set(sizes)):,} sizes" if mixed else f"are {height:g} x {width:g}"
    notice(f"The images {reason}, so the file sets {line.partition('  #')[0]}")
    return [f"{line}; the images {reason}", *levels]


def _enrolment(counts: Counter[str]) -> list[str]:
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
    return [
        f"enrol = {enrol}  # gallery images per subject; the others are probes",
        'order = "first"  # or "random", with repeats = 10',
        f"holdout = {holdout}  # share of subjects kept out of every choice, to test the winners",
    ]
