"""Roots and sweeps' folders that are moved, copied and backed up."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pytest

from sweep.storage.stored import Stored
from sweep.tracking.session import Tracking
from tests.tracking.stores import RUNS, active, contents, copied_root, sql, tracking


@pytest.fixture
def root(small, tmp_path):
    root = copied_root(small, tmp_path / "root")
    (root / "mlflow.db").unlink()  # so that its runs are first logged from this very place
    tracking(root / "small", page=b"original").log()
    return root


def report_of(folder, store_root):
    summary = json.loads((folder / "tracking.json").read_text())["summary"]
    query = "SELECT artifact_uri FROM runs WHERE run_uuid = ?"
    [(uri,)] = sql(store_root / "mlflow.db", query, summary)
    return Path(unquote(uri.removeprefix("file://")), "report/index.html")


def with_mlflow_settings(folder, **settings):
    stored = Stored.open(folder)
    record = stored.record.model_copy(deep=True)
    record.experiment["mlflow"] |= settings
    return Tracking(replace(stored, record=record), None, dict)


def sweep_anew(folder, like):
    """As if `sweep run` had filled an empty folder, which gives it a new id."""
    shutil.copytree(like, folder)
    (folder / "tracking.json").unlink()
    Stored.open(folder).record.model_copy(update={"id": "new"}).save(Stored.open(folder).folder)
    tracking(folder).after_run()


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_root_writes_only_to_itself(root, tmp_path, move):
    runs, new = active(root), tmp_path / "100% é'"
    move(root, new)
    left_behind = contents(root)
    tracking(new / "small", page=b"logged").log()
    tracking(new / "small", page=b"attached").attach_report()
    report = report_of(new / "small", new)
    assert report.is_relative_to(new) and report.read_bytes() == b"attached"
    assert active(new) == runs
    assert contents(root) == left_behind and root.exists() == (move is shutil.copytree)


def test_a_recorded_store_is_not_recreated_where_its_root_was(root, tmp_path):
    new = root.rename(tmp_path / "new")
    with_mlflow_settings(new / "small", uri=f"sqlite:///{root}/mlflow.db").log()
    assert not root.exists() and len(active(new)) == RUNS


@pytest.mark.parametrize("name", ["small-old", "_old", "archive/small"])
def test_a_renamed_sweep_keeps_its_runs_when_its_place_is_taken(root, small, name):
    runs, uri = active(root), f"sqlite:///{root}/mlflow.db"
    (root / "archive").mkdir()
    renamed = (root / "small").rename(root / name)
    sweep_anew(root / "small", like=small)
    both = active(root)
    assert runs < both and len(both) == 2 * RUNS
    tracking(renamed, uri).log()
    tracking(root / "small").log()
    assert active(root) == both


@pytest.mark.parametrize("place", ["root/backup", "elsewhere/small"])
def test_a_copy_and_its_original_leave_each_others_runs_and_reports_alone(root, tmp_path, place):
    originals, copy = active(root), shutil.copytree(root / "small", tmp_path / place)
    tracking(copy, f"sqlite:///{root}/mlflow.db", b"copy").log()
    copies = active(root) - originals
    assert originals < active(root) and len(copies) == RUNS
    assert report_of(root / "small", root).read_bytes() == b"original"

    with_mlflow_settings(root / "small", max_runs=3).log()
    assert copies < active(root) and len(active(root) & originals) == 4
    tracking(copy, f"sqlite:///{root}/mlflow.db").log()
    assert len(active(root)) == RUNS + 4


def test_a_backup_that_is_put_back_is_logged_again(root):
    shutil.copytree(root / "small", root / "backup")
    with_mlflow_settings(root / "small", max_runs=3).log()
    shutil.rmtree(root / "small")
    tracking((root / "backup").rename(root / "small")).after_run()
    assert len(active(root)) == RUNS


def test_a_sweep_has_the_same_runs_however_its_store_is_reached(root):
    runs = active(root)
    for uri in (f"sqlite+pysqlite:///{root}/mlflow.db", None):  # first as if through a server
        tracking(root / "small", uri).log()
        assert active(root) == runs


def test_runs_that_lack_a_location_stay_with_the_folder_of_the_sweeps_name(root):
    runs = active(root)
    sql(root / "mlflow.db", "DELETE FROM tags WHERE key IN ('sweep.location', 'sweep.state')")
    with_mlflow_settings(shutil.copytree(root / "small", root / "backup"), max_runs=3).log()
    tracking(root / "small").after_run()
    assert runs < active(root) and len(active(root)) == RUNS + 4
