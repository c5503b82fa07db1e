"""Results that released versions stored, from synthetic faces. Never regenerate them."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import sweep
from sweep.storage.folder import Folder
from sweep.storage.migration import migrate
from sweep.storage.record import FORMAT
from sweep.storage.stored import read_record
from tests import plain
from tests.sweeps import table

FORMATS = Path(__file__).with_name("formats")


def test_the_current_format_has_a_folder():
    assert (FORMATS / str(FORMAT) / "sweep.json").exists()


def test_format_1_opens_whole(tmp_path):
    results = sweep.load(shutil.copytree(FORMATS / "1", tmp_path / "old"))
    assert (len(results.single), results.single.eer.sum()) == (12, pytest.approx(2.11666667))
    assert (len(results.fusion), results.fusion.eer.sum()) == (48, pytest.approx(8.86666667))
    assert set(results.query("FROM roles").role) == {"train", "gallery", "probe"}
    assert (len(results.query("FROM images")), len(results.query("FROM selection"))) == (36, 8)
    best = results.best()
    assert list(best.winner) == ["pca_fs", "2dlda", "fusion", "logistic"]
    assert list(best.eer) == pytest.approx([1 / 6, 17 / 60, 1 / 6, 17 / 120])

    scores = results.scores("2dlda", repeat=1).query("part == 'eval'")
    own = scores.probe_subject == scores.claimed_subject
    row = results.single.query("method == '2dlda' and repeat == 1 and part == 'eval'")
    assert plain.eer(scores.score[own], scores.score[~own])[0] == pytest.approx(row.eer.item())
    assert results.log() == 9
    assert "28.33" in Path(results.report()).read_text(encoding="utf-8")


def test_format_1_gets_todays_columns_and_recomputes_its_rows(tmp_path):
    results = sweep.load(shutil.copytree(FORMATS / "1", tmp_path / "old"))
    new = results.single[["method", "enrol", "features", "pooling", "cohort_norm", "n_failed"]]
    assert set(map(tuple, new.fillna("-").to_numpy())) == {
        ("2dlda", 2, "plain", "-", "none", 0),
        ("pca_fs", 2, "plain", "nearest", "none", 0),
    }
    assert set(results.best("rank5").enrol) == {2}
    assert results.refit("fusion").subjects == tuple(f"s{number}" for number in range(1, 7))
    assert {file.name: file.read_bytes() for file in (tmp_path / "old/single").iterdir()} == {
        file.name: file.read_bytes() for file in (FORMATS / "1/single").iterdir()
    }


def test_format_1_is_extended_and_keeps_its_rows(ray_session, tmp_path):
    old = shutil.copytree(FORMATS / "1", tmp_path / "1")
    before = sweep.load(old).single
    more = {"features": {"plain": [], "flat": ["equalize"]}, "protocol.probes.late": "shot > 1"}
    more["protocol.probes.probes"] = "true"
    assert sweep.plan(old / "experiment.toml", tmp_path).single_rows_left == 0
    assert sweep.plan(old / "experiment.toml", tmp_path, overrides=more).single_rows_left == 3 * 12
    with pytest.raises(sweep.SweepError, match="roles changed"):
        sweep.plan(old / "experiment.toml", tmp_path, overrides={"protocol.seed": 1})

    after = sweep.run(old / "experiment.toml", tmp_path, overrides=more)
    fresh = sweep.run(FORMATS / "1/experiment.toml", tmp_path / "fresh", overrides=more)
    kept = after.query("FROM single WHERE features = 'plain' AND probe_set = 'probes' ORDER BY ALL")
    assert kept[["config_id", "eer_threshold"]].equals(before[["config_id", "eer_threshold"]])
    for name in ("single", "fusion"):  # to rounding, as the stored rows are from another processor
        pd.testing.assert_frame_equal(table(old, name), table(fresh.folder, name))
    assert not (old / "superseded").exists()


def test_a_migration_that_was_cut_off_can_be_read_and_finished(ray_session, tmp_path):
    old = shutil.copytree(FORMATS / "1", tmp_path / "1")
    before = sweep.load(old).single
    migrate(Folder.at(old), read_record(Folder.at(old)))
    shutil.copy(max((FORMATS / "1/single").iterdir()), old / "single")
    pd.testing.assert_frame_equal(sweep.load(old).single, before)
    pd.testing.assert_frame_equal(sweep.run(old / "experiment.toml", tmp_path).single, before)


def test_format_2_opens_whole(tmp_path):
    results = sweep.load(shutil.copytree(FORMATS / "2", tmp_path / "2"))
    assert (len(results.single), results.single.eer.sum()) == (32, pytest.approx(6.03780864))
    assert (len(results.fusion), results.fusion.eer.sum()) == (24, pytest.approx(4.09567901))
    assert set(results.query("FROM roles").role) == {"train", "gallery", "probe", "cohort"}
    best = results.best().query("enrol == 2")
    assert list(best.winner) == ["pca_fs", "histograms", "fusion", "logistic"]
    assert list(best.eer) == pytest.approx([5 / 48, 1 / 3, 5 / 48, 1 / 8])

    scores = results.scores("histograms", repeat=1, enrol=2).query("part == 'eval'")
    own = scores.probe_subject == scores.claimed_subject
    row = results.single.query("config_id == @best.config_id.iloc[1] and enrol == 2")
    row = row.query("repeat == 1 and part == 'eval'")
    assert plain.eer(scores.score[own], scores.score[~own])[0] == pytest.approx(row.eer.item())
    assert len(results.refit(enrol=3).subjects) == 6
    assert results.log() == 11
    assert "33.33" in Path(results.report()).read_text(encoding="utf-8")
    assert sweep.plan(tmp_path / "2/experiment.toml", tmp_path).single_rows_left == 0


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "sweep.json").write_text('{"format": 999}')
    with pytest.raises(sweep.SweepError, match="Upgrade"):
        sweep.load(tmp_path)


def test_format_1_is_planned_with_the_best_members(tmp_path):
    old = shutil.copytree(FORMATS / "1", tmp_path / "1")
    plan = sweep.plan(old / "experiment.toml", tmp_path, overrides={"fusion.members": "best"})
    assert (plan.single_rows_left, plan.fusion_rows_left) == (0, 0)
