"""Bilinear resizing."""

import numpy as np

from sweep.features._step import Layout, Parameter, Step


def resize(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resize an image by Pillow's bilinear filter, which works in single precision."""
    from PIL import Image

    single = Image.fromarray(image.astype(np.float32, copy=False))
    return np.asarray(single.resize((width, height), Image.Resampling.BILINEAR))


def _layout(layout: Layout, height: int, width: int) -> Layout:
    return Layout((height, width), layout.signed)


def _nanoseconds(layout: Layout, height: int, width: int) -> float:
    return 30_000 + 3 * (layout.size + height * width)


_SIDE = Parameter(int, least=1, most=10_000)

STEP = Step("resize", "Resize", resize, _layout, _nanoseconds, {"height": _SIDE, "width": _SIDE})
