"""Matchers that score minus the distance to a subject's nearest gallery image."""

import numpy as np

from sweep.arrays import Floats
from sweep.matching.base import Enrolment, Matcher, squared_distances


class _Nearest(Matcher):
    def __init__(self, enrolment: Enrolment) -> None:
        self.gallery = self._prepare(enrolment.gallery)
        self.first_images = np.flatnonzero(np.diff(enrolment.subjects, prepend=-1))

    def _prepare(self, features: Floats) -> Floats:
        return features

    def per_subject(self, evidence: Floats) -> Floats:
        if len(self.first_images) == len(self.gallery):
            return evidence
        return np.maximum.reduceat(evidence, self.first_images, axis=1)


class Euclidean(_Nearest):
    def compare(self, probes: Floats) -> Floats:
        return -np.sqrt(squared_distances(probes, self.gallery))


class Cosine(_Nearest):
    """The distance is `1 - cos`."""

    def _prepare(self, features: Floats) -> Floats:
        return features / np.linalg.norm(features, axis=1, keepdims=True)

    def compare(self, probes: Floats) -> Floats:
        return self._prepare(probes) @ self.gallery.T - 1


class WhitenedCosine(Cosine):
    """Cosine, with each feature divided by its standard deviation over the training images."""

    def __init__(self, enrolment: Enrolment) -> None:
        spread = enrolment.training.std(axis=0)
        # A feature that never varied (a masked row, say) would be rounding error, magnified.
        self.spread = np.where(spread > 1e-10 * spread.max(), spread, np.inf)
        super().__init__(enrolment)

    def _prepare(self, features: Floats) -> Floats:
        return super()._prepare(features / self.spread)
