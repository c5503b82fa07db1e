"""The distance `1 - cos`, plain and whitened."""

import numpy as np

from sweep.arrays import Floats, Pairs, aligned_empty
from sweep.matching.base import Distance
from sweep.matching.pairs import kernel, pair_sums


class Cosine(Distance):
    def prepare(self, features: Floats) -> Floats:
        lengths = np.linalg.norm(features, axis=1, keepdims=True)
        return np.divide(features, lengths, out=aligned_empty(features.shape, np.float64))

    def compare(self, probes: Floats, templates: Floats) -> Floats:
        scores = probes @ templates.T
        scores -= 1
        return scores

    def compare_pairs(self, features: Floats, pairs: Pairs) -> Floats:
        scores = _dot_products(features, pairs)
        scores -= 1
        return scores


class WhitenedCosine(Cosine):
    """Cosine, with each feature divided by its standard deviation over the training images."""

    def __init__(self, training: Floats) -> None:
        spread = training.std(axis=0)
        # A feature that never varied (a masked row, say) would be rounding error, magnified.
        self.spread = np.where(spread > 1e-10 * spread.max(), spread, np.inf)

    def prepare(self, features: Floats) -> Floats:
        return super().prepare(features / self.spread)


@kernel
def _product(a: float, b: float) -> float:
    return a * b


@kernel
def _dot_products(features: Floats, pairs: Pairs) -> Floats:
    return pair_sums(_product, features, pairs)
