"""Which images train, enrol, probe and form the cohort in each repeat of a gallery protocol."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from sweep.arrays import Flags, Indices
from sweep.datasets.problems import counted
from sweep.datasets.sql import holds
from sweep.errors import SweepError, some
from sweep.protocol.draws import Draw, draw_subjects, random_keys
from sweep.protocol.images import Images
from sweep.protocol.probe_sets import ProbeSets
from sweep.protocol.settings import Cohort, Protocol

Tell = Callable[[str], None]


@dataclass(frozen=True)
class Split:
    """One repeat, as rows of the image table."""

    train: Indices
    gallery: Indices  # by subject, then in natural order
    probes: dict[str, Indices]


@dataclass(frozen=True)
class Splits:
    """All repeats of one enrolment size. The flags are for each image."""

    repeats: list[Split]
    cohort: Indices
    enrolled: Flags  # of an enrolled subject
    may_probe: Flags


def draw_splits(
    images: Images, protocol: Protocol, enrol: int | None, cohort: Cohort | None, tell: Tell
) -> Splits:
    """Give the images their roles, and `tell` what is left out.

    An `enrol` of None enrols every eligible image, or with folds all but one fold.
    """
    usable = np.ones(len(images), bool)
    if not protocol.keep_duplicates:
        usable = ~_filed_under_two_subjects(images, tell)
    in_cohort = _cohort(images, cohort, protocol.seed, usable, tell)
    training = _training(images, protocol, usable, in_cohort)
    usable &= ~images.of_same_subjects(in_cohort)
    if isinstance(protocol.train, float):
        usable &= ~training
    eligible = _eligible(images, protocol, enrol, usable)
    galleries = _galleries(images, protocol, enrol, eligible)
    enrolled = images.of_same_subjects(eligible)
    candidates = _probe_candidates(images, protocol, usable & ~training, enrolled, tell)

    probe_sets = ProbeSets(images, protocol, candidates)
    separate_training = np.flatnonzero(training)
    repeats = []
    for gallery in galleries:
        train = gallery if protocol.train is None else separate_training
        repeats.append(Split(train, gallery, probe_sets.choose(train, gallery)))
    if all(map(len, repeats[0].probes.values())):  # an empty set is refused later, as the cause
        _refuse_equal_repeats(protocol, galleries)
    probe_sets.tell_what_was_left_out(tell)
    if (training & eligible).any():
        tell(f"{counted((training & eligible).sum(), 'training image')} may also be enrolled.")
    return Splits(repeats, np.flatnonzero(in_cohort), enrolled, candidates)


def _filed_under_two_subjects(images: Images, tell: Tell) -> Flags:
    filings = np.unique(images.picture * len(images.names) + images.subject)
    disputed = (np.bincount(filings // len(images.names)) > 1)[images.picture]
    if disputed.any():
        copies: dict[int, list[int]] = {}
        for row in np.flatnonzero(disputed).tolist():
            copies.setdefault(images.picture[row], []).append(row)
        groups = (images.same_pixels(rows[:3]) for rows in copies.values())
        tell(
            f"Left out {counted(disputed.sum(), 'image')} whose pixels are filed under more than "
            f"one subject: {some(groups, 10)}. protocol.keep_duplicates = true keeps them."
        )
    return disputed


def _cohort(images: Images, cohort: Cohort | None, seed: int, usable: Flags, tell: Tell) -> Flags:
    if cohort is None:
        return np.zeros_like(usable)
    chosen = usable & _chosen(images, cohort.images, "cohort.images", seed, Draw.COHORT)
    size = counted(chosen.sum(), "image")
    if chosen.sum() < 2:
        raise SweepError(
            f"cohort.images ({cohort.images}) gives {size} among {len(images):,} of "
            f"{len(images.names):,} subjects, but a cohort needs 2 or more. Widen it."
        )
    if cohort.top and max(cohort.top) > chosen.sum():
        tell(f"The cohort has {size}, so all of them count at cohort.top = {max(cohort.top)}.")
    return chosen


def _chosen(
    images: Images, rule: str | float, key: str, seed: int, draw: Draw, barred: Collection[str] = ()
) -> Flags:
    """The images that meet a condition, or all those of a fraction of the subjects."""
    if isinstance(rule, str):
        return holds(images.table, rule, key)
    return images.of_subjects(draw_subjects(images.names, rule, seed, draw, barred))


def _training(images: Images, protocol: Protocol, usable: Flags, cohort: Flags) -> Flags:
    """Which images form a training set of its own: none, where the gallery trains."""
    if protocol.train is None:
        return np.zeros_like(usable)
    barred = set(images.names_in(cohort))
    chosen = usable & _chosen(
        images, protocol.train, "protocol.train", protocol.seed, Draw.TRAINING, barred
    )
    if not chosen.any():
        raise SweepError(
            f"protocol.train ({protocol.train}) gives no training image among {len(usable):,} "
            f"images of {len(images.names):,} subjects. Widen it, or remove it to train on the "
            "gallery."
        )
    return chosen


def _eligible(images: Images, protocol: Protocol, enrol: int | None, usable: Flags) -> Flags:
    """Which images can be enrolled, among the subjects who have enough of them."""
    eligible = usable
    if protocol.gallery is not None:
        eligible = usable & holds(images.table, protocol.gallery, "protocol.gallery")
    needed = 2 if protocol.folds else enrol or 1
    counts = np.bincount(images.subject[eligible], minlength=len(images.names))
    enough = counts >= needed
    if enough.sum() < 2:
        where = f" that meet protocol.gallery ({protocol.gallery})" if protocol.gallery else ""
        raise SweepError(
            f"A sweep needs 2 enrolled subjects, but {enough.sum()} of {len(images.names):,} have "
            f"{needed} or more images{where}; the most is {counts.max()}. Check protocol.enrol, "
            "gallery, train and any cohort, and that the subjects were read rightly."
        )
    return eligible & enough[images.subject]


def _galleries(
    images: Images, protocol: Protocol, enrol: int | None, eligible: Flags
) -> list[Indices]:
    rows = np.flatnonzero(eligible)
    rows = rows[np.argsort(images.subject[rows], kind="stable")]
    subject = images.subject[rows]
    natural_place = np.arange(len(rows)) - np.searchsorted(subject, subject)

    def place(repeat: int) -> Indices:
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

    count = enrol or len(rows)
    return [rows[place(repeat) < count] for repeat in range(protocol.repeats)]


def _refuse_equal_repeats(protocol: Protocol, galleries: list[Indices]) -> None:
    if protocol.repeats > 1 and all(np.array_equal(galleries[0], other) for other in galleries):
        raise SweepError(
            f"All {protocol.repeats} repeats would have the same gallery. Set protocol.order = "
            '"random" and enrol fewer images than are eligible, or set protocol.repeats = 1.'
        )


def _probe_candidates(
    images: Images, protocol: Protocol, free: Flags, enrolled: Flags, tell: Tell
) -> Flags:
    """Which images probe, unless a repeat enrols them."""
    unenrolled = free & ~enrolled
    are_impostors = protocol.unenrolled == "impostors"
    if unenrolled.any():
        names = images.names_in(unenrolled)
        fate = (
            "Probing as impostors only"
            if are_impostors
            else 'Left out, unless protocol.unenrolled = "impostors"'
        )
        tell(
            f"Not enrolled, for too few eligible images: {counted(len(names), 'subject')} "
            f"({some(names)}). {fate}: their {counted(unenrolled.sum(), 'image')}."
        )
    elif are_impostors:
        tell(
            'protocol.unenrolled = "impostors" has no effect, as everybody who could probe is '
            "enrolled. Leave some people out with protocol.gallery."
        )
    return free if are_impostors else free & ~unenrolled
