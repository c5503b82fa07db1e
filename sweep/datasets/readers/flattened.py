"""Images that a pack holds flattened, one to a row."""

import math

import numpy as np

from sweep.console import notice
from sweep.datasets.settings import Pack
from sweep.errors import SweepError

_SAMPLE = 200


def unflattened(origin: str, rows: np.ndarray, settings: Pack, by_columns: bool) -> np.ndarray:
    """The rows as upright images, (n, height, width)."""
    length = rows.shape[1]
    order = settings.order or ("columns" if by_columns else "rows")
    height, width = settings.shape or (math.isqrt(length),) * 2
    if height * width != length and not settings.shape and (line := _line_length(rows)):
        height, width = (line, length // line) if order == "columns" else (length // line, line)
        notice(f"Reading the images in {origin} as {height} high and {width} wide")
    if height * width != length:
        shapes = [[h, length // h] for h in range(math.isqrt(length), length) if length % h == 0]
        example = f" such as {shapes[0]}," if shapes else ""
        raise SweepError(
            f"The images in {origin} have {length:,} pixels each, which is not {height} x {width}. "
            f"Set data.pack.shape to their [height, width],{example} whose product is {length:,}."
        )
    if settings.order is None:
        _check_upright(origin, rows.mean(axis=0), (height, width), order)
    return _reshaped(rows, (height, width), order)


def _line_length(rows: np.ndarray) -> int | None:
    """The pixels in a line of the image, if clear: a pixel is most like the one a line further."""
    length = rows.shape[1]
    sample = rows[:: 1 + len(rows) // _SAMPLE].astype(np.float64)
    side = math.sqrt(length)
    lines = [n for n in range(math.ceil(side / 2), math.floor(side * 2) + 1) if length % n == 0]
    steps = sorted((np.abs(sample[:, n:] - sample[:, :-n]).mean(), n) for n in lines)
    return steps[0][1] if len(steps) > 1 and steps[0][0] < 0.7 * steps[1][0] else None


def _reshaped(rows: np.ndarray, shape: tuple[int, int], order: str) -> np.ndarray:
    if order == "columns":
        return rows.reshape(-1, *shape[::-1]).transpose(0, 2, 1)
    return rows.reshape(-1, *shape)


def _check_upright(origin: str, mean: np.ndarray, shape: tuple[int, int], order: str) -> None:
    """A mean face is close to its mirror image, and a transposed or scrambled one is not."""
    lopsided = {}
    for size in (shape, shape[::-1]):
        for way in ("rows", "columns"):
            face = _reshaped(mean, size, way)[0]
            lopsided[size, way] = np.square(face - face[:, ::-1], dtype=np.float64).mean()
    size, way = min(lopsided, key=lambda reading: lopsided[reading])
    if min(shape) >= 8 and lopsided[shape, order] > 3 * lopsided[size, way]:
        raise SweepError(
            f"The faces in {origin} do not look upright when read as {shape[0]} x {shape[1]} by "
            f'{order}. Under [data.pack], set shape = {list(size)} and order = "{way}", or set '
            f'order = "{order}" to keep this reading. The contact sheet shows the outcome.'
        )
