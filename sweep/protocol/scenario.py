"""What a protocol gives. Code that scores and measures needs nothing else of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sweep.arrays import Indices, Pairs
from sweep.digest import digest
from sweep.protocol.named_trials import NamedTrials


class Case(NamedTuple):
    """A probe set at one enrolment size. Each case has winners of its own."""

    probe_set: str
    enrol: int | None  # None where subjects do not all enrol the same number of images


@dataclass(frozen=True, eq=False)
class Roles:
    """The images that a system learns from, as rows of the image table."""

    train: Indices
    train_labels: Indices  # a code from 0 for the subject of each training image
    gallery: Indices  # by subject; empty for a pair list
    gallery_labels: Indices  # positions in `subjects`
    cohort: Indices
    subjects: tuple[str, ...]  # the enrolled, in natural order
    train_folds: tuple[Indices, ...] = ()  # if `train` is made of folds that share no image

    @cached_property
    def key(self) -> str:
        return digest(self.train, self.train_labels, self.gallery, self.gallery_labels, self.cohort)

    @cached_property
    def train_key(self) -> str:
        return digest(self.train)


@dataclass(frozen=True, eq=False)
class Matchup:
    """Images that one fitted system scores.

    It gives a matrix of probes x enrolled subjects or, with `pairs`, a score for each pair.
    """

    roles: Roles
    probes: Indices  # rows of the image table
    pairs: Pairs | None = None  # (pairs, 2) positions in `probes`


@dataclass(frozen=True, eq=False)
class Scenario:
    """One case in one repeat.

    Its score vector is the matchups' scores, flattened, joined and indexed by `named.trials.order`.
    Disjoint parts have a matchup each. Score files without images have none.
    """

    case: Case
    repeat: int
    matchups: tuple[Matchup, ...]
    named: NamedTrials
    gallery_varies: bool = False  # other repeats or enrolment sizes enrol other images
