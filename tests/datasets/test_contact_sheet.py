import io

import numpy as np
from PIL import Image

from sweep.datasets.contact_sheet import MOST_FACES, contact_sheet
from tests.datasets.faces import load, save, save_faces


def sheet(folder, preprocess=None):
    return Image.open(io.BytesIO(contact_sheet(load(folder, preprocess))))


def test_the_sheet_shows_the_faces_upright(tmp_path):
    dark_above = np.repeat(np.uint8([[0], [200]]), 64, axis=0).repeat(100, axis=1)
    for subject in ("Zoë " * 20, "b"):
        save(tmp_path / subject / "1.png", dark_above)
    image = sheet(tmp_path, {"standardize": True})
    assert image.format == "PNG"
    assert (image.getpixel((50, 60)), image.getpixel((50, 120))) == (0, 255)


def test_the_sheet_stops_growing(tmp_path):
    paths = [f"s{n % 5}/{n}.png" for n in range(2 * MOST_FACES)]
    full = sheet(save_faces(tmp_path, paths[:MOST_FACES])).size
    assert sheet(save_faces(tmp_path, paths)).size == full
