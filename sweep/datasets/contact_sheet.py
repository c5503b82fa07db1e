"""A picture of some preprocessed faces, so that a user can see what the methods see."""

import io
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sweep.datasets.dataset import Dataset

MOST_FACES = 60
_COLUMNS = 10
_CELL = 128
_LINE = 14
_GAP = 6


def contact_sheet(dataset: Dataset) -> bytes:
    """A PNG of faces from all over the data set, each above its subject and file name."""
    assert dataset.pixels
    count, height, width = dataset.pixels.shape
    rows = np.linspace(0, count - 1, min(count, MOST_FACES)).round().astype(int).tolist()
    scale = _CELL / max(height, width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    faces = np.stack([_resized(dataset.pixels.take([row])[0], size) for row in rows])
    # One grey scale for all, so that differences in brightness stay visible.
    low, high = np.percentile(faces[:, ::2, ::2], [0.2, 99.8])
    greys = (255 * np.clip((faces - low) / (high - low or 1), 0, 1)).astype(np.uint8)

    step_x, step_y, top = _CELL + _GAP, size[1] + 2 * _LINE + _GAP, _LINE + 2 * _GAP
    lines = -(-len(rows) // _COLUMNS)
    sheet = Image.new("L", (_COLUMNS * step_x + _GAP, top + lines * step_y), 255)
    draw, font = ImageDraw.Draw(sheet), _font()
    draw.text((_GAP, _GAP), f"{len(rows)} of {dataset.description}", 0, font)
    for place, (row, grey) in enumerate(zip(rows, greys, strict=True)):
        x, y = _GAP + place % _COLUMNS * step_x, top + place // _COLUMNS * step_y
        sheet.paste(Image.fromarray(grey), (x, y))
        for line, column in enumerate(("subject", "path")):
            label = _fitted(dataset.table[column][row].as_py(), font)
            draw.text((x, y + size[1] + line * _LINE), label, 90 * line, font)
    png = io.BytesIO()
    sheet.save(png, "PNG", compress_level=1)
    return png.getvalue()


def _resized(face: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    image = Image.fromarray(face.astype(np.float32))
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR))


def _font() -> ImageFont.FreeTypeFont:
    """Matplotlib's font, which has the accents that Pillow's lacks, without its slow import."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    file = Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"
    return ImageFont.truetype(file, 10, layout_engine=ImageFont.Layout.BASIC)


def _fitted(label: str, font: ImageFont.FreeTypeFont) -> str:
    label = " ".join(label.split())[-30:]
    while font.getlength(label) > _CELL:
        label = "…" + label[2:]
    return label
