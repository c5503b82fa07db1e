"""Alignment or resizing, masking, equalisation and standardisation of one image."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from sweep.datasets.images import white
from sweep.datasets.problems import Fault
from sweep.datasets.settings import MAX_FACE_PIXELS, Alignment, Ellipse, Preprocess
from sweep.errors import SweepError
from sweep.features.equalize import at_or_below, grey_levels
from sweep.features.resize import resize

_MOST_SHRINK_UNSMOOTHED = 3


class CodedImage(NamedTuple):
    """An image whose values are `(codes - offset) / divisor`."""

    codes: np.ndarray
    offset: float
    divisor: float


def preprocess_image(
    grey: np.ndarray, eyes: tuple[float, ...] | None, settings: Preprocess
) -> CodedImage:
    """Run the steps that the settings ask for. The mask is left for `Pixels.take` to apply."""
    codes, divisor = grey, white(grey)
    if settings.align or settings.size:
        codes, divisor = np.divide(grey, divisor, dtype=np.float32), 1.0
        if settings.align and eyes:
            codes = np.asarray(_aligned(Image.fromarray(codes), eyes, settings.align))
        elif settings.size:
            codes = resize(codes, *settings.size)
    elif grey.size > MAX_FACE_PIXELS:
        raise Fault(
            f"Over the limit of {MAX_FACE_PIXELS:,} pixels a face",
            "Set preprocess.size, such as [112, 92], or preprocess.align.",
        )
    inside = ellipse_mask(settings.mask, codes.shape) if settings.mask else ...
    if settings.equalize:
        levels = codes if codes.dtype == np.uint8 else grey_levels(codes / np.float64(divisor))
        counts = at_or_below(levels[inside])
        divisor = float(counts[-1])
        codes = counts.astype(np.min_scalar_type(counts[-1])).take(levels)
    if not settings.standardize:
        return CodedImage(codes, 0.0, divisor)
    values = codes[inside].astype(np.float64)
    if (deviation := float(values.std())) <= 1e-7 * divisor:  # what resampling leaves of nothing
        raise Fault("Blank images, which cannot be standardised", "Move them away.")
    return CodedImage(codes, float(values.mean()), deviation)


@lru_cache(maxsize=4)
def ellipse_mask(ellipse: Ellipse, size: tuple[int, int]) -> np.ndarray:
    """Which pixels lie strictly inside the ellipse."""
    (centre_x, centre_y), (a, b) = ellipse.placed_in(size)
    y, x = np.ogrid[: size[0], : size[1]]
    # Without a division, pixels that lie exactly on the edge cannot round to the inside.
    mask = ((x - centre_x) * b) ** 2 + ((y - centre_y) * a) ** 2 < (a * b) ** 2
    if mask.sum() < 2:
        raise SweepError(
            f"preprocess.mask leaves nothing of an image {size[0]} high and {size[1]} wide. "
            "Give centre as [x, y] and axes as [half the width, half the height], in pixels."
        )
    mask.flags.writeable = False
    return mask


def _aligned(image: Image.Image, eyes: tuple[float, ...], alignment: Alignment) -> Image.Image:
    points = (eyes[:2], eyes[2:])
    if not all(0 <= x < image.width and 0 <= y < image.height for x, y in points):
        raise Fault(
            "Eyes outside the image",
            "Give them in pixels of the upright image, x counting across, from its top left.",
            f"{' '.join(f'{v:g}' for v in eyes)} in {image.width} wide x {image.height} high",
        )
    # As complex numbers, a similarity transform is z -> turn * z + shift. Pillow asks for the one
    # from output to input, and puts the centre of a pixel at +0.5.
    left, right, to_left, to_right = (
        complex(x + 0.5, y + 0.5) for x, y in (*points, *alignment.targets)
    )
    turn = (right - left) / (to_right - to_left)
    shift = left - turn * to_left
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    if abs(turn) > _MOST_SHRINK_UNSMOOTHED:  # Pillow smooths in `resize` but not in `transform`
        width, height = (max(1, round(side / abs(turn))) for side in image.size)
        matrix *= [[width / image.width], [height / image.height]]
        image = image.resize((width, height), Image.Resampling.BILINEAR)
    size = alignment.size[::-1]
    return image.transform(
        size, Image.Transform.AFFINE, list(matrix.flat), Image.Resampling.BILINEAR
    )
