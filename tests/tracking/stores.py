"""Reading a store as plain SQLite, and copies of a finished root to try things on."""

import json
import shutil
import sqlite3
from contextlib import closing

from mlflow import MlflowClient

from sweep.storage.stored import Stored
from sweep.tracking.session import Tracking

RUNS = 21  # of the small sweep, with its summary


def sql(file, statement, *parameters):
    with closing(sqlite3.connect(file)) as database, database:
        return database.execute(statement, parameters).fetchall()


def active(root):
    """The ids of the runs that are not marked deleted."""
    found = sql(root / "mlflow.db", "SELECT run_uuid FROM runs WHERE lifecycle_stage = 'active'")
    return {run_id for (run_id,) in found}


def through_the_client(root):
    """Named with its driver, a root's store is treated like any other database."""
    return f"sqlite+pysqlite:///{root}/mlflow.db"


def in_view(root, experiment, view="runs"):
    """The runs that a saved view shows, in its order, and the view."""
    client = MlflowClient(f"sqlite:///{root}/mlflow.db")
    found = client.get_experiment_by_name(experiment)
    saved = json.loads(found.tags[f"mlflow.sharedViewState.{view}"])
    order = [f"{saved['orderByKey']} {'ASC' if saved['orderByAsc'] else 'DESC'}"]
    return client.search_runs([found.experiment_id], saved["searchFilter"], order_by=order), saved


def tracking(folder, uri=None, page=b"a page"):
    return Tracking(Stored.open(folder), uri, lambda: {"report/index.html": page})


def copied_root(small, root):
    return shutil.copytree(small.parent, root)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
