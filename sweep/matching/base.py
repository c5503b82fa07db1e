"""What a matcher does."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats


class Enrolment(NamedTuple):
    """Features (images, features) of the gallery, with its subjects, and of the training set.

    The subjects are numbered from 0 and do not decrease.
    """

    gallery: Floats
    subjects: NDArray[np.int64]
    training: Floats


class Matcher(ABC):
    """Built from an `Enrolment`; scores probes in two steps, so that columns can be averaged."""

    @abstractmethod
    def compare(self, probes: Floats) -> Floats:
        """A row of evidence for each probe. Higher means more alike."""

    def per_subject(self, evidence: Floats) -> Floats:
        """The scores (probes, subjects) that some evidence, or an average of it, gives."""
        return evidence


def squared_distances(probes: Floats, gallery: Floats) -> Floats:
    """All of them through one matrix product, but for the few where that would cancel."""
    sizes = np.add.outer(*(np.einsum("ij,ij->i", rows, rows) for rows in (probes, gallery)))
    squares = probes @ gallery.T
    squares *= -2
    squares += sizes
    sizes *= 1e-6
    close = squares < sizes
    for probe in np.flatnonzero(close.any(axis=1)):
        squares[probe, close[probe]] = ((gallery[close[probe]] - probes[probe]) ** 2).sum(axis=1)
    return squares
