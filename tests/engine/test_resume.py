"""Running again, with the experiment or the data changed."""

import shutil

import pandas as pd
import pytest
from PIL import Image

import sweep
from sweep.datasets.readers.synthetic import Synthetic, generate
from sweep.engine.cluster import Cluster
from tests.sweeps import SMALL, assert_same_rows, table

pytestmark = pytest.mark.usefixtures("ray_session")

RANDOM = {"protocol.order": "random"}
EDITS = {
    "more dimensions": {"methods.2dpca.dims": [1, 2, 3, 14], "methods.pca.dims": [5, 10, 20]},
    "fewer dimensions": {"methods.2dpca.dims": [2], "methods.csa.dims": [6]},
    "other dimensions": {"methods.2dlda.dims": [3, 4], "methods.csa.dims": [5, 6]},
    "more repeats": {"protocol.repeats": 2},
    "another rank": {"metrics.ranks": [1, 5, 7]},
    "finer step and another norm": {"fusion.step": 0.125, "fusion.norms": ["minmax", "zscore"]},
    "best members": {"fusion.members": "best", "metrics.select": "rank5"},
    "two members": {"fusion.methods": ["csa", "pca"]},
    "no fusion": {"fusion.methods": []},
}


@pytest.fixture(scope="module")
def first(ray_session, tmp_path_factory):
    root = tmp_path_factory.mktemp("first")
    sweep.run(SMALL, root, overrides=RANDOM)
    return root / "small"


def trials(rows):
    return set(zip(rows.repeat, rows.probe_set, rows.part, rows.config_id, strict=True))


@pytest.mark.parametrize(
    "edit",
    [pytest.param(e, marks=() if e == "other dimensions" else pytest.mark.slow) for e in EDITS],
)
def test_an_edited_experiment_gives_the_rows_of_a_fresh_run(edit, first, tmp_path):
    overrides, again = RANDOM | EDITS[edit], shutil.copytree(first, tmp_path / "again/small")
    left = sweep.plan(SMALL, again.parent, overrides=overrides)
    resumed = sweep.run(SMALL, again.parent, overrides=overrides)
    fresh = sweep.run(SMALL, tmp_path, overrides=overrides)

    assert_same_rows(again, tmp_path / "small")
    assert resumed.answer() == fresh.answer()
    for name, planned in (("single", left.single_rows_left), ("fusion", left.fusion_rows_left)):
        before, after = trials(table(first, name)), trials(resumed.query(f"FROM {name}"))
        old = again / "superseded" / name
        moved = trials(pd.read_parquet(old)) if old.exists() else set()
        if edit == "another rank":
            assert (moved, planned) == (before, len(after))
        else:
            assert (moved, planned) == (before - after, len(after - before))

    sweep.run(SMALL, again.parent, overrides=RANDOM)
    assert_same_rows(again, first)


def test_a_finished_sweep_runs_no_task(first, tmp_path, monkeypatch):
    again = shutil.copytree(first, tmp_path / "small")
    monkeypatch.delattr(Cluster, "call")
    assert sweep.run(SMALL, tmp_path, overrides=RANDOM).answer() == sweep.load(first).answer()
    assert_same_rows(again, first)


def test_a_file_copied_by_hand_doubles_no_row(first, tmp_path):
    again = shutil.copytree(first, tmp_path / "small")
    shutil.copy(next((again / "fusion").iterdir()), again / "fusion/copy.parquet")
    sweep.run(SMALL, tmp_path, overrides=RANDOM)
    assert_same_rows(again, first)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"preprocess.equalize": True}, "preprocess.equalize was False and is now True"),
        ({"protocol.seed": 1}, r"roles changed \(protocol.seed was 0 and is now 1"),
        ({"protocol.holdout": 0}, "protocol.holdout was 0.5"),
        ({"protocol.enrol": 3}, "protocol.enrol was 2 and is now 3"),
        ({"protocol.probes.hard": "shot = 1"}, "protocol.probes.hard was"),
        ({"data.synthetic.subjects": 13}, r"images changed \(new: "),
    ],
)
def test_changed_inputs_are_refused_by_name(change, message, first):
    before = {file: file.read_bytes() for file in first.rglob("*") if file.is_file()}
    with pytest.raises(sweep.SweepError, match=message):
        sweep.run(SMALL, first.parent, overrides=RANDOM | change)
    assert all(file.read_bytes() == content for file, content in before.items())


def test_a_retouched_image_is_named_but_a_moved_folder_is_no_change(tmp_path):
    listing, images = generate(Synthetic(subjects=4, size=(12, 12)))
    for path, image in zip(listing["path"].to_pylist(), images, strict=True):
        (tmp_path / "faces" / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "faces" / path)
    settings = {"name": "faces", "methods.pca.dims": [3]}
    sweep.run(tmp_path / "faces", tmp_path / "results", overrides=settings)
    moved = (tmp_path / "faces").rename(tmp_path / "moved")
    assert sweep.plan(moved, tmp_path / "results", overrides=settings).single_rows_left == 0
    Image.fromarray(image // 2).save(moved / path)
    with pytest.raises(sweep.SweepError, match=f"other pixels: {path}"):
        sweep.run(moved, tmp_path / "results", overrides=settings)


def test_a_folder_of_other_files_is_not_taken_over(tmp_path):
    (tmp_path / "small/single").mkdir(parents=True)
    with pytest.raises(sweep.SweepError, match="holds other files"):
        sweep.run(SMALL, tmp_path)


def test_added_repeats_select_as_a_fresh_run_does(tmp_path):
    settings = RANDOM | {"methods": {"pca_fs": {}, "pca": {"dims": [2]}}}
    sweep.run(SMALL, tmp_path / "again", overrides=settings)
    more = settings | {"protocol.repeats": 4}
    again, fresh = (sweep.run(SMALL, tmp_path / r, overrides=more) for r in ("again", "fresh"))
    pd.testing.assert_frame_equal(again.query("FROM selection"), fresh.query("FROM selection"))
    assert_same_rows(again.folder, fresh.folder)


def test_lost_scores_come_back_and_moved_images_can_be_named(first, tmp_path):
    again = shutil.copytree(first, tmp_path / "small")
    shutil.rmtree(again / "scores")
    sweep.run(SMALL, tmp_path, overrides=RANDOM)
    other_grid = SMALL | {"methods": {"lda": {}}, "fusion": {}}
    for config in ("fusion", "csa-4-concat-svm-linear-10", "csa-6-concat-svm-linear-10"):
        scores = sweep.load(again, other_grid).scores(config, "easy")
        pd.testing.assert_frame_equal(scores, sweep.load(first).scores(config, "easy"))
