"""One binary SVM for each subject, against all other gallery images."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Indices
from sweep.matching.base import Matcher
from sweep.matching.euclidean import squared_distances
from sweep.matching.smo import solve


class Machines(NamedTuple):
    """Each subject's SVM.

    Attributes:
        weights: (subjects, features) if linear; else (subjects, images), of the kernel's values.
        support: if not linear, the scaled gallery, with the centre and scale that it was given.
    """

    weights: Floats
    biases: Floats
    support: tuple[Floats, Floats, float] | None = None


@dataclass(frozen=True)
class SVM(Matcher):
    """Scores are decision values. Features are centred and scaled first, so that C has no unit.

    Args:
        kernel: `linear`, or `rbf` for `exp(-|x - y|^2)`.
    """

    kernel: str = "linear"
    c: float = 10.0
    tolerance: float = 1e-3

    def enrol(self, features: Floats, subjects: Indices) -> Machines:
        centre = features.mean(axis=0)
        gallery = features - centre
        scale = np.sqrt((gallery**2).sum(axis=1).mean())
        if not 0 < scale < np.inf:
            raise ValueError("the gallery's features are all the same, NaN or infinite")
        gallery /= scale
        gram = _rbf(gallery, gallery) if self.kernel == "rbf" else gallery @ gallery.T
        weights, biases = solve(gram, subjects, float(self.c), self.tolerance)
        if self.kernel == "rbf":
            return Machines(weights, biases, (gallery, centre, scale))
        weights = weights @ gallery
        weights /= scale
        return Machines(weights, biases - weights @ centre)

    def compare(self, probes: Floats, templates: Machines) -> Floats:
        if templates.support is not None:
            gallery, centre, scale = templates.support
            probes = _rbf((probes - centre) / scale, gallery)
        scores = probes @ templates.weights.T
        scores += templates.biases
        return scores


def _rbf(left: Floats, right: Floats) -> Floats:
    return np.exp(-squared_distances(left, right))
