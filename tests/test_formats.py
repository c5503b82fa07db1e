"""Results that released versions stored, from synthetic faces. Never regenerate them."""

import shutil
from pathlib import Path

import pytest

import sweep
from sweep.storage.record import FORMAT
from tests import plain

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


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "sweep.json").write_text('{"format": 999}')
    with pytest.raises(sweep.SweepError, match="Upgrade"):
        sweep.load(tmp_path)
