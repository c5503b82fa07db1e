import tomllib

import pytest

import sweep
from experiments.benchmarks.harness import write_faces
from sweep.datasets.dataset import load_dataset
from sweep.datasets.settings import Data, Preprocess
from sweep.errors import SweepError
from sweep.experiment.starter import starter_text
from sweep.methods import DEFAULT_METHODS
from tests.datasets.faces import face, save, save_faces
from tests.protocol import designs
from tests.real_data import real_data

PATHS = [f"s{subject}/{subject}-{shot}.png" for subject in range(4) for shot in range(3)]


def started(path, folder, pattern=None):
    """What the written file says, and the data and roles that it gives."""
    settings = tomllib.loads(starter_text(path, folder / "faces.toml", pattern))
    data = Data.model_validate(settings["data"], context={"folder": folder})
    dataset = load_dataset(data, Preprocess(**settings["preprocess"]))
    return settings, dataset, designs.split(dataset, **settings["protocol"])[0]


def written(path, folder):
    file = folder / "faces.toml"
    file.write_text(starter_text(path, file), encoding="utf-8")
    return file


def test_a_clean_folder_gets_a_relative_path_and_no_preprocessing(tmp_path):
    settings, dataset, split = started(save_faces(tmp_path / 'Zoë\'s "faces"', PATHS), tmp_path)
    assert settings["data"]["path"] == 'Zoë\'s "faces"'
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


@pytest.mark.parametrize("size", [(3, 3), (7, 7), (12, 10), (16, 14), (32, 32), (20, 200)])
@pytest.mark.parametrize("paths", [PATHS, [path for path in PATHS if "-2" not in path]])
def test_small_images_and_galleries_get_a_grid_of_which_nothing_is_left_out(tmp_path, size, paths):
    [grid] = sweep.plan(written(save_faces(tmp_path / "faces", paths, size), tmp_path)).grids
    assert grid.study.notices == []
    assert grid.members == ["pca", "2dpca", "histograms", "gabor"][: 4 if min(size) > 3 else 2]


def test_the_grid_runs_on_small_images_with_one_enrolled(ray_session, tmp_path):
    faces = write_faces(tmp_path / "faces", subjects=6, size=(16, 14))
    overrides = {"protocol.enrol": 1, "methods.pca.dims": [5], "mlflow.max_runs": 0}
    results = sweep.run(written(faces, tmp_path), tmp_path / "results", overrides=overrides)
    assert (results.single.features.nunique(), len(results.fusion.delta.unique())) == (6, 11)


def test_deleting_the_grid_as_the_file_says_gives_the_papers(tmp_path):
    file = written(save_faces(tmp_path / "faces", PATHS), tmp_path)
    file.write_text(file.read_text().partition("\n[features]")[0])
    assert tuple(sweep.plan(file).grids[0].study.methods) == DEFAULT_METHODS


GENUINE, IMPOSTOR = "Al_A 1 2\n", "Al_A 1 Bo_B 2\n"


@pytest.mark.parametrize(
    ("lists", "trials"),
    [
        ({"pairs.txt": "2 1\n" + (GENUINE + IMPOSTOR) * 2}, [(2, 2), (2, 2)]),
        ({"pairs.txt": GENUINE + IMPOSTOR + "Cy_C 1 2\nCy_C 1 Di_D 1\n"}, [(2, 2)]),
        (
            {
                "pairsDevTrain.txt": (GENUINE + IMPOSTOR) * 2,
                "pairsDevTest.txt": GENUINE + IMPOSTOR,
            },
            [(4, 2)],
        ),
    ],
)
def test_a_pair_list_is_followed_from_the_images_folder_or_the_one_above(tmp_path, lists, trials):
    names = [f"{who}_000{n}.png" for who in ("Al_A", "Bo_B", "Cy_C", "Di_D") for n in (1, 2)]
    faces = save_faces(tmp_path / "set/faces", names)
    save(faces / "Not_Listed_0001.png", face(0, (30, 30)))
    for name, text in lists.items():
        (faces.parent / name).write_text(text)
    for data in (faces, faces.parent):
        [grid] = sweep.plan(written(data, tmp_path)).grids
        parts = [scenario.named.trials.parts for scenario in grid.scenarios]
        assert [tuple(p.n_genuine + p.n_impostor for p in own) for own in parts] == trials
        assert grid.members == ["2dpca", "histograms", "gabor"]
        assert grid.study.notices == [] and grid.study.experiment.preprocess.size is None


@pytest.mark.slow
def test_the_winners_on_yale_b_cope_with_its_hardest_lighting(yale_b_starter):
    outcomes = sweep.load(yale_b_starter).answer().probe_sets
    assert max(outcomes[name].overall.metrics["eer"] for name in ("subset4", "subset5")) <= 0.03
