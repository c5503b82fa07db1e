"""Which columns of a score or key file hold names, labels and scores."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

import pyarrow.compute as pc

from sweep.datasets.delimited import column_name, squashed
from sweep.errors import SweepError, some
from sweep.scores.labels import is_label
from sweep.scores.numbers import is_absent, is_number
from sweep.scores.score_formats import FOUR_COLUMNS, HEADINGS, TEMPLATE_HEADINGS
from sweep.scores.tables import Cells, read_cells

PROBE, REFERENCE = "probe_key", "reference_key"
PROBE_SUBJECT, CLAIMED = "probe_subject", "claimed_subject"
LABEL, SCORE = "label", "score"

# Files without a header. Of those with as many columns, the first that fits is taken.
SCORE_LAYOUTS = (
    (SCORE,),
    (LABEL, SCORE),
    (SCORE, LABEL),
    (PROBE, SCORE),
    (PROBE, REFERENCE, SCORE),
    FOUR_COLUMNS,
    (PROBE, REFERENCE, SCORE, LABEL),
    (PROBE, REFERENCE, LABEL, SCORE),
    (LABEL, PROBE, REFERENCE, SCORE),
    (CLAIMED, REFERENCE, PROBE_SUBJECT, PROBE, SCORE),
)
KEY_LAYOUTS = (
    (LABEL,),
    (PROBE, LABEL),
    (PROBE, REFERENCE),  # the genuine trials alone
    (PROBE, REFERENCE, LABEL),
    (LABEL, PROBE, REFERENCE),
)

_LISTED_HEADINGS = {*chain(*HEADINGS.values()), *TEMPLATE_HEADINGS, "scores", "distance"}
_LABEL_HEADING = re.compile(
    "labels?|decision|class|actuals?|(ground)?truth|gt|y(true)?|targettype"
    "|(is)?(same(person|subject)?|match|mated|genuine|target)"
)
_THING = "(image|img|file|path|face|photo|template|model|segment|utt|subject|person|id)"
_SIDE = "(left|right|first|second|probe|reference|gallery|query|enroll?|test)"
_NAME_HEADING = re.compile(
    f"{_SIDE}?{_THING}(path|file|name|id)?([12abxy]|{_SIDE})?|{_SIDE}(key)?|key|(trial|pair)(id)?"
)
_COUNTER_HEADING = re.compile(r"|unnamed\d+|index(level\d)?|no|row|fold|split|repeat|.*id")


@dataclass(frozen=True)
class Layout:
    """Positions of columns."""

    names: dict[str, int]  # by role: the probe, the reference and their subjects
    label: int | None
    scores: dict[str, int]  # by heading; "score" without a header
    ignored: list[str] = field(default_factory=list)  # the headings of further columns


def read_score_file(
    path: Path, label: str | None, only_start: bool = False
) -> tuple[Cells, Layout]:
    """`label` is the heading of the labels, if the user gave it."""
    cells = _read(path, label, has_scores=True, only_start=only_start)
    if cells.headings is None:
        return cells, _by_content(path, cells, SCORE_LAYOUTS)
    layout = _by_headings(path, cells, label)
    if not layout.scores:
        raise SweepError(
            f"{path} has no column of scores among {some(cells.headings, 10)}. Name it score."
        )
    return cells, layout


def read_key_file(path: Path, label: str | None) -> tuple[Cells, Layout]:
    cells = _read(path, label, has_scores=False)
    if cells.headings is None:
        return cells, _by_content(path, cells, KEY_LAYOUTS)
    layout = _by_headings(path, cells, label)
    if layout.label is None and CLAIMED not in layout.names and len(cells.columns) != 2:
        raise SweepError(
            f"The key {path} has no labels among {some(cells.headings, 10)}. Name their column "
            "label, or give its name with --label."
        )
    return cells, Layout(layout.names, layout.label, {})


def _read(path: Path, label: str | None, has_scores: bool, only_start: bool = False) -> Cells:
    cells = read_cells(path, partial(_header_fit, label=label, has_scores=has_scores), only_start)
    if cells.headings and _is_a_trial(cells.headings, cells):
        cells = read_cells(path, lambda _: 0, only_start)
    if not cells.columns or not len(cells.columns[0]):
        raise SweepError(f"{path} has no trials. Give it a row for each.")
    if cells.headings is None:  # a delimiter may end each line
        cells = cells._replace(
            columns=[c for c in cells.columns if pc.max(pc.utf8_length(c)).as_py()]
        )
        first = cells.first_row()
        if has_scores and first[1:] and not any(is_number(c) or is_absent(c) for c in first):
            return Cells(first, [column[1:] for column in cells.columns])  # unknown headings
    return cells


def _header_fit(row: list[str], label: str | None, has_scores: bool) -> int:
    """How many known headings a row has, or 0 if it could be a trial, as `a b target` is."""
    listed = sum(column_name(cell) in _LISTED_HEADINGS for cell in row)
    known = sum(cell == label or _is_known(cell) for cell in row)
    if row[0] == "#" or all(map(is_label, row)):
        return 0
    if any(map(is_number, row)):
        return known if listed > 2 or label in row else 0
    if known == 1 and (any(map(is_absent, row[1:])) or not (has_scores or row[1:])):
        return 0
    return 0 if known == 1 and not has_scores and any(map(is_label, row)) else known


def _is_known(heading: str) -> bool:
    if re.search(r"[./,;\t|]", heading):  # a path, or a row that was split at the wrong mark
        return False
    short = squashed(heading)
    fits = _LABEL_HEADING.fullmatch(short) or _NAME_HEADING.fullmatch(short)
    return bool(fits) or column_name(heading) in _LISTED_HEADINGS


def _is_a_trial(headings: list[str], cells: Cells) -> bool:
    """Whether a supposed header, such as `img1 img2`, is a trial: its names recur further down."""
    names = {cell for at in range(len(cells.columns)) for cell in cells.sample(at)}
    return any(cell in names for cell in headings if re.fullmatch(f"{_THING}[12abxy]", cell))


def _mostly(test: Callable[[str], bool], sample: list[str]) -> bool:
    present = [cell for cell in sample if not is_absent(cell)]
    return 2 * sum(map(test, present)) > len(present)


def _has_fractions(sample: list[str]) -> bool:
    return _mostly(is_number, sample) and any(re.search(r"[.,]\d*[1-9]", cell) for cell in sample)


def _holds_labels(cells: Cells, column: int) -> bool:
    """Whether a column is labels, and not numbered people. Stray values are refused later."""
    if not _mostly(is_label, sample := cells.sample(column)):
        return False
    if not _mostly(is_number, sample):
        return True
    return not _has_fractions(sample) and len(pc.unique(cells.columns[column])) <= 4


def _by_content(path: Path, cells: Cells, layouts: Sequence[tuple[str, ...]]) -> Layout:
    def fits(roles: tuple[str, ...]) -> bool:
        if LABEL in roles and not _holds_labels(cells, roles.index(LABEL)):
            return False
        return SCORE not in roles or _mostly(is_number, cells.sample(roles.index(SCORE)))

    as_wide = [roles for roles in layouts if len(roles) == len(cells.columns)]
    fitting = list(filter(fits, as_wide))
    if FOUR_COLUMNS in fitting and fitting[1:]:
        has_genuine = pc.any(pc.equal(*cells.columns[:2])).as_py()
        if not has_genuine or (_holds_labels(cells, 3) and _has_fractions(cells.sample(2))):
            fitting.remove(FOUR_COLUMNS)
    if not fitting:
        line = " ".join(cells.first_row())
        known = (
            " ".join(roles).replace(PROBE, "first").replace(REFERENCE, "second")
            for roles in as_wide or layouts
        )
        raise SweepError(
            f"Cannot tell the columns of {path}, which begins {line[:200]!r}. Add a header, such "
            f"as 'first,second,label,score', or use the layout {' or '.join(map(repr, known))}."
        )
    places = {role: at for at, role in enumerate(fitting[0])}
    label, score = places.pop(LABEL, None), places.pop(SCORE, None)
    return Layout(places, label, {} if score is None else {SCORE: score})


def _by_headings(path: Path, cells: Cells, label_heading: str | None) -> Layout:
    """Labels come from the column that the user names, or the subjects, or a usual column."""
    headings = cells.headings or []
    listed = {role: _place(path, headings, known) for role, known in HEADINGS.items()}
    listed[REFERENCE], score = _place(path, headings, TEMPLATE_HEADINGS), listed.pop(SCORE)
    roles = {role: at for role, at in listed.items() if at is not None}
    label = _place(path, headings, [column_name(label_heading)]) if label_heading else None
    by_subjects = {PROBE_SUBJECT, CLAIMED} <= roles.keys() and label is None
    if by_subjects and score is not None:
        return Layout(roles, None, {SCORE: score})

    samples = [cells.sample(at) for at in range(len(headings))]
    if not by_subjects and not label_heading:
        label = _label_column(path, headings, samples)
    rest = [at for at in range(len(headings)) if at != label]
    if not by_subjects:
        keys = _key_columns(roles, list(map(squashed, headings)), samples, rest)
        roles = dict(zip((PROBE, REFERENCE), keys, strict=False))
    rest = [at for at in rest if at not in roles.values()]
    if score is None:
        systems = [at for at in rest if _holds_scores(headings[at], samples[at])]
    else:
        alike = (at for at in rest if SCORE in squashed(headings[at]))
        systems = [at for at in alike if at == score or _holds_scores(headings[at], samples[at])]
    scores = {headings[at]: at for at in systems}
    if twice := [headings[at] for at in systems if at not in scores.values()]:
        raise _named_twice(path, twice[0])
    ignored = [headings[at] for at in rest if at not in systems and headings[at]]
    return Layout(roles, label, scores, ignored)


def _place(path: Path, headings: list[str], known: Sequence[str]) -> int | None:
    """The column with the first of the known names that any has."""
    names = list(map(column_name, headings))
    if (name := next(filter(names.__contains__, known), None)) is None:
        return None
    if names.count(name) > 1:
        raise _named_twice(path, name)
    return names.index(name)


def _named_twice(path: Path, name: str) -> SweepError:
    return SweepError(f"{path} has two columns named {name}. Rename one.")


def _holds_scores(heading: str, sample: list[str]) -> bool:
    """Whole numbers are scores too, unless the heading says that they count or name."""
    short = squashed(heading)
    is_other = _COUNTER_HEADING.fullmatch(short) or _NAME_HEADING.fullmatch(short)
    return _has_fractions(sample) or (_mostly(is_number, sample) and not is_other)


def _label_column(path: Path, headings: list[str], samples: list[list[str]]) -> int | None:
    """By its heading only: a column of yes and no could as well be a system's decisions."""
    named = [
        at for at, heading in enumerate(headings) if _LABEL_HEADING.fullmatch(squashed(heading))
    ]
    named = [at for at in named if not _has_fractions(samples[at])]
    named = [at for at in named if squashed(headings[at]) == LABEL] or named
    if named[1:]:
        raise SweepError(
            f"The labels of {path} could be in {some(headings[at] for at in named)}. Name their "
            "column with --label."
        )
    return named[0] if named else None


def _key_columns(
    roles: dict[str, int], headings: list[str], samples: list[list[str]], among: list[int]
) -> list[int]:
    """The one or two columns that name a trial, where no subjects do.

    Two come in the order of their headings (first, second; enrol, test), wherever they stand.
    """
    if PROBE in roles and (other := roles.get(REFERENCE, roles.get(CLAIMED))) is not None:
        return [roles[PROBE], other]
    among = [at for at in among if any(samples[at]) and not _has_fractions(samples[at])]
    named = [at for at in among if _NAME_HEADING.fullmatch(headings[at])]
    texts = [at for at in among if not _mostly(lambda c: is_number(c) or is_label(c), samples[at])]
    for keys in (named, [at for at in named if at in texts], texts):
        rows = list(zip(*(samples[at] for at in keys), strict=True))
        are_telling = 2 * len(set(rows)) > len(rows)  # unlike a column of genders
        if 0 < len(keys) < 3 and (are_telling or (keys is named and len(keys) == 2)):
            return sorted(keys, key=headings.__getitem__)
    return []
