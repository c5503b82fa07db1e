"""Preprocessed images, held in few bytes and expanded to floats on demand."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_BLOCK_PIXELS = 1 << 16  # a block stays in the processor's cache between the steps of `take`


@dataclass(frozen=True, eq=False)
class Pixels:
    """Images whose values are `(codes - offset) / divisor` inside the mask and 0 outside it."""

    codes: np.ndarray  # (n, h, w), in the smallest type that is exact
    offset: np.ndarray  # (n,) float64
    divisor: np.ndarray  # (n,) float64
    mask: np.ndarray | None = None  # (h, w) bool

    @property
    def shape(self) -> tuple[int, int, int]:
        count, height, width = self.codes.shape
        return count, height, width

    def take(self, indices: Sequence[int] | np.ndarray | slice) -> np.ndarray:
        """The chosen images as float64, of shape (len(indices), h, w)."""
        count, height, width = self.shape
        rows = np.arange(count)[indices]
        images = np.empty((len(rows), height, width))
        shifted = self.offset.any()
        weights = None if self.mask is None else self.mask.astype(np.float64)
        step = max(1, _BLOCK_PIXELS // (height * width))
        for start in range(0, len(rows), step):
            chosen, block = rows[start : start + step], images[start : start + step]
            block[...] = self.codes[chosen]
            if shifted:
                block -= self.offset[chosen, None, None]
            block /= self.divisor[chosen, None, None]
            if weights is not None:
                block *= weights
        return images
