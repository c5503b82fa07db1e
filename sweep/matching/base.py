"""What a matcher does. Features are always (images, features), and higher means more alike."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from sweep.arrays import Floats, Indices, Pairs


class Enrolment(NamedTuple):
    """The features that matchers are built from.

    Attributes:
        gallery: it has no rows where only pairs are scored.
        subjects: of the gallery's rows. They are numbered from 0 and do not decrease.
        training: only for a matcher that `needs_training`.
        cohort: only for cohort norms.
    """

    gallery: Floats
    subjects: Indices
    training: Floats | None
    cohort: Floats | None = None


class Matcher(ABC):
    """Built from its options, and from `training=` features if its kind `needs_training`."""

    def prepare(self, features: Floats) -> Floats:
        """The work on each image that all of its comparisons share."""
        return features

    @abstractmethod
    def enrol(self, features: Floats, subjects: Indices) -> Any:
        """The templates of some images: one for each image, or one for each subject."""

    @abstractmethod
    def compare(self, probes: Floats, templates: Any) -> Floats:
        """The scores (probes, templates) of prepared probes."""


class Distance(Matcher):
    """Scores minus a distance between two images, each of which is its own template."""

    def enrol(self, features: Floats, subjects: Indices) -> Floats:
        return self.prepare(features)

    @abstractmethod
    def compare_pairs(self, features: Floats, pairs: Pairs) -> Floats:
        """The score of each pair (n, 2) of rows of prepared features."""
