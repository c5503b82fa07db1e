import tomllib

import pytest

from sweep.datasets.dataset import load_dataset
from sweep.datasets.settings import Data, Preprocess
from sweep.errors import SweepError
from sweep.experiment.starter import starter_text
from tests.datasets.faces import face, save, save_faces
from tests.protocol import designs
from tests.real_data import real_data

PATHS = [f"s{subject}/{subject}-{shot}.png" for subject in range(4) for shot in range(3)]


def started(path, folder, pattern=None):
    """What the written file says, and the data and roles that it gives."""
    written = tomllib.loads(starter_text(path, folder / "faces.toml", pattern))
    data = Data.model_validate(written["data"], context={"folder": folder})
    dataset = load_dataset(data, Preprocess(**written["preprocess"]))
    return written, dataset, designs.split(dataset, **written["protocol"])[0]


def test_a_clean_folder_gets_a_relative_path_and_no_preprocessing(tmp_path):
    written, dataset, split = started(save_faces(tmp_path / 'Zoë\'s "faces"', PATHS), tmp_path)
    assert written["data"]["path"] == 'Zoë\'s "faces"'
    assert dataset.pixels.shape == (12, 12, 10)
    assert (len(split.gallery), len(split.probes["probes"])) == (8, 4)


def test_mixed_sizes_get_the_usual_one(tmp_path):
    save(save_faces(tmp_path, PATHS) / PATHS[0], face(0, (30, 30)))
    assert started(tmp_path, tmp_path)[1].pixels.shape == (12, 12, 10)


def test_large_photographs_are_scaled_down(tmp_path):
    assert started(save_faces(tmp_path, PATHS, (400, 300)), tmp_path)[1].pixels.shape[1:] == (
        128,
        96,
    )


def test_two_images_a_subject_enrol_one(tmp_path):
    split = started(save_faces(tmp_path, [p for p in PATHS if "-2" not in p]), tmp_path)[2]
    assert (len(split.gallery), len(split.probes["probes"])) == (4, 4)


def test_an_eye_file_turns_alignment_on_and_a_list_of_boxes_does_not(tmp_path):
    save_faces(tmp_path, PATHS, (50, 40))
    (tmp_path / "boxes.txt").write_text("".join(f"{path} 10 15 30 16\n" for path in PATHS[1:]))
    assert "align" not in started(tmp_path, tmp_path)[0]["preprocess"]
    (tmp_path / "boxes.txt").rename(tmp_path / "eyes.txt")
    assert started(tmp_path, tmp_path)[1].pixels.shape == (11, 150, 130)


def test_colour_ferets_ground_truths_are_found_on_both_discs(tmp_path):
    for n in range(8):
        disc, name = tmp_path / f"dvd{n // 4}/data", f"0000{n // 2}_930831_f{'ab'[n % 2]}"
        for copy in ("images", "smaller"):
            save(disc / copy / f"{name}.ppm", face(n, (50, 40)))
        (disc / "ground_truths").mkdir(exist_ok=True)
        truth = "left_eye_coordinates=30 15\nright_eye_coordinates=10 15\n"
        (disc / "ground_truths" / f"{name}.txt").write_text(truth)
    assert started(tmp_path, tmp_path, "(^|/)images/")[1].pixels.shape == (8, 150, 130)


def test_an_unclear_layout_needs_a_pattern_which_is_then_kept(tmp_path):
    save_faces(tmp_path, [path[3:] for path in PATHS])
    with pytest.raises(SweepError, match="--pattern"):
        started(tmp_path, tmp_path)
    with pytest.raises(SweepError, match="not a regular expression"):
        started(tmp_path, tmp_path, "(")
    with pytest.raises(SweepError, match="two or more images"):
        started(tmp_path, tmp_path, "(?P<subject>.*)")
    assert started(tmp_path, tmp_path, r"(?P<subject>\d+)-")[2].subjects == ("0", "1", "2", "3")


@pytest.mark.parametrize(
    ("name", "shape", "probe_sets"),
    [
        ("orl", (400, 112, 92), 1),
        ("yale_b", (2414, 192, 168), 5),
        ("scrapshots", (173, 150, 130), 1),
        ("packs/ORL_32x32.mat", (400, 32, 32), 1),
    ],
)
def test_real_sets_run_as_written(tmp_path, name, shape, probe_sets):
    _, dataset, split = started(real_data(name), tmp_path)
    assert (dataset.pixels.shape, len(split.probes)) == (shape, probe_sets)
