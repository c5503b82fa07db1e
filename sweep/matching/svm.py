"""One binary SVM for each subject, against all other gallery images."""

import numpy as np

from sweep.arrays import Floats
from sweep.matching.base import Enrolment, Matcher, squared_distances
from sweep.matching.smo import solve


class SVM(Matcher):
    """Scores are decision values. Features are centred and scaled first, so that C has no unit.

    Args:
        kernel: `linear`, or `rbf` for `exp(-|x - y|^2)`.
    """

    def __init__(
        self, enrolment: Enrolment, kernel: str = "linear", c: float = 10.0, tolerance: float = 1e-3
    ) -> None:
        self.centre = enrolment.gallery.mean(axis=0)
        gallery = enrolment.gallery - self.centre
        self.scale = np.sqrt((gallery**2).sum(axis=1).mean())
        if not 0 < self.scale < np.inf:
            raise ValueError("the gallery's features are all the same, NaN or infinite")
        gallery /= self.scale
        self.support = gallery if kernel == "rbf" else None
        gram = gallery @ gallery.T if self.support is None else _rbf(gallery, gallery)
        self.weights, self.biases = solve(gram, enrolment.subjects, float(c), tolerance)
        if self.support is None:
            self.weights = self.weights @ gallery / self.scale
            self.biases -= self.weights @ self.centre

    def compare(self, probes: Floats) -> Floats:
        if self.support is not None:
            probes = _rbf((probes - self.centre) / self.scale, self.support)
        scores = probes @ self.weights.T
        scores += self.biases
        return scores


def _rbf(left: Floats, right: Floats) -> Floats:
    return np.exp(-squared_distances(left, right))
