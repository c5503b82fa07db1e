"""The statistics that cohort norms standardise scores by."""

from typing import NamedTuple, Self

import numpy as np

from sweep.arrays import Floats

ROUNDING = 1e-10  # a spread this small beside the scores is rounding error in equal scores


class CohortStatistics(NamedTuple):
    """Shaped to broadcast over scores (probes, subjects). The spread is NaN where there is none."""

    mean: Floats
    spread: Floats

    @classmethod
    def of(cls, scores: Floats, axis: int, top: int | None) -> Self:
        """Of the `top` highest scores, or of all, with the cohort's images along `axis`."""
        noise = ROUNDING * np.abs(scores).max(axis=axis, keepdims=True)
        count = scores.shape[axis]
        if top is not None and top < count:
            scores = np.sort(scores, axis=axis).take(range(count - top, count), axis=axis)
        mean = scores.mean(axis=axis, keepdims=True)
        spread = scores.std(axis=axis, keepdims=True, mean=mean)
        return cls(mean, np.where(spread > noise, spread, np.nan))

    def standardise(self, scores: Floats) -> Floats:
        return (scores - self.mean) / self.spread
