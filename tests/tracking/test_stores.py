"""Stores that are older, damaged, tidied by their user, or keep their files elsewhere."""

import json
import logging
import os
import shutil
import sys

import pytest
from alembic import command
from mlflow import MlflowClient, __version__
from mlflow.store.db.utils import _get_alembic_config
from mlflow.store.tracking.dbmodels.initial_models import Base
from sqlalchemy import create_engine

from sweep import SweepError
from sweep.storage.folder import Folder
from sweep.tracking import sqlite_file, ui
from sweep.tracking.environment import server_environment
from sweep.tracking.session import show, warm_up
from sweep.tracking.store import Store
from tests.tracking.stores import RUNS, active, copied_root, sql, through_the_client, tracking

MLFLOW_3_1 = "bda7b8c39065"


@pytest.fixture
def root(small, tmp_path):
    return copied_root(small, tmp_path / "root")


@pytest.fixture(scope="module")
def older(tmp_path_factory):
    """A store as MLflow 3.1 makes it, with a run of the user's."""
    file = tmp_path_factory.mktemp("older") / "mlflow.db"
    engine = create_engine(f"sqlite:///{file}")
    Base.metadata.create_all(engine)
    engine.dispose()
    command.upgrade(_get_alembic_config(f"sqlite:///{file}"), MLFLOW_3_1)
    sql(file, "INSERT INTO runs (run_uuid, lifecycle_stage) VALUES ('theirs', 'active')")
    return file


@pytest.mark.parametrize("how", ["uri", "driver", "environment", "in the root"])
def test_no_way_of_opening_a_users_older_store_changes_it(how, root, older, monkeypatch, capsys):
    file = shutil.copy(older, root / ("mlflow.db" if how == "in the root" else "theirs.db"))
    uri = {"uri": f"sqlite:///{file}", "driver": f"sqlite+pysqlite:///{file}"}.get(how)
    if how == "environment":
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{file}")
    monkeypatch.setattr(ui.subprocess, "Popen", None)
    sweep, store = tracking(root / "small", uri), Store.choose(uri, Folder.at(root))

    warm_up(uri, Folder.at(root))
    sweep.attach_report()
    sweep.after_run()
    said = capsys.readouterr().err
    assert "mlflow db upgrade" in said and "The results are complete" in said
    for attempt in (sweep.log, lambda: show([sweep], None), lambda: ui.show({store: {}}, None)):
        with pytest.raises(SweepError, match="from an MLflow older than"):
            attempt()
    assert file.read_bytes() == older.read_bytes()


def test_the_ui_server_is_told_of_no_other_store(monkeypatch):
    for kind in ("TRACKING", "REGISTRY_STORE", "TRACE_STORE", "WORKSPACE_STORE"):
        monkeypatch.setenv(f"MLFLOW_{kind}_URI", "sqlite:///theirs.db")
    assert "sqlite:///theirs.db" not in server_environment("sqlite:///ours.db").values()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE alembic_version SET version_num = 'future'", "from an MLflow newer than"),
        ("DROP TABLE alembic_version", "not those of an MLflow store"),
    ],
)
def test_an_unknown_schema_is_left_alone(root, change, message):
    sql(file := root / "mlflow.db", change)
    before = file.read_bytes()
    with pytest.raises(SweepError, match=message):
        tracking(root / "small").log()
    assert file.read_bytes() == before


def test_an_older_store_of_nothing_but_sweeps_is_upgraded_and_kept(root, older):
    file = shutil.copy(older, root / "mlflow.db")
    sql(file, "INSERT INTO tags VALUES ('sweep.folder', 'another', 'theirs')")
    before = file.read_bytes()
    assert tracking(root / "small").log() == RUNS - 1
    assert len(active(root) - {"theirs"}) == RUNS == len(active(root)) - 1
    assert (root / "mlflow.db.older-1").read_bytes() == before


def zeroed(data):
    return data[:-40_960] + bytes(40_960)


@pytest.mark.parametrize("damage", [lambda d: d[: len(d) // 2], lambda d: d[:50], zeroed])
def test_a_damaged_store_is_set_aside_unless_it_was_named(root, damage):
    file = root / "mlflow.db"
    tracking(root / "small").log()  # up to date, and MLflow has connections to it
    file.write_bytes(damaged := damage(file.read_bytes()))
    with pytest.raises(SweepError, match="is damaged"):
        tracking(root / "small", f"sqlite:///{file}").log()
    assert file.read_bytes() == damaged

    (root / "mlflow.db.damaged-1").write_bytes(b"earlier")
    tracking(root / "small").after_run()
    assert len(active(root)) == RUNS
    assert [f.read_bytes() for f in sorted(root.glob("*.damaged-*"))] == [b"earlier", damaged]


def test_an_emptied_store_is_rebuilt_even_if_the_cached_one_is_cut(root, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_file, "user_cache_path", lambda _: tmp_path)
    (tmp_path / f"mlflow-{__version__}.db").write_bytes((root / "mlflow.db").read_bytes()[:10_000])
    os.truncate(root / "mlflow.db", 0)
    tracking(root / "small").after_run()
    assert len(active(root)) == RUNS


@pytest.mark.parametrize("what", ["run", "experiment"])
def test_what_was_deleted_in_mlflow_is_logged_again(root, what):
    (sweep := tracking(root / "small")).after_run()
    receipt = json.loads((root / "small/tracking.json").read_text())
    client = MlflowClient(f"sqlite:///{root}/mlflow.db")
    if what == "run":
        client.delete_run(min(active(root) - {receipt["summary"]}))
    else:
        client.delete_experiment(receipt["experiment"])
    sweep.after_run()
    assert len(client.search_runs([receipt["experiment"]])) == RUNS


def test_runs_and_links_do_without_the_artifact_storage(root, monkeypatch, capsys):
    (root / "mlflow.db").unlink()
    Store.choose(None, Folder.at(root)).prepare()
    MlflowClient(f"sqlite:///{root}/mlflow.db").create_experiment("small", "s3://bucket/files")
    monkeypatch.setitem(sys.modules, "boto3", None)
    monkeypatch.setattr(ui, "show", lambda experiments, _: print(*experiments.values()))
    assert tracking(root / "small").log() == RUNS - 1
    assert "Install boto3" in capsys.readouterr().err
    show([tracking(root / "small")], None)
    assert "small': Links(experiment='1'" in capsys.readouterr().out
    assert len(active(root)) == RUNS


def test_any_sql_store_keeps_its_files_in_the_root_wherever_that_goes(root, tmp_path, monkeypatch):
    # Named with its driver, SQLite is treated like PostgreSQL: as a database with no known file.
    uri = f"sqlite+pysqlite:///{tmp_path}/shared.db"
    sqlite_file.create(tmp_path / "shared.db")
    monkeypatch.chdir(tmp_path)
    tracking(root / "small", uri, b"first").log()
    moved = root.rename(tmp_path / "moved")
    tracking(moved / "small", uri, b"second").log()
    summary = json.loads((moved / "small/tracking.json").read_text())["summary"]
    place = moved / "mlflow-artifacts/small" / summary / "artifacts"
    assert (place / "report/index.html").read_bytes() == b"second"
    assert MlflowClient(uri).get_run(summary).info.artifact_uri == place.as_uri()
    assert not root.exists() and not (tmp_path / "mlruns").exists()


def test_the_callers_settings_are_restored(root, monkeypatch):
    for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MLFLOW_MODEL_CATALOG_URI", "mine")
    before = dict(os.environ), logging.getLogger("mlflow").level
    with Store.choose(through_the_client(root), Folder.at(root)).open():
        assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
    assert (dict(os.environ), logging.getLogger("mlflow").level) == before
