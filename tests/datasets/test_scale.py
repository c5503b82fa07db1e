import pickle

import numpy as np
import pytest

from sweep.datasets.dataset import load_faces
from sweep.datasets.scale import Extent, Range
from sweep.datasets.settings import Preprocess
from sweep.errors import SweepError
from tests.datasets.faces import face, load, refusal, save, values

# Only the first image reaches white.
FACES = np.stack([face(seed, (24, 20)) // (1 + seed % 3) for seed in range(6)])
FACES[0, 0, :2] = 0, 255


def folder(place, images, suffix):
    for number, image in enumerate(images):
        save(place / f"s{number // 2}/{number}.{suffix}", image)
    return place


def in_memory(images, preprocess=None):
    return load(None, preprocess, arrays={"images": images, "subjects": [1, 1, 2, 2, 3, 3]})


@pytest.mark.parametrize(
    ("images", "suffix"),
    [
        (np.float32(FACES / 235), "tif"),
        (np.float32(FACES / 255 * 1.14), "tif"),
        (np.float32(FACES * 1.1), "tif"),
        *((FACES.astype(np.uint16) * factor, "png") for factor in (1, 4, 16, 64, 257)),
    ],
    ids=range(8),
)
def test_floats_and_shallow_16_bit_data_give_the_8_bit_pixels(tmp_path, images, suffix):
    equalize = {"equalize": True}
    for dataset in (load(folder(tmp_path, images, suffix), equalize), in_memory(images, equalize)):
        np.testing.assert_array_equal(values(dataset), values(in_memory(FACES, equalize)))
        assert dataset.digests == in_memory(FACES).digests


@pytest.mark.parametrize(
    ("images", "white"),
    [
        (FACES / 300, 1),
        (FACES * 0.7, 255),
        (FACES // 8 * 1.0, 255),
        (FACES.astype(np.uint16) * 16 + 15, 4095),
        (FACES.astype(np.uint16) * 70 + 1, 65535),
    ],
    ids=range(5),
)
def test_data_below_the_white_of_its_depth_is_not_stretched(images, white):
    np.testing.assert_allclose(values(in_memory(images)), images / white, rtol=1e-6)


@pytest.mark.parametrize("low", [0, -0.001, -0.02, -0.5])
def test_the_scale_never_jumps(low):
    peaks = np.geomspace(0.5, 1e5, 2500)  # half a percent apart
    spans = np.array([Range.holding([Extent(low * p, p, False, True)]).span for p in peaks])
    assert np.abs(np.diff(np.log(spans))).max() < 0.07
    assert (spans >= peaks).all() and (spans < 4.1 * peaks * (1 - low)).all()


@pytest.mark.parametrize("white", [1, 255])
def test_a_pixel_just_outside_the_range_changes_little(white):
    for pixel in (-0.001, 1.001):
        images = FACES / 300 * white
        images[1, 0, 0] = pixel * white
        np.testing.assert_allclose(values(in_memory(images))[2], FACES[2] / 300, atol=0.005)


def test_an_image_on_another_scale_is_named(capsys):
    images = FACES / 255
    images[3] *= 255
    assert "far beyond those of the other images: row4" in refusal(
        None, arrays={"images": images, "subjects": range(6)}
    )
    images = FACES * 1.0
    images[3] /= 255
    assert values(in_memory(images))[3].max() < 0.004
    assert "nearly black on the scale of the others: row4" in capsys.readouterr().err


@pytest.mark.parametrize(
    "images",
    [FACES, FACES / 235, FACES * 0.9, FACES.astype(np.uint16) * 15, FACES / 100 - 1.0],
    ids=range(5),
)
def test_new_images_get_the_sweeps_scale_one_by_one(images):
    dataset = in_memory(images)
    scale = pickle.loads(pickle.dumps(dataset.scale))
    for image, expected in zip(images, values(dataset), strict=True):
        new = load_faces([image], Preprocess(), scale=scale)
        np.testing.assert_array_equal(new.take([0])[0], expected)


@pytest.mark.parametrize("swept", [FACES, FACES * 1.0, FACES.astype(np.uint16) * 16], ids=range(3))
def test_new_images_may_be_8_bit_or_floats_from_0_to_1(swept):
    floats = FACES[0] / 255
    floats[0, :2] = -0.01, 1.001
    new = load_faces([FACES[0], floats], Preprocess(), scale=in_memory(swept).scale)
    np.testing.assert_allclose(new.take([0, 1]), FACES[[0, 0]] / 255, atol=0.0011)
    equalized = load_faces([FACES[0], floats], Preprocess(equalize=True)).take([0, 1])
    np.testing.assert_array_equal(*equalized)


def test_new_colour_arrays_are_read_as_colour_files_are(tmp_path):
    colour = face(0, (9, 8, 4))
    images = [save(tmp_path / "a.png", colour), colour, colour[..., :3] / 255, colour / 255.001]
    file, *arrays, inexact = load_faces(images, Preprocess()).take(slice(None))
    np.testing.assert_array_equal(arrays, [file, file])
    np.testing.assert_allclose(inexact, file, atol=0.51 / 255)
    with pytest.raises(SweepError, match="Give a list"):
        load_faces(colour, Preprocess(size=[4, 4]))
