import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import map_coordinates

from sweep.datasets.dataset import load_faces
from sweep.datasets.settings import Preprocess
from sweep.errors import SweepError
from tests.datasets.faces import face

IMAGES = np.stack([face(seed, (60, 50)) // 2 for seed in range(3)])


def plain(image, size, mask, equalize, standardize):
    image = image / 255
    if size:
        resized = Image.fromarray(np.float32(image)).resize(size[::-1], Image.Resampling.BILINEAR)
        image = np.asarray(resized, dtype=float)
    y, x = np.indices(image.shape)
    inside = (((x - 20) / 16) ** 2 + ((y - 18) / 32) ** 2 < 1) | (not mask)
    kept = image[inside]
    if equalize:
        levels = np.round(kept * 255)
        kept = np.array([np.mean(levels <= level) for level in levels])
    if standardize:
        kept = (kept - kept.mean()) / kept.std()
    result = np.zeros(image.shape)
    result[inside] = kept
    return result


@pytest.mark.parametrize("size", [None, (30, 25)])
@pytest.mark.parametrize("mask", [False, {"centre": [20, 18], "axes": [16, 32]}])
@pytest.mark.parametrize("equalize", [False, True])
@pytest.mark.parametrize("standardize", [False, True])
def test_every_combination_equals_a_plain_implementation(size, mask, equalize, standardize):
    settings = Preprocess(size=size, mask=mask, equalize=equalize, standardize=standardize)
    pixels = load_faces(IMAGES, settings)
    expected = [plain(image, size, mask, equalize, standardize) for image in IMAGES]
    np.testing.assert_allclose(pixels.take([0, 1, 2]), expected, atol=1e-12)
    assert pixels.codes.dtype == (np.uint16 if equalize else np.float32 if size else np.uint8)


def test_alignment_equals_bilinear_sampling_through_the_similarity_transform():
    image, left, right = face(0, (200, 200)), np.array([80.5, 70]), np.array([121, 82.25])
    aligned = load_faces([image], Preprocess(align="feret"), np.array([[*left, *right]]))
    across = (right - left) / 70
    down = np.array([-across[1], across[0]])
    y, x = np.indices((150, 130))[..., None]
    source = left + (x - 30) * across + (y - 45) * down
    expected = map_coordinates(image / 255, [source[..., 1], source[..., 0]], order=1)
    np.testing.assert_allclose(aligned.take([0])[0], expected, atol=1e-6)


def test_the_feret_mask_keeps_17244_pixels():
    assert load_faces([face(0, (150, 130))], Preprocess(mask=True)).mask.sum() == 17_244


@pytest.mark.parametrize(
    ("image", "settings", "cause"),
    [
        (np.full((9, 9), 7), {"standardize": True, "size": [5, 4]}, "Blank images.*image 0"),
        (face(0), {"mask": {"centre": [500, 500]}}, "leaves nothing"),
        (np.zeros((2001, 2000), np.uint8), {}, "pixels a face.*\n.*preprocess.size"),
        (face(0), {"align": "feret"}, r"eyes= of shape \(1, 4\)"),
        (face(0)[0], {}, "not images"),
        (face(0) - 300.0, {}, "out of range"),
    ],
)
def test_refusals(image, settings, cause):
    with pytest.raises(SweepError, match=cause):
        load_faces([image], Preprocess(**settings))


def test_alignment_smooths_a_large_photograph_and_keeps_its_geometry():
    y, x = np.indices((1203, 1001))
    ramp = 0.25 + x / 4000 + y / 5000
    eyes = np.array([[300, 400, 720, 400]])  # six times too far apart
    aligned = load_faces([ramp + 0.2 * (-1.0) ** x], Preprocess(align="feret"), eyes).take([0])[0]
    y, x = np.indices((150, 130))
    np.testing.assert_allclose(
        aligned, 0.25 + (120 + 6 * x) / 4000 + (130 + 6 * y) / 5000, atol=1e-3
    )
