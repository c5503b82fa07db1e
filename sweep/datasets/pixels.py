"""Preprocessed images, held in few bytes and expanded to floats on demand."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sweep.arrays import Floats, Indices

_BLOCK_PIXELS = 1 << 16  # a block stays in the processor's cache between the steps of `take`
_MIDDLE = 128
_EXACT_RUN = 2**24 // _MIDDLE**2  # float32 sums this many products of centred bytes exactly
_IMAGES_AT_ONCE = 512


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

    @property
    def are_bytes(self) -> bool:
        return self.codes.dtype == np.uint8

    def take(self, indices: Sequence[int] | np.ndarray | slice, divided: bool = True) -> Floats:
        """The chosen images as float64, of shape (len(indices), h, w).

        Args:
            divided: if not, dividing is left to the caller. It takes most of the time, and a
                linear map can do it afterwards to far fewer values.
        """
        count, height, width = self.shape
        rows = np.arange(count)[indices] if isinstance(indices, slice) else np.asarray(indices)
        images = np.empty((len(rows), height, width))
        weights = None if self.mask is None else self.mask.astype(np.float64)
        step = max(1, _BLOCK_PIXELS // (height * width))
        for start in range(0, len(rows), step):
            chosen, block = rows[start : start + step], images[start : start + step]
            block[...] = self.codes[chosen]
            if (offset := self.offset[chosen, None, None]).any():
                block -= offset
            if divided:
                block /= self.divisor[chosen, None, None]
            if weights is not None:
                block *= weights
        return images

    def products(self, rows: Indices, others: Indices) -> Floats:
        """The inner products (rows, others) of images whose codes are bytes.

        The codes' own products are whole numbers that float32 holds exactly, so they take half the
        time and are the same on any processor. Offsets and divisors are applied to those.
        """
        inside = np.ones(self.shape[1:], bool) if self.mask is None else self.mask
        flat, inside = self.codes.reshape(len(self.codes), -1), inside.ravel()
        sums, other_sums = np.zeros((len(rows), len(others) + 1)), np.zeros(len(others))
        for at in range(0, inside.size, _EXACT_RUN):
            run = slice(at, at + _EXACT_RUN)
            # The last row sums an image's codes inside the mask.
            right = np.vstack([_centred(flat[others, run]) * inside[run], inside[run]])
            other_sums += right[:-1].sum(axis=1)
            for start in range(0, len(rows), _IMAGES_AT_ONCE):
                some = slice(start, start + _IMAGES_AT_ONCE)
                sums[some] += _centred(flat[rows[some], run]) @ right.T
        shift, other_shift = _MIDDLE - self.offset[rows, None], _MIDDLE - self.offset[others]
        other_totals = other_sums + other_shift * inside.sum()
        products = sums[:, -1:] * other_shift
        products += sums[:, :-1]
        products += shift * other_totals
        products /= self.divisor[rows, None]
        products /= self.divisor[others]
        return products


def _centred(codes: np.ndarray) -> np.ndarray:
    return (codes - np.uint8(_MIDDLE)).view(np.int8).astype(np.float32)
