# type: ignore
"""The protocol: which images train, which enrol and which probe, in each repeat."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from sweep.console import notice
from sweep.datasets.arrow import arrow_array
from sweep.datasets.dataset import Dataset
from sweep.datasets.order import natural_key
from sweep.datasets.problems import counted
from sweep.datasets.sql import holds
from sweep.errors import SweepError, some
from sweep.protocol.draws import Draw, draw_holdout, draw_subjects, random_keys
from sweep.protocol.settings import Protocol

__all__ = ["Protocol", "Split", "draw_holdout", "make_splits", "roles_table"]

GALLERY_PREFIX = "gallery_"


@dataclass(frozen=True)
class Split:
    """The roles in one repeat. `train`, `gallery` and the probe sets are rows of the table."""

    repeat: int
    train: np.ndarray
    gallery: np.ndarray  # by subject, then in natural order
    train_labels: np.ndarray  # a code from 0 for the subject of each training image
    gallery_labels: np.ndarray  # positions in `subjects`
    subjects: tuple[str, ...]  # the enrolled, in natural order
    probes: dict[str, np.ndarray]
    held_out: frozenset[str]  # subjects whose probes are part `eval`

    def part(self, subject: str) -> str:
        """The part that a subject's probes belong to."""
        return "eval" if subject in self.held_out else "dev" if self.held_out else "all"


@dataclass(frozen=True)
class _Images:
    """Who is in each image, and which images have equal pixels, as integer codes."""

    table: pa.Table
    names: list[str]  # all subjects, in natural order
    subject: np.ndarray
    picture: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        subjects = dataset.table["subject"].to_pylist()
        names = sorted(set(subjects), key=natural_key)
        code = {name: index for index, name in enumerate(names)}
        picture = np.unique(np.asarray(dataset.digests), return_inverse=True)[1]
        return cls(dataset.table, names, np.array([code[name] for name in subjects]), picture)

    def paths(self, rows: Iterable[int]) -> list[str]:
        return [self.table["path"][int(row)].as_py() for row in rows]

    def names_in(self, chosen: np.ndarray) -> list[str]:
        """The subjects of some images, given as rows or as a mask."""
        return [self.names[code] for code in np.unique(self.subject[chosen])]

    def of_subjects(self, names: frozenset[str]) -> np.ndarray:
        return np.array([name in names for name in self.names])[self.subject]


def make_splits(dataset: Dataset, protocol: Protocol) -> list[Split]:
    """Give the images their roles in every repeat, and tell the user what is left out."""
    images = _Images.of(dataset)
    usable = np.ones(len(images.subject), bool)
    if not protocol.keep_duplicates:
        usable = ~_filed_under_two_subjects(images)
    training = _training(images, protocol, usable)
    if isinstance(protocol.train, float):
        usable &= ~training
    eligible = _eligible(images, protocol, usable)
    galleries = _galleries(images, protocol, eligible)
    subjects = tuple(images.names_in(eligible))
    candidates = _probe_candidates(images, protocol, usable & ~training, subjects)
    impostors = sorted(set(images.names_in(candidates)) - set(subjects))
    held_out = draw_holdout(subjects, impostors, protocol.holdout, protocol.seed)

    probe_sets = _ProbeSets(images, protocol, candidates)
    separate_training = np.flatnonzero(training)
    splits = []
    for repeat, gallery in enumerate(galleries):
        train = gallery if protocol.train is None else separate_training
        splits.append(
            Split(
                repeat=repeat,
                train=train,
                gallery=gallery,
                train_labels=np.unique(images.subject[train], return_inverse=True)[1],
                gallery_labels=np.unique(images.subject[gallery], return_inverse=True)[1],
                subjects=subjects,
                probes=probe_sets.choose(train, gallery),
                held_out=held_out,
            )
        )
    probe_sets.tell_what_was_left_out()
    if (training & eligible).any():
        notice(f"{counted((training & eligible).sum(), 'training image')} may also be enrolled.")
    _check_probe_sets(images, protocol, splits)
    return splits


def _filed_under_two_subjects(images: _Images) -> np.ndarray:
    filings = np.unique(images.picture * len(images.names) + images.subject)
    disputed = (np.bincount(filings // len(images.names)) > 1)[images.picture]
    if disputed.any():
        copies: dict[int, list[int]] = {}
        for row in np.flatnonzero(disputed).tolist():
            copies.setdefault(images.picture[row], []).append(row)
        groups = (" = ".join(images.paths(rows[:3])) for rows in copies.values())
        notice(
            f"Left out {counted(disputed.sum(), 'image')} whose pixels are filed under more than "
            f"one subject: {some(groups, 10)}. protocol.keep_duplicates = true keeps them."
        )
    return disputed


def _training(images: _Images, protocol: Protocol, usable: np.ndarray) -> np.ndarray:
    """Which images form a training set of its own: none, where the gallery trains."""
    if protocol.train is None:
        return np.zeros_like(usable)
    if isinstance(protocol.train, str):
        chosen = usable & holds(images.table, protocol.train, "protocol.train")
    else:
        drawn = draw_subjects(images.names, protocol.train, protocol.seed, Draw.TRAINING)
        chosen = usable & images.of_subjects(drawn)
    if not chosen.any():
        raise SweepError(
            f"protocol.train ({protocol.train}) gives no training image among {len(usable):,} "
            f"images of {len(images.names):,} subjects. Widen it, or remove it to train on the "
            "gallery."
        )
    return chosen


def _eligible(images: _Images, protocol: Protocol, usable: np.ndarray) -> np.ndarray:
    """Which images can be enrolled, among the subjects who have enough of them."""
    eligible = usable
    if protocol.gallery is not None:
        eligible = usable & holds(images.table, protocol.gallery, "protocol.gallery")
    needed = 2 if protocol.folds else 1 if protocol.enrol == "all" else protocol.enrol
    counts = np.bincount(images.subject[eligible], minlength=len(images.names))
    enough = counts >= needed
    if enough.sum() < 2:
        where = f" that meet protocol.gallery ({protocol.gallery})" if protocol.gallery else ""
        raise SweepError(
            f"A sweep needs 2 enrolled subjects, but {enough.sum()} of {len(images.names):,} have "
            f"{needed} or more images{where}; the most is {counts.max()}. Check protocol.enrol, "
            "gallery and train, and that the subjects were read rightly."
        )
    return eligible & enough[images.subject]


def _galleries(images: _Images, protocol: Protocol, eligible: np.ndarray) -> list[np.ndarray]:
    rows = np.flatnonzero(eligible)
    rows = rows[np.argsort(images.subject[rows], kind="stable")]
    subject = images.subject[rows]
    natural_place = np.arange(len(rows)) - np.searchsorted(subject, subject)

    def place(repeat: int) -> np.ndarray:
        """Where each image stands in its subject's queue."""
        if protocol.order == "first":
            return natural_place
        queue = np.lexsort((random_keys(len(rows), protocol.seed, Draw.GALLERY, repeat), subject))
        return natural_place[np.argsort(queue)]

    if protocol.folds:
        if protocol.folds > (most := natural_place.max() + 1):
            raise SweepError(
                f"protocol.folds = {protocol.folds} leaves folds empty, as no subject has more "
                f"than {most} eligible images. Use {most} folds or fewer."
            )
        fold = place(0) % protocol.folds
        return [rows[fold != repeat] for repeat in range(protocol.folds)]

    count = len(rows) if protocol.enrol == "all" else protocol.enrol
    galleries = [rows[place(repeat) < count] for repeat in range(protocol.repeats)]
    if protocol.repeats > 1 and all(np.array_equal(galleries[0], other) for other in galleries):
        raise SweepError(
            f"All {protocol.repeats} repeats would have the same gallery. Set protocol.order = "
            '"random" and enrol fewer images than are eligible, or set protocol.repeats = 1.'
        )
    return galleries


def _probe_candidates(
    images: _Images, protocol: Protocol, free: np.ndarray, subjects: tuple[str, ...]
) -> np.ndarray:
    """Which images probe, unless a repeat enrols them."""
    strangers = free & ~images.of_subjects(frozenset(subjects))
    are_impostors = protocol.unenrolled == "impostors"
    if strangers.any():
        names = images.names_in(strangers)
        fate = (
            "Probing as impostors only"
            if are_impostors
            else 'Left out, unless protocol.unenrolled = "impostors"'
        )
        notice(
            f"Not enrolled, for too few eligible images: {counted(len(names), 'subject')} "
            f"({some(names)}). {fate}: their {counted(strangers.sum(), 'image')}."
        )
    return free if are_impostors else free & ~strangers


class _ProbeSets:
    """Chooses each repeat's probes, and remembers what it left out so as to say it once."""

    def __init__(self, images: _Images, protocol: Protocol, candidates: np.ndarray) -> None:
        self.images, self.protocol, self.candidates = images, protocol, candidates
        self.same_in_every_repeat = {
            name: holds(images.table, condition, f"protocol.probes.{name}")
            for name, condition in protocol.probes.items()
            if GALLERY_PREFIX not in condition.lower()
        }
        self.original_of: dict[int, int] = {}
        self.unmatched: set[int] = set()

    def choose(self, train: np.ndarray, gallery: np.ndarray) -> dict[str, np.ndarray]:
        meets = dict(self.same_in_every_repeat)
        if len(meets) < len(self.protocol.probes):
            table = self._with_gallery_columns(gallery)
            for name, condition in self.protocol.probes.items():
                if name not in meets:
                    meets[name] = holds(table, condition, f"protocol.probes.{name}")
        free = self.candidates.copy()
        free[gallery] = False
        wanted = np.any(list(meets.values()), axis=0)
        self.unmatched.add(int((free & ~wanted).sum()))
        if not self.protocol.keep_duplicates:
            seen = np.concatenate([train, gallery])
            original = np.full(len(free), -1)
            original[self.images.picture[seen]] = seen
            original = original[self.images.picture]
            leaks = np.flatnonzero(free & wanted & (original >= 0))
            self.original_of.update(zip(leaks.tolist(), original[leaks].tolist(), strict=True))
            free[leaks] = False
        return {name: np.flatnonzero(free & meets[name]) for name in self.protocol.probes}

    def _with_gallery_columns(self, gallery: np.ndarray) -> pa.Table:
        """The table, with each subject's first enrolled image beside it; NULL for impostors."""
        table = self.images.table
        codes, first = np.unique(self.images.subject[gallery], return_index=True)
        reference = np.full(len(self.images.names), -1)
        reference[codes] = gallery[first]
        rows = reference[self.images.subject].tolist()
        enrolled = table.take(arrow_array([None if row < 0 else row for row in rows]))
        for name in enrolled.column_names:
            if GALLERY_PREFIX + name not in table.column_names:
                table = table.append_column(GALLERY_PREFIX + name, enrolled[name])
        return table

    def tell_what_was_left_out(self) -> None:
        if self.original_of:
            pairs = (" = ".join(self.images.paths(pair)) for pair in self.original_of.items())
            notice(
                f"Left out {counted(len(self.original_of), 'probe')} with the pixels of a training "
                f"or gallery image: {some(pairs, 10)}. protocol.keep_duplicates = true keeps them."
            )
        fewest, most = min(self.unmatched), max(self.unmatched)
        if most:
            span = "" if fewest == most else f"{fewest:,} to "
            notice(f"Left out {span}{counted(most, 'image')} that no probe set takes.")


def _check_probe_sets(images: _Images, protocol: Protocol, splits: list[Split]) -> None:
    enrolled = images.of_subjects(frozenset(splits[0].subjects))
    is_eval = images.of_subjects(splits[0].held_out)
    for split in splits:
        when = f" in repeat {split.repeat}" if len(splits) > 1 else ""
        for name, rows in split.probes.items():
            which = f"Probe set '{name}' ({protocol.probes[name]})"
            if not len(rows):
                raise SweepError(
                    f"{which} is empty{when}. Training and gallery images and their copies never "
                    "probe, so widen the condition or enrol fewer images."
                )
            if not enrolled[rows].any():
                raise SweepError(
                    f"{which} has no genuine score{when}, as none of its subjects is enrolled. "
                    "Widen the condition."
                )
            if protocol.holdout and len(parts := set(is_eval[rows[enrolled[rows]]])) == 1:
                raise SweepError(
                    f"{which} has no genuine score in part '{'dev' if parts.pop() else 'eval'}'"
                    f"{when}, as all of its enrolled subjects fell in the other part. Widen the "
                    "condition, change protocol.seed or set protocol.holdout = 0."
                )


def roles_table(dataset: Dataset, splits: list[Split]) -> pa.Table:
    """A row for each role that an image has in each repeat; only probes have a set and a part."""
    images = dataset.table.select(["path", "subject"])
    parts = arrow_array([splits[0].part(subject) for subject in images["subject"].to_pylist()])
    pieces = []
    for split in splits:
        roles: list[tuple[str, str | None, np.ndarray]] = [
            ("train", None, split.train),
            ("gallery", None, split.gallery),
            *(("probe", name, rows) for name, rows in split.probes.items()),
        ]
        used = np.concatenate([rows for *_, rows in roles])
        roles.append(("unused", None, np.setdiff1d(np.arange(len(images)), used)))
        for role, probe_set, rows in roles:
            if count := len(rows):
                chosen = arrow_array(rows.tolist())
                piece = {
                    "repeat": _repeated(split.repeat, count),
                    "path": images["path"].take(chosen),
                    "subject": images["subject"].take(chosen),
                    "role": _repeated(role, count),
                    "probe_set": _repeated(probe_set, count),
                    "part": parts.take(chosen) if probe_set else _repeated(None, count),
                }
                pieces.append(pa.table(piece))
    return pa.concat_tables(pieces).combine_chunks()


def _repeated(value: int | str | None, count: int) -> pa.Array:
    return pa.repeat(arrow_array([value])[0], count)
