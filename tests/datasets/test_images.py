import bz2
import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from sweep.datasets.dataset import load_faces
from sweep.datasets.images import pillow_quiet, pixel_digest, read_grey, read_size
from sweep.datasets.problems import Fault
from sweep.datasets.settings import Preprocess
from tests.datasets.faces import face, save, seeded
from tests.real_data import real_data

FACE = face(0, (24, 20))
GREY = Image.fromarray(FACE)
DEEP = Image.fromarray(FACE.astype(np.uint16) * 257)
FORMATS = ["PPM", "PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP"]


def encoded(image, format):
    stream = io.BytesIO()
    image.save(stream, format)
    return stream.getvalue()


def codes_of(file):
    return load_faces([file], Preprocess()).codes[0]


def inverted_palette():
    image = Image.frombytes("P", GREY.size, (255 - FACE).tobytes())
    image.putpalette([level for level in range(255, -1, -1) for _ in "rgb"])
    return image


@pytest.mark.parametrize(
    ("name", "image"),
    [
        *((f"a.{ending}", GREY) for ending in ("pgm", "png", "gif", "bmp", "tif", "webp", "happy")),
        *((f"a.{ending}", GREY.convert("RGB")) for ending in ("ppm", "png", "bmp")),
        *((f"a.{ending}", DEEP) for ending in ("pgm", "png", "tif")),
        ("a", GREY),
        ("a.png", inverted_palette()),
        ("a.png", GREY.convert("RGBA")),
        ("a.png", GREY.convert("LA")),
        ("a.tif", GREY.convert("CMYK")),
        ("a.tif", Image.fromarray((FACE / 255).astype(np.float32))),
    ],
)
def test_every_lossless_form_gives_the_same_pixels(tmp_path, name, image):
    grey = codes_of(save(tmp_path / name, image, lossless=True))
    np.testing.assert_array_equal(grey, FACE, strict=True)
    assert pixel_digest(grey) == pixel_digest(FACE)


@pytest.mark.parametrize(
    "content",
    [
        bz2.compress(encoded(GREY.convert("RGB"), "PPM")),
        encoded(GREY, "PPM") + b"\n",
        b"P2\r\n# a remark\r\n20 24\r\n255\r\n" + " ".join(map(str, FACE.ravel())).encode(),
        encoded(GREY, "BMP"),
    ],
    ids=["bz2", "last newline", "plain text", "wrong extension"],
)
def test_the_content_counts_and_not_the_name(tmp_path, content):
    (tmp_path / "a.pgm").write_bytes(content)
    np.testing.assert_array_equal(read_grey(tmp_path / "a.pgm"), FACE)


@pytest.mark.parametrize("name", ["a.png", "a.pgm", "a.tif"])
def test_sixteen_bits_are_kept(tmp_path, name):
    deep = FACE.astype(np.uint16) * 250 + 3
    np.testing.assert_array_equal(codes_of(save(tmp_path / name, deep)), deep, strict=True)


def test_colour_becomes_grey_by_pillows_weights(tmp_path):
    colour = face(1, (9, 8, 3))
    grey = read_grey(save(tmp_path / "a.png", colour))
    np.testing.assert_allclose(grey, colour @ [0.299, 0.587, 0.114], atol=0.51)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp", "a.jpg"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_orientation_is_applied_once(tmp_path, name, orientation, turns):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    options = {"quality": 100} if name == "a.jpg" else {"lossless": True}
    file = save(tmp_path / name, np.rot90(FACE, turns), exif=exif, **options)
    np.testing.assert_allclose(read_grey(file).astype(int), FACE, atol=2 * (name == "a.jpg"))
    assert read_size(file) == FACE.shape


@pytest.mark.parametrize("format", FORMATS)
def test_truncated_files_are_refused(tmp_path, format):
    content = encoded(GREY, format)
    (tmp_path / "a").write_bytes(content[: len(content) * 3 // 4])
    with pytest.raises(Fault, match="Truncated"):
        read_grey(tmp_path / "a")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (encoded(GREY, "PPM").replace(b"\n", b"\r\n"), "text-mode"),
        (b"P5\r\n2 1\r\n255\r\na\n", "text-mode"),
        (b"version https://git-lfs.example/spec/v1\n", "Git LFS"),
        (b"", "Truncated"),
        (b"<html>Not found</html>", "Not images"),
        (b"P5 9000 9000 255 ", "Over the limit"),
        (b"P5 900000 900000 255 ", "Over the limit"),
    ],
    ids=range(7),
)
def test_bad_files_are_refused_with_their_cause(tmp_path, content, cause):
    (tmp_path / "a.pgm").write_bytes(content)
    with pytest.raises(Fault, match=cause):
        read_grey(tmp_path / "a.pgm")


def test_a_stack_of_faces_is_not_taken_for_its_first(tmp_path):
    file = save(tmp_path / "a.tif", GREY, save_all=True, append_images=[GREY.rotate(180)])
    with pytest.raises(Fault, match="several images"):
        read_grey(file)
    save(file, GREY, save_all=True, append_images=[GREY.resize((5, 6))])
    np.testing.assert_array_equal(read_grey(file), FACE)


def test_real_damage_is_refused():
    for file in real_data("damaged").iterdir():
        with pytest.raises(Fault, match="Git LFS" if "lfs" in file.name else "text-mode"):
            read_grey(file)


def test_the_digest_sees_pixels_and_shape():
    assert len(set(map(pixel_digest, [FACE, FACE.reshape(20, 24), FACE[::-1]]))) == 3


@seeded
@given(st.sampled_from(FORMATS), st.integers(0, 150), st.binary(max_size=4))
def test_any_corruption_gives_pixels_or_a_fault(tmp_path, format, at, patch):
    content = encoded(GREY, format)
    (tmp_path / "a").write_bytes(content[:at] + patch + content[at + 2 :])
    with pillow_quiet(), suppress(Fault):
        assert read_grey(tmp_path / "a").ndim == 2
