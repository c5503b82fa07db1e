"""What is measured for winners only: curves, AUC and thresholds."""

import numpy as np
from scipy.special import ndtr, ndtri

from sweep.arrays import Floats, Indices
from sweep.metrics.names import errors_allowed
from sweep.metrics.trials import Part

DET_POINTS = 200
HISTOGRAM_BINS = 60


def probe_ranks(scores: Floats, offsets: Indices) -> Indices:
    """For each enrolled probe, how many subjects score at or above its own, itself included."""
    genuine = scores[: offsets[0], None]
    return 1 + (scores[offsets[0] : offsets[-1]].reshape(len(genuine), -1) >= genuine).sum(axis=1)


def cmc(ranks: Indices, n_subjects: int) -> Floats:
    """The identification rate at each rank from 1."""
    return np.bincount(ranks, minlength=n_subjects + 1)[1:].cumsum() / len(ranks)


def open_set_scores(scores: Floats, part: Part) -> Floats:
    """A score for each mated, then each non-mated probe, whose FMR is the FPIR and FNMR the FNIR.

    A mated probe whose subject is not alone at rank 1 is missed at every threshold.
    """
    assert part.offsets is not None
    mated = np.where(probe_ranks(scores, part.offsets) == 1, scores[: part.n_genuine], -np.inf)
    best = scores[part.offsets[-1] :].reshape(part.n_non_mated, part.n_subjects).max(axis=1)
    return np.concatenate([mated, best])


class Distributions:
    """A system's genuine and impostor scores, sorted."""

    def __init__(self, scores: Floats, n_genuine: int) -> None:
        self.genuine, self.impostor = np.sort(scores[:n_genuine]), np.sort(scores[n_genuine:])

    def threshold_at(self, fmr: float) -> float:
        """The lowest score at which the FMR is within a target; NaN with too few impostors."""
        if not (allowed := errors_allowed(fmr, len(self.impostor))):
            return np.nan
        too_many = self.impostor[-1 - allowed]
        above = [
            scores[first]
            for scores in (self.genuine, self.impostor)
            if (first := np.searchsorted(scores, too_many, "right")) < len(scores)
        ]
        return float(min(above, default=np.nextafter(too_many, np.inf)))

    def most_accurate_threshold(self) -> float:
        """The lowest of the midpoints between distinct scores that decide most trials rightly."""
        classes = self.genuine, self.impostor
        lowest, highest = min(s[0] for s in classes), max(s[-1] for s in classes)
        if lowest == highest:
            return float(lowest)
        # Rejecting one more impostor is always better, so a best threshold lies under one of these.
        accepted = np.append(self.genuine[self.genuine > lowest], highest)
        rejected = [np.searchsorted(scores, accepted) for scores in classes]
        best = np.argmax(rejected[1] - rejected[0])
        below = max(s[n[best] - 1] for s, n in zip(classes, rejected, strict=True) if n[best])
        above = accepted[best]
        return float(max((below + above) / 2, np.nextafter(below, np.inf)))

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
