"""An SQLite store, written directly: MLflow takes 1.5 s to import and 25 ms for each run.

This is used only on schemas where a test found that it gives what MLflow's client gives.
"""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from uuid import uuid4

from sweep.tracking.backend import Logged, Run
from sweep.tracking.tags import NAME, is_ours

TESTED_SCHEMAS = {"3.19": "a8f7c2d654e9"}  # MLflow's revision, by its release
WORKSPACE = "default"

_POINT_COLUMNS = "run_uuid, key, step, value, timestamp, is_nan"


class SqliteBackend:
    """Each call is one transaction."""

    runs_per_second = 1500

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def experiment(self, name: str, artifact_location: str | None) -> str:
        query = "SELECT experiment_id, lifecycle_stage FROM experiments"
        with self._database as database:
            named = database.execute(f"{query} WHERE name = ? AND workspace = ?", [name, WORKSPACE])
            if not (found := named.fetchone()):
                self._insert(
                    "experiments",
                    "name, workspace, artifact_location, lifecycle_stage, creation_time, "
                    "last_update_time",
                    [(name, WORKSPACE, artifact_location, "active", now := _now(), now)],
                )
                return str(database.execute("SELECT last_insert_rowid()").fetchone()[0])
            number, stage = found
            if stage == "deleted":
                restore = "SET lifecycle_stage = 'active', {} = ? WHERE experiment_id = ?"
                for table, column, value in (
                    ("experiments", "last_update_time", _now()),
                    ("runs", "deleted_time", None),
                ):
                    database.execute(f"UPDATE {table} {restore.format(column)}", [value, number])
        return str(number)

    def tag_experiment(self, experiment: str, tags: Mapping[str, str]) -> None:
        with self._database:
            rows = ((experiment, *tag) for tag in tags.items())
            self._insert("experiment_tags", "experiment_id, key, value", rows, replace=True)

    def search(self, experiment: str, tags: Mapping[str, str]) -> list[Logged]:
        has_tag = "AND run_uuid IN (SELECT run_uuid FROM tags WHERE key = ? AND value = ?)"
        condition = f"experiment_id = ? AND lifecycle_stage = 'active' {has_tag * len(tags)}"
        values = [experiment, *(item for tag in tags.items() for item in tag)]

        def entries(table: str) -> dict[str, dict[str, str]]:
            found: dict[str, dict[str, str]] = defaultdict(dict)
            query = f"SELECT run_uuid, key, value FROM runs JOIN {table} USING (run_uuid)"
            for run_id, key, value in self._database.execute(f"{query} WHERE {condition}", values):
                found[run_id][key] = value
            return found

        all_tags, params = entries("tags"), entries("params")
        query = f"SELECT run_uuid, artifact_uri FROM runs WHERE {condition}"
        return [
            Logged(run_id, uri, all_tags[run_id], params[run_id])
            for run_id, uri in self._database.execute(f"{query} ORDER BY start_time DESC", values)
        ]

    def write(self, experiment: str, runs: Sequence[tuple[Run, Logged | None]]) -> list[str]:
        now = _now()
        by_id = {earlier.id if earlier else uuid4().hex: run for run, earlier in runs}
        changed = {earlier.id: earlier for _, earlier in runs if earlier}
        query = "SELECT rtrim(artifact_location, '/') FROM experiments WHERE experiment_id = ?"
        with self._database as database:
            [(files,)] = database.execute(query, [experiment])
            self._empty(changed.values())
            database.executemany(
                "UPDATE runs SET name = ?, status = ?, end_time = NULL WHERE run_uuid = ?",
                [(by_id[run_id].name, by_id[run_id].status, run_id) for run_id in changed],
            )
            common = experiment, "active", "unknown", "UNKNOWN"
            self._insert(
                "runs",
                "run_uuid, name, status, start_time, artifact_uri, "
                "experiment_id, lifecycle_stage, user_id, source_type",
                (  # Outside the saved views the latest is on top, so the first starts last.
                    (i, run.name, run.status, now - place, f"{files}/{i}/artifacts", *common)
                    for place, (i, run) in enumerate(by_id.items())
                    if i not in changed
                ),
            )
            self._fill(by_id, now)
        return list(by_id)

    def tag(self, run_ids: Sequence[str], tags: Mapping[str, str]) -> None:
        with self._database:
            rows = ((run_id, *tag) for run_id in run_ids for tag in tags.items())
            self._insert("tags", "run_uuid, key, value", rows, replace=True)

    def delete(self, run_ids: Sequence[str]) -> None:
        with self._database as database:
            database.executemany(
                "UPDATE runs SET lifecycle_stage = 'deleted', deleted_time = ? WHERE run_uuid = ?",
                [(_now(), run_id) for run_id in run_ids],
            )

    def artifact_uri(self, run_id: str) -> str:
        query = "SELECT artifact_uri FROM runs WHERE run_uuid = ?"
        return self._database.execute(query, [run_id]).fetchone()[0]

    def _empty(self, runs: Iterable[Logged]) -> None:
        """Remove all that runs hold but the user's tags."""
        for run in runs:
            for table in ("params", "metrics", "latest_metrics"):
                self._database.execute(f"DELETE FROM {table} WHERE run_uuid = ?", [run.id])
            self._database.executemany(
                "DELETE FROM tags WHERE run_uuid = ? AND key = ?",
                [(run.id, key) for key in run.tags if is_ours(key)],
            )

    def _fill(self, runs: Mapping[str, Run], now: int) -> None:
        params, tags, history = [], [], []
        for run_id, run in runs.items():
            params += [(run_id, *param) for param in run.params.items()]
            tags += [(run_id, *tag) for tag in (run.tags | {NAME: run.name}).items()]
            history += [(run_id, *point, now, False) for point in run.points()]
        self._insert("params", "run_uuid, key, value", params)
        self._insert("tags", "run_uuid, key, value", tags, replace=True)
        self._insert("metrics", _POINT_COLUMNS, history)
        self._insert("latest_metrics", _POINT_COLUMNS, {p[:2]: p for p in history}.values())

    def _insert(
        self, table: str, columns: str, rows: Iterable[Sequence[Any]], replace: bool = False
    ) -> None:
        marks = ", ".join("?" for _ in columns.split(","))
        verb = "REPLACE" if replace else "INSERT"
        self._database.executemany(f"{verb} INTO {table} ({columns}) VALUES ({marks})", rows)


def _now() -> int:
    return int(time.time() * 1000)
