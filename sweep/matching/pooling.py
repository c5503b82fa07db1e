"""From a subject's gallery images to one score."""

import numpy as np
from numba import njit

from sweep.arrays import Floats, Indices


class Pooling:
    """For a gallery whose subjects are numbered from 0 and do not decrease."""

    def __init__(self, subjects: Indices) -> None:
        self.counts = np.bincount(subjects)
        self.starts = np.cumsum(self.counts) - self.counts

    def centroids(self, gallery: Floats) -> Floats:
        """Each subject's mean features."""
        return np.add.reduceat(gallery, self.starts) / self.counts[:, None]

    def pool(self, pooling: str, scores: Floats) -> Floats:
        """Scores (probes, subjects) from scores (probes, templates)."""
        if scores.shape[1] == len(self.starts):  # centroids, SVMs, or one image each
            return scores
        if pooling == "average":
            return np.add.reduceat(scores, self.starts, axis=1) / self.counts
        return _highest(scores, self.starts, self.counts)


@njit(cache=True, nogil=True)
def _highest(scores: Floats, starts: Indices, counts: Indices) -> Floats:
    """`np.maximum.reduceat`, which is slow for runs this short. A NaN is passed on."""
    highest = np.empty((len(scores), len(starts)))
    for probe, row in enumerate(scores):
        for subject, start in enumerate(starts):
            best, failed = row[start], False
            for image in range(start, start + counts[subject]):
                score = row[np.uint64(image)]
                best, failed = max(best, score), failed | np.isnan(score)
            highest[probe, subject] = np.nan if failed else best
    return highest
