"""Which numbers mean black and white in images that are not 8-bit.

Floats have no bit depth, and 16-bit files often hold 10, 12 or 14 bits. So the range is measured
over the whole data set: a range for each image would change their relative brightness.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sweep.console import notice
from sweep.datasets.images import narrowed
from sweep.datasets.problems import Fault, Problems
from sweep.errors import some

# The brightest pixel and the white that it implies, joined by straight lines so that white never
# jumps. White stays at 1, or at 255 shifted by 0, 2, 4 or 6 bits, while the brightest pixel is a
# little below that, and follows a pixel that overshoots it.
_PEAKS, _WHITES = zip(
    *((1, 1), (4, 4), (64, 255), (255, 255), (320, 320), (512, 1020), (1020, 1020), (1280, 1280)),
    *((2048, 4080), (4080, 4080), (5120, 5120), (8192, 16320), (16384, 16320), (20480, 65535)),
    strict=True,
)
_CENTRED = 0.05  # the share of a range that lies below 0 in data that no longer has a depth
_NEARLY_BLACK = 0.01


class Extent(NamedTuple):
    """What the scale needs to know of one image."""

    low: float
    high: float
    whole: bool  # every value is a whole number
    floats: bool  # by its type

    @classmethod
    def of(cls, values: np.ndarray) -> "Extent":
        low, high, floats = float(values.min()), float(values.max()), values.dtype.kind == "f"
        if not np.isfinite(high - low):
            raise Fault("NaN or infinite pixels", "Replace those values, or remove the images.")
        return cls(low, high, not floats or bool((np.rint(values) == values).all()), floats)


class Range(NamedTuple):
    """The value of black, and how far white lies above it."""

    black: float
    span: float

    @classmethod
    def holding(cls, extents: Sequence[Extent]) -> "Range":
        black = min(0, *(extent.low for extent in extents))
        peak = max(extent.high for extent in extents) - black
        span = max(peak, float(np.interp(peak, _PEAKS, _WHITES)))
        if all(extent.whole for extent in extents):
            span = 255 if 1 < peak <= 255 else 65535 if 2**14 <= peak <= 65535 else span
        if black and peak:
            span = float(np.interp(-black / peak, [0, _CENTRED], [span, peak]))
        return cls(black, span)

    def apply(self, values: np.ndarray) -> np.ndarray:
        """The values as uint8 or uint16 where that is exact, and else as floats from 0 to 1."""
        if self.black:
            return np.maximum(values.astype(np.float64) - self.black, 0) / self.span
        if values.min() < 0:
            values = np.maximum(values, 0)
        levels = 65535 if self.span == 65535 else 255
        scaled = values * np.float64(levels / self.span)
        codes = np.minimum(np.rint(scaled), levels)
        if np.abs(scaled - codes).max() <= 1e-4:  # float32 holds k / 255 to 1e-5 of a level
            return narrowed(codes.astype(np.min_scalar_type(levels)))
        return (values if values.dtype.kind == "f" else values.astype(np.float32)) / self.span


_USUAL = (Range(0, 1), Range(0, 255), Range(0, 65535))


@dataclass(frozen=True)
class Scale:
    """The ranges of a data set's integer and float images. 8-bit images need none."""

    integers: Range | None = None
    floats: Range | None = None

    @classmethod
    def measure(cls, extents: dict[str, Extent], problems: Problems) -> "Scale":
        """The scale of the images that are not 8-bit, given by path."""
        kinds = (
            {path: extent for path, extent in extents.items() if extent.floats == floats}
            for floats in (False, True)
        )
        return cls(*(_measured(kind, problems) if kind else None for kind in kinds))

    def apply(self, values: np.ndarray) -> np.ndarray:
        """One of the data set's own images, as `Range.apply` gives it."""
        own = self._range_for(values)
        return own.apply(values) if own and values.dtype != np.uint8 else values

    def apply_to_new(self, values: np.ndarray) -> np.ndarray:
        """A new image on this scale, or on a usual one if it is plainly not on this one."""
        if values.dtype == np.uint8:
            return values
        low, high, whole, _ = Extent.of(values)
        own = self._range_for(values)
        if own and own.span >= 255 and high <= 2 and low > -1 and not whole:
            own = None  # floats from 0 to 1, which would be black on this scale
        holding = (each for each in (own, *_USUAL) if each and high <= each.black + 2 * each.span)
        if not (found := next(holding, None)) or low < found.black - found.span / 4:
            remedy = "Give pixels from 0 to 1, or in the range of the sweep's own images."
            raise Fault("Pixel values out of range", remedy, f"{low:g} to {high:g}")
        return found.apply(values)

    def _range_for(self, values: np.ndarray) -> Range | None:
        return (
            self.floats
            if values.dtype.kind == "f" and self.floats
            else self.integers or self.floats
        )


def _measured(extents: dict[str, Extent], problems: Problems) -> Range:
    black, span = found = Range.holding(list(extents.values()))
    reach = {path: max(extent.high, -extent.low) for path, extent in extents.items()}
    dark = [path for path in reach if 0 < reach[path] < _NEARLY_BLACK * span]
    bright = [path for path in reach if reach[path] >= _NEARLY_BLACK * span]
    if len(dark) >= len(bright):
        cause = "Pixel values far beyond those of the other images"
        remedy = "Save all images on one scale, without outlying pixels."
        for path in bright:
            problems.add(path, Fault(cause, remedy, "{:g} to {:g}".format(*extents[path])))
    elif dark:
        notice(f"These images are nearly black on the scale of the others: {some(dark, 3)}")
    if found not in _USUAL:
        notice(f"Taking {black:g} for black and {black + span:g} for white in all images")
    return found
