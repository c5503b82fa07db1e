"""Features as they are."""

import numpy as np

from sweep.arrays import Floats
from sweep.methods.basis import Basis


class Flattening(Basis):
    """Each value of an item is a feature. The mean is zero, and no components are stored."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        mean = np.zeros(shape)
        super().__init__(mean, np.empty((0, mean.size)), mean.size)
        self.dim = mean.size

    def _project(self, items: Floats) -> Floats:
        return items.reshape(len(items), self.mean.size).copy()

    def _reconstruct(self, features: Floats) -> Floats:
        return features
