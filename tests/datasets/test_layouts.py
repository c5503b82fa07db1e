import bz2
import re
import unicodedata
from datetime import date

import pytest

from tests.datasets.faces import column, load, refusal, save_faces


@pytest.mark.parametrize(
    ("paths", "subjects"),
    [
        ("s2/1.pgm s2/2.pgm s10/1.pgm", "s2 s2 s10"),
        ("unpacked/007/1.png unpacked/7/1.png unpacked/NA/1.png", "007 7 NA"),
        ("ann/left_1.png ann/right_1.png bob/left_1.png", "ann ann bob"),
        ("test/ann/1.png train/ann/1.png train/bob/1.png", "ann ann bob"),
        ("subject01.happy subject01.sad.gif subject02.happy", "subject01 subject01 subject02"),
        ("test/subject01.happy train/subject02.sad", "subject01 subject02"),
        ("Al_Gore_0001.jpg Al_Gore_0002.jpg Zoë_O'Neil_0001.jpg", "Al_Gore Al_Gore Zoë_O'Neil"),
        ("all/s1_1.png all/s1_2.png all/s2_1.png", "s1 s1 s2"),
        ("m-001-01.bmp m-001-02.bmp w-001-01.bmp", "m-001 m-001 w-001"),
        ("00001aa.pgm 00001ab.pgm 00002aa.pgm", "00001 00001 00002"),
    ],
)
def test_known_layouts(tmp_path, paths, subjects):
    dataset = load(save_faces(tmp_path, paths.split()))
    assert column(dataset, "path") == paths.split()
    assert column(dataset, "subject") == subjects.split()


@pytest.mark.parametrize(
    "paths",
    [
        "1.png 2.png 3.png",
        "1_1.png 1_2.png 2_1.png",
        "s1_1_1.png s1_2_1.png s2_1_1.png",
        "IMG_0001.jpg IMG_0002.jpg DSC_0001.jpg",
        "ann_happy_1.png ann_sad_1.png bob_happy_1.png bob_sad_1.png",
        "ann/day1/1.png ann/day2/1.png bob/day1/1.png",
        "ann/1.png ann/old/1.png bob/1.png",
        "day1/subject01.sad day1/subject02.sad day2/subject01.sad",
        "train/1.png test/1.png",
    ],
)
def test_ambiguous_layouts_ask_for_a_pattern(tmp_path, paths):
    message = refusal(save_faces(tmp_path, paths.split()))
    assert "Give a pattern" in message
    assert any(path in message for path in paths.split())


def test_an_offered_pattern_works(tmp_path):
    save_faces(tmp_path, ["ann/day1/1.png", "ann/day2/1.png", "bob/day1/1.png"])
    pattern = re.search(r"'(.*)' gives the subjects ann, bob", refusal(tmp_path))[1]
    assert column(load(tmp_path, pattern=pattern), "subject") == ["ann", "ann", "bob"]


def test_yale_b_without_its_strays(tmp_path, capsys):
    names = ["A+000E+00.pgm", "A-005E+10.pgm", "A+010E-20.pgm", "_Ambient.pgm", "A+020E+10.pgm.bad"]
    dataset = load(save_faces(tmp_path, [f"yaleB01/yaleB01_P00{name}" for name in names]))
    assert column(dataset, "azimuth") == [0, 10, -5]
    assert column(dataset, "elevation") == [0, -20, 10]
    assert "Left out 2 images" in capsys.readouterr().err


def test_grey_and_colour_feret_names(tmp_path):
    save_faces(tmp_path, ["00001_930831_hl_a.ppm", "00002fa001d_931230.tif", "00002bk010_960521"])
    colour = tmp_path / "00001_930831_hl_a.ppm"
    colour.with_suffix(".ppm.bz2").write_bytes(bz2.compress(colour.read_bytes()))
    assert "there twice" in refusal(tmp_path)
    colour.unlink()
    dataset = load(tmp_path)
    assert column(dataset, "subject") == ["00001", "00002", "00002"]
    assert column(dataset, "pose") == ["hl", "bk", "fa"]
    assert column(dataset, "frontal") == [False, True, True]
    assert column(dataset, "date") == [date(1993, 8, 31), date(1996, 5, 21), date(1993, 12, 30)]
    assert column(load(tmp_path, pattern="fa"), "date") == [date(1993, 12, 30)]


def test_a_pattern_selects_files_and_gives_columns(tmp_path):
    save_faces(tmp_path, ["07_a+5.png", "7_b-10.png", "other.png"])
    dataset = load(tmp_path, pattern=r"(?P<subject>\d+)_(?P<Kind>.)(?P<angle>[+-]\d+)")
    assert dataset.table.to_pydict() == {
        "path": ["07_a+5.png", "7_b-10.png"],
        "subject": ["07", "7"],
        "subject_images": [1, 1],
        "kind": ["a", "b"],
        "angle": [5, -10],
    }
    assert "matches none of the 3 images" in refusal(tmp_path, pattern="jpg")
    assert "without a subject: other.png" in refusal(tmp_path, pattern=r"(?P<subject>\d*)")


def test_strays_are_passed_over_with_a_count(tmp_path, capsys):
    strays = ["__MACOSX/a/1.png", ".thumbnails/1.png", "a/._1.png", "results/x/report/det.png"]
    save_faces(tmp_path, ["a/1.png", "b/1", *strays])
    (tmp_path / "a/Thumbs.db").write_bytes(b"\xd0\xcf\x11\xe0")
    (tmp_path / "README").write_text("P1 is the first person")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert column(load(tmp_path), "path") == ["a/1.png", "b/1"]
    assert "Passed over 7 hidden or non-image files" in capsys.readouterr().err


def test_accents_from_macos_match_typed_ones(tmp_path):
    save_faces(tmp_path, [unicodedata.normalize("NFD", "José/1.png"), "Zoe/1.png"])
    assert column(load(tmp_path, columns={"is": "subject = 'José'"}), "is") == [True, False]


@pytest.mark.parametrize("pattern", ["(^|/)images/", r"images/(\d+/)?(?P<subject>\d{5})"])
def test_colour_feret_is_taken_without_its_grey_copies(tmp_path, pattern):
    colour = [f"dvd1/data/images/0000{n}/0000{n}_930831_fa.ppm" for n in (1, 2)]
    grey = [f"dvd2/gray_feret_cd1/data/images/0000{n}fa010_93083{n % 2}.tif" for n in (1, 2)]
    smaller = [path.replace("images", "smaller") for path in colour]
    save_faces(tmp_path, [*colour, *smaller, *grey, "x/images/00001fa010_930831.tif"])
    assert "'(^|/)images/'" in refusal(tmp_path)
    assert column(load(tmp_path, pattern=pattern), "path") == colour
    assert column(load(tmp_path, pattern="gray_feret"), "path") == grey
