"""What is measured for winners only: curves, AUC and the error rates at a fixed threshold."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from sweep.arrays import Floats

DET_POINTS = 200
HISTOGRAM_BINS = 60


def places(scores: Floats, offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each enrolled probe, how many subjects score at or above its own, itself included."""
    genuine = scores[: offsets[0], None]
    return 1 + (scores[offsets[0] : offsets[-1]].reshape(len(genuine), -1) >= genuine).sum(axis=1)


def cmc(probe_places: NDArray[np.int64], n_subjects: int) -> Floats:
    """The identification rate at each rank from 1."""
    return np.bincount(probe_places, minlength=n_subjects + 1)[1:].cumsum() / len(probe_places)


class Distributions:
    """A system's genuine and impostor scores, sorted."""

    def __init__(self, scores: Floats, n_genuine: int) -> None:
        self.genuine, self.impostor = np.sort(scores[:n_genuine]), np.sort(scores[n_genuine:])

    def rates_at(self, threshold: float) -> dict[str, float]:
        fmr = float(np.mean(self.impostor >= threshold))
        fnmr = float(np.mean(self.genuine < threshold))
        return {"fmr": fmr, "fnmr": fnmr, "hter": (fmr + fnmr) / 2}

    def auc(self) -> float:
        """The chance that a genuine score beats an impostor score; a tie counts half."""
        below = np.searchsorted(self.impostor, self.genuine, "left")
        not_above = np.searchsorted(self.impostor, self.genuine, "right")
        return float((below + not_above).mean() / (2 * len(self.impostor)))

    def det(self, fmr: Floats) -> Floats:
        """The lowest FNMR within each FMR."""
        first_too_many = self.impostor[::-1][(fmr * len(self.impostor)).astype(int)]
        return np.searchsorted(self.genuine, first_too_many, "right") / len(self.genuine)

    def histogram(self) -> dict[str, list[float]]:
        """Each class's share in common bins."""
        ends = min(self.genuine[0], self.impostor[0]), max(self.genuine[-1], self.impostor[-1])
        margin = max(1e-9 * max(map(abs, ends)), 1e-300)  # equal scores still need a width
        edges = np.linspace(ends[0] - margin, ends[1] + margin, HISTOGRAM_BINS + 1)
        shares = {
            name: (np.diff(np.searchsorted(scores, edges)) / len(scores)).tolist()
            for name, scores in (("genuine", self.genuine), ("impostor", self.impostor))
        }
        return {"edges": edges.tolist(), **shares}


def det_grid(n_impostor: int) -> Floats:
    """FMRs that are evenly spaced on a normal-deviate axis, from about one impostor up."""
    return ndtr(np.linspace(ndtri(1 / (n_impostor + 1)), ndtri(0.95), DET_POINTS))
