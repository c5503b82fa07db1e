"""The distance `1 - cos`, plain and whitened."""

import numpy as np
from numba import njit

from sweep.arrays import Floats, Indices
from sweep.matching.base import Distance


class Cosine(Distance):
    def prepare(self, features: Floats) -> Floats:
        return features / np.linalg.norm(features, axis=1, keepdims=True)

    def compare(self, probes: Floats, templates: Floats) -> Floats:
        scores = probes @ templates.T
        scores -= 1
        return scores

    def compare_pairs(self, features: Floats, pairs: Indices) -> Floats:
        return _dot_products(features, pairs) - 1


class WhitenedCosine(Cosine):
    """Cosine, with each feature divided by its standard deviation over the training images."""

    def __init__(self, training: Floats) -> None:
        spread = training.std(axis=0)
        # A feature that never varied (a masked row, say) would be rounding error, magnified.
        self.spread = np.where(spread > 1e-10 * spread.max(), spread, np.inf)

    def prepare(self, features: Floats) -> Floats:
        return super().prepare(features / self.spread)


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _dot_products(features: Floats, pairs: Indices) -> Floats:
    products = np.empty(len(pairs))
    for pair in range(len(pairs)):
        left, right, total = features[pairs[pair, 0]], features[pairs[pair, 1]], 0.0
        for i in range(len(left)):
            total += left[i] * right[i]
        products[pair] = total
    return products
