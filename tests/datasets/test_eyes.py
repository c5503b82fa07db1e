from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep.datasets.dataset import load_faces
from sweep.datasets.settings import Preprocess
from sweep.errors import SweepError
from tests.datasets.faces import column, load, refusal, save_faces, seeded, values
from tests.real_data import real_data

ALIGN = {"align": {"size": [15, 13]}}
PATHS = ["ann/a 1.png", "bob/b.png"]
EYES = np.array([[10.5, 15, 28, 17], [12, 16, 30, 14]])
CLEAN = "a 1 10.5 15 28 17\nb 12 16 30 14\n"


@pytest.fixture
def folder(tmp_path):
    return save_faces(tmp_path / "faces", PATHS, (50, 40))


def eye_file(folder, text):
    (folder.parent / "eyes.txt").write_bytes(text.encode())
    return folder.parent / "eyes.txt"


def assert_aligned(dataset, folder):
    expected = load_faces([folder / path for path in PATHS], Preprocess(**ALIGN), EYES)
    np.testing.assert_array_equal(values(dataset), expected.take([0, 1]))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff# eyes\r\n\r\n" + CLEAN.replace("\n", "  \r\n") + "unused 1 2 3 4",
        "a 1.png   10.5 15   28 17   20 25   20 35\nb.sfi 12 16 30 14",
        '"a 1" 10,5 15 28 17\nb\t12 16\t30 14',
        "C:\\faces\\ann\\a 1.png\t10.5\t15\t28\t17\nBOB/b\t12\t16\t30\t14",
        "name;x;y;x;y\na 1;10,5;15;28;17\nb;12;16;30;14",
        "x1,x2,y1,y2,name\n10.5,28,15,17,a 1\n12,30,16,14,b",
        "2\nlefteye_x lefteye_y righteye_x righteye_y nose_x nose_y\n" + CLEAN,
        "a 1 28 17 10.5 15\nb 30 14 12 16",
        CLEAN + CLEAN,
    ],
)
def test_every_spelling_of_a_list_gives_the_same_faces(folder, text):
    assert_aligned(load(folder, ALIGN, eyes=eye_file(folder, text)), folder)


def test_swapped_eyes_are_put_right_and_named(folder, capsys):
    file = eye_file(folder, "a 1 10.5 15 28 17\nb 30 14 12 16")
    assert_aligned(load(folder, ALIGN, eyes=file), folder)
    assert "upright: bob/b.png" in capsys.readouterr().err


def test_manifest_columns(folder):
    (folder / "m.csv").write_text(
        "path;subject;Right Eye X;Right Eye Y;Left Eye X;Left Eye Y\n"
        "ann/a 1.png;ann;28;17;10,5;15\nbob/b.png;bob;30;14;12;16\n"
    )
    assert_aligned(load(folder / "m.csv", ALIGN), folder)


def test_ground_truth_files_give_the_subjects_left(folder, tmp_path, capsys):
    (tmp_path / "truth/00001").mkdir(parents=True)
    for name, (x1, y1, x2, y2) in zip(["a 1.txt", "00001/b.txt"], EYES, strict=True):
        (tmp_path / "truth" / name).write_text(
            f"pose=fa\nleft_eye_coordinates={x2} {y2}\nright_eye_coordinates={x1} {y1}\n"
        )
    assert_aligned(load(folder, ALIGN, eyes=tmp_path / "truth"), folder)
    assert "swapped" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "without eye positions"),
        ("b 12 16 45 14", "outside the image"),
        ("b -1 16 30 14", "outside the image"),
        ("b 16 12 14 30", "not side by side"),
        ("b 0.3 0.3 0.7 0.3", "not side by side"),
        ("b 12 16 30", "not four numbers"),
        ("b 1,024 16 30 14", "not four numbers"),
        ("b 12 16 nan 14", "not four numbers"),
        ("b 12,16 30,14 20,25 20,35", "not four numbers"),
        ("b 12 16 30 14\nb 12 16 31 14", "two different"),
    ],
)
def test_a_refusal_names_the_image_and_only_the_cause(folder, line, cause):
    message = refusal(folder, ALIGN, eyes=eye_file(folder, f"a 1 10 15 28 17\n{line}"))
    assert cause in message and "bob/b.png" in message
    assert "ann" not in message.partition("\n")[2] and message.count("\n- ") == 1


def test_a_name_must_single_out_an_image(folder):
    save_faces(folder, ["ann/b.png"])
    assert "ann/b.png and bob/b.png" in refusal(folder, ALIGN, eyes=eye_file(folder, CLEAN))


def test_images_without_eyes_can_be_skipped_before_counting(folder):
    save_faces(folder, ["ann/c.png"])
    dataset = load(folder, ALIGN, eyes=eye_file(folder, CLEAN), without_eyes="skip")
    assert column(dataset, "path") == PATHS and column(dataset, "subject_images") == [1, 1]


def test_alignment_asks_for_eyes(folder):
    assert "Set data.eyes" in refusal(folder, ALIGN)


@seeded
@given(st.integers(0, len(CLEAN)), st.integers(0, 5), st.text(',;"\n\t\0/.-e 19x', max_size=6))
def test_any_edit_gives_faces_or_a_refusal(folder, at, length, patch):
    file = eye_file(folder, CLEAN[:at] + patch + CLEAN[at + length :])
    with suppress(SweepError):
        assert np.isfinite(values(load(folder, ALIGN, eyes=file))).all()


def test_the_scrapshots_eyes_land_on_their_targets():
    folder = real_data("scrapshots")
    dataset = load(folder, {"align": "feret", "standardize": True}, eyes=folder / "coords.txt")
    mean = values(dataset).mean(axis=0)
    for x in (30, 100):
        around = mean[30:76, x - 15 : x + 16]
        darkest = np.unravel_index(around.argmin(), around.shape)
        assert np.abs(np.subtract(darkest, 15)).max() <= 3
