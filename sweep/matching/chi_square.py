"""The chi-square distance between histograms."""

import numpy as np

from sweep.arrays import Floats, Pairs
from sweep.matching.base import Distance
from sweep.matching.pairs import kernel, pair_sums, rows_in_cache, sum_terms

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

    def compare_pairs(self, features: Floats, pairs: Pairs) -> Floats:
        return -_pair_distances(features, pairs)


@kernel
def _term(a: float, b: float) -> float:
    return (a - b) ** 2 / max(a + b, TINY)  # 0 where both are, with no branch


@kernel
def _pair_distances(features: Floats, pairs: Pairs) -> Floats:
    return pair_sums(_term, features, pairs)


@kernel
def _all_scores(probes: Floats, templates: Floats, block: int) -> Floats:
    scores = np.empty((len(probes), len(templates)))
    for start in range(0, len(templates), block):
        for probe in range(len(probes)):
            for template in range(start, min(start + block, len(templates))):
                scores[probe, template] = -sum_terms(_term, probes[probe], templates[template])
    return scores
