"""The chi-square distance between histograms."""

import numpy as np
from numba import njit

from sweep.arrays import Floats, Indices
from sweep.matching.base import Distance
from sweep.matching.pairs import rows_in_cache

TINY = float(np.finfo(np.float64).tiny)


class ChiSquare(Distance):
    """`sum((a - b)^2 / (a + b))` over the entries where `a + b > 0`."""

    def prepare(self, features: Floats) -> Floats:
        if features.min(initial=0) < 0:
            raise ValueError(
                "chi_square takes no negative features. Use it with the method raw on "
                "histograms, or choose another matcher."
            )
        return features

    def compare(self, probes: Floats, templates: Floats) -> Floats:
        return _all_scores(probes, templates, rows_in_cache(templates.shape[1]))

    def compare_pairs(self, features: Floats, pairs: Indices) -> Floats:
        return _pair_scores(features, pairs)


@njit(cache=True, error_model="numpy", fastmath={"reassoc"})
def _distance(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        # Where both are 0 this adds 0, with no branch to keep the loop from being vectorised.
        total += (left[i] - right[i]) ** 2 / max(left[i] + right[i], TINY)
    return total


@njit(cache=True, nogil=True)
def _all_scores(probes: Floats, templates: Floats, block: int) -> Floats:
    scores = np.empty((len(probes), len(templates)))
    for start in range(0, len(templates), block):
        for probe in range(len(probes)):
            for template in range(start, min(start + block, len(templates))):
                scores[probe, template] = -_distance(probes[probe], templates[template])
    return scores


@njit(cache=True, nogil=True)
def _pair_scores(features: Floats, pairs: Indices) -> Floats:
    scores = np.empty(len(pairs))
    for pair in range(len(pairs)):
        scores[pair] = -_distance(features[pairs[pair, 0]], features[pairs[pair, 1]])
    return scores
