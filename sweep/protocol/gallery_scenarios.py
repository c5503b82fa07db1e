"""Scenarios in which probes are scored against a gallery."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from sweep.arrays import Flags, Indices
from sweep.console import notice
from sweep.datasets.problems import counted
from sweep.datasets.sql import holds
from sweep.errors import SweepError, some
from sweep.metrics.trials import DisjointTrials, Trials
from sweep.protocol.draws import draw_holdout
from sweep.protocol.images import Images
from sweep.protocol.named_trials import NamedTrials
from sweep.protocol.scenario import Case, Matchup, Roles, Scenario
from sweep.protocol.settings import Cohort, Protocol
from sweep.protocol.splits import Split, Splits, draw_splits


def gallery_scenarios(images: Images, protocol: Protocol, cohort: Cohort | None) -> list[Scenario]:
    """By enrolment size, repeat and probe set. Each size is drawn as if it were the only one."""
    sizes = _enrol_sizes(protocol)
    scenarios: list[Scenario] = []
    notices: dict[str, list[str]] = {}
    try:
        for size in sizes:
            prefix = f"With enrol = {size}: " if len(sizes) > 1 else ""
            try:
                splits = draw_splits(
                    images, protocol, size, cohort, notices.setdefault(prefix, []).append
                )
                scenarios += _Parts(images, protocol, splits).scenarios(size)
            except SweepError as error:
                raise SweepError(f"{prefix}{error}") from None
    finally:  # what was left out may explain a refusal
        _tell_once(notices)
    return scenarios


def _enrol_sizes(protocol: Protocol) -> list[int | None]:
    if protocol.folds or protocol.enrol == "all":
        return [None]
    return [*protocol.enrol] if isinstance(protocol.enrol, list) else [protocol.enrol]


def _tell_once(notices: dict[str, list[str]]) -> None:
    """A notice that holds for every size is given once, and the others with their prefix."""
    times = Counter(text for texts in notices.values() for text in texts)
    lines = (
        text if times[text] == len(notices) else prefix + text
        for prefix, texts in notices.items()
        for text in texts
    )
    for line in dict.fromkeys(lines):
        notice(line)


class _Parts:
    """Divides one enrolment size's images into dev and eval, and makes its scenarios."""

    def __init__(self, images: Images, protocol: Protocol, splits: Splits) -> None:
        self.images, self.protocol, self.splits = images, protocol, splits
        self.in_eval = self._eval_images()
        self.of_eval_people = images.of_same_subjects(self.in_eval)
        self.of_dev_people = ~self.of_eval_people & images.of_same_subjects(
            splits.enrolled | splits.may_probe
        )
        self.subjects = tuple(images.names_in(splits.enrolled))
        self.people = [*self.subjects, *images.names_in(~splits.enrolled)]
        self.person = np.unique(
            images.subject + len(images.names) * ~splits.enrolled, return_inverse=True
        )[1]
        self.held_out = np.zeros(len(self.people), bool)
        self.held_out[self.person[self.in_eval]] = True

    def scenarios(self, enrol: int | None) -> Iterator[Scenario]:
        varies = len(self.splits.repeats) > 1 or len(_enrol_sizes(self.protocol)) > 1
        for repeat, split in enumerate(self.splits.repeats):
            if self.protocol.disjoint:
                self._refuse_shared_people(split)
                roles = [self._roles_of_part(split, part) for part in ("dev", "eval")]
            else:
                roles = [self._roles(split.train, split.gallery, self.splits.cohort, self.subjects)]
            for name, rows in split.probes.items():
                self._check_probe_set(name, rows, repeat)
                probes = [rows]
                if self.protocol.disjoint:
                    probes = [rows[~self.in_eval[rows]], rows[self.in_eval[rows]]]
                    rows = np.concatenate(probes)
                matchups = tuple(map(Matchup, roles, probes))
                yield Scenario(Case(name, enrol), repeat, matchups, self._named(rows), varies)

    def _eval_images(self) -> Flags:
        images, holdout = self.images, self.protocol.holdout
        if isinstance(holdout, str):
            return holds(images.table, holdout, "protocol.holdout")
        enrolled = images.names_in(self.splits.enrolled)
        impostors = images.names_in(self.splits.may_probe & ~self.splits.enrolled)
        return images.of_subjects(draw_holdout(enrolled, impostors, holdout, self.protocol.seed))

    def _roles(
        self, train: Indices, gallery: Indices, cohort: Indices, subjects: tuple[str, ...]
    ) -> Roles:
        labels = self.images.labels
        return Roles(train, labels(train), gallery, labels(gallery), cohort, subjects)

    def _roles_of_part(self, split: Split, part: str) -> Roles:
        """The roles in one of two disjoint parts, which use no image of the other's people."""
        barred = self.of_eval_people if part == "dev" else self.of_dev_people
        whole = split.train, split.gallery, self.splits.cohort
        train, gallery, cohort = (rows[~barred[rows]] for rows in whole)
        subjects = tuple(self.images.names_in(gallery))
        if len(subjects) < 2:
            raise SweepError(
                f"With protocol.disjoint, part '{part}' has "
                f"{counted(len(subjects), 'enrolled subject')}, and needs 2. Change "
                f"protocol.holdout ({self.protocol.holdout})."
            )
        if not len(train) or len(cohort) < min(2, len(self.splits.cohort)):
            key = "cohort.images" if len(train) else "protocol.train"
            raise SweepError(
                f"With protocol.disjoint, {key} leaves part '{part}' too few images, as it cannot "
                "use those of the other part's people. Widen it."
            )
        return self._roles(train, gallery, cohort, subjects)

    def _refuse_shared_people(self, split: Split) -> None:
        used = np.concatenate([split.gallery, *split.probes.values()])
        if len(astray := used[self.of_eval_people[used] & ~self.in_eval[used]]):
            names = self.images.names_in(astray)
            raise SweepError(
                f"protocol.disjoint needs each person in one part, but protocol.holdout "
                f"({self.protocol.holdout}) puts {counted(len(names), 'subject')} in both: "
                f"{some(names)}. Make it true for all of a person's images or for none, or remove "
                "disjoint."
            )

    def _check_probe_set(self, name: str, rows: Indices, repeat: int) -> None:
        when = f" in repeat {repeat}" if len(self.splits.repeats) > 1 else ""
        takes_all = (condition := self.protocol.probes[name]) == "true"
        which = f"Probe set '{name}'" + ("" if takes_all else f" ({condition})")
        if not len(rows):
            widen = "" if takes_all else "widen the condition or "
            raise SweepError(
                f"{which} is empty{when}. Training and gallery images and their copies never "
                f"probe, so {widen}enrol fewer images."
            )
        mated_in_eval = self.in_eval[rows[self.splits.enrolled[rows]]]
        if not len(mated_in_eval):
            raise SweepError(
                f"{which} has no genuine score{when}, as none of its subjects is enrolled. "
                "Widen the condition."
            )
        if self.protocol.holdout and mated_in_eval.all() == mated_in_eval.any():
            change = (
                "protocol.holdout" if isinstance(self.protocol.holdout, str) else "protocol.seed"
            )
            raise SweepError(
                f"{which} has no genuine score in part '{'dev' if mated_in_eval[0] else 'eval'}'"
                f"{when}, as all of its enrolled subjects fell in the other part. Widen the "
                f"condition, change {change} or set protocol.holdout = 0."
            )

    def _named(self, rows: Indices) -> NamedTrials:
        kind = DisjointTrials if self.protocol.disjoint else Trials
        by_person = np.array_equal(self.in_eval[rows], self.of_eval_people[rows])
        trials = kind(
            self.person[rows],
            len(self.subjects),
            self.held_out,
            in_eval=None if by_person else self.in_eval[rows],
        )
        paths = self.images.paths[rows].tolist()
        return NamedTrials(trials, paths, self.people, self.images.groups_of(rows))
