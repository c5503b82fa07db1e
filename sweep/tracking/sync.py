"""Bringing a sweep's MLflow runs in line with its tables. It can be cut off and repeated."""

import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sweep.console import notice, progress
from sweep.digest import digest
from sweep.storage.stored import Stored
from sweep.tracking import artifacts, sqlite_file
from sweep.tracking.ownership import Owner, search
from sweep.tracking.runs import SUMMARY, Run, configuration_runs, default_keys, summary_run
from sweep.tracking.schema import connected
from sweep.tracking.store import Store
from sweep.tracking.tags import ASKED_FOR, CONTENT, CURVES, FOLDER, KEY, LOCATION, STATE
from sweep.tracking.views import CHARTED, chart_room, experiment_tags
from sweep.tracking.writing import can_insert, insert_runs, write_run

RECEIPT = "tracking.json"
RUNS_PER_SECOND = {"bulk": 1500, "client": 15}
KEYS_PER_QUERY = 20_000


@dataclass(frozen=True)
class Tracker:
    stored: Stored
    store: Store

    @property
    def _receipt(self) -> dict[str, Any]:
        return self.stored.folder.read_json(RECEIPT) or {}

    @property
    def _state(self) -> str:
        record, store = self.stored.record, str(self.store.file or self.store)
        return digest(record.finished, record.experiment, store, self._owner.location)

    @cached_property
    def _owner(self) -> Owner:
        return Owner(self.stored, self.store)

    def runs_logged(self) -> int | None:
        """How many configurations the store holds, if it is up to date and none was deleted."""
        receipt = self._receipt
        if receipt.get("state") != self._state:
            return None
        states = self._active_states(receipt["experiment"])
        is_whole = self._state in states and len(states) == receipt["runs"] + 1
        return receipt["runs"] if is_whole else None

    def _active_states(self, experiment: str) -> list[str | None]:
        """The `STATE` tag of each active run of this folder. Only the summary run has one."""
        folder_id, location = self.stored.record.id, self._owner.location
        if not (file := self.store.file):
            with self.store.client() as client:
                if not _is_active(client, experiment):
                    return []
                found = [run.data.tags for run in search(client, experiment, {FOLDER: folder_id})]
            return [tags.get(STATE) for tags in found if tags.get(LOCATION) == location]
        tag = "(SELECT value FROM tags WHERE run_uuid = runs.run_uuid AND key = ?)"
        sql = f"""
            SELECT {tag} FROM runs
            WHERE experiment_id = ? AND lifecycle_stage = 'active' AND {tag} = ? AND {tag} = ?
        """
        try:  # without MLflow, whose import takes longer than a run with nothing to do
            if sqlite_file.is_damaged(file):
                return []
            values = [STATE, experiment, FOLDER, folder_id, LOCATION, location]
            return [state for (state,) in sqlite_file.rows(file, sql, values)]
        except (OSError, sqlite3.Error):
            return []

    def sync(self, files: Mapping[str, bytes], asked_for: Sequence[str] = ()) -> int:
        """Log the default runs and those asked for, now or earlier. Returns how many there are.

        Args:
            files: the summary run's artifacts, by their paths.
        """
        self._mark_outdated()
        with self.store.client() as client:
            receipt = self._sync(client, asked_for)
            if self._upload(client, receipt["summary"], files):
                receipt["state"] = self._state
                client.set_tag(receipt["summary"], STATE, self._state, synchronous=True)
        self.stored.folder.write_json(RECEIPT, receipt)
        return receipt["runs"]

    def attach(self, files: Mapping[str, bytes]) -> None:
        """Add files to the summary run of a store that is up to date."""
        with self.store.client() as client:
            if not self._upload(client, self._receipt["summary"], files):
                self._mark_outdated()

    @property
    def experiment_id(self) -> str:
        """After `sync`, or in a store that is up to date."""
        return self._receipt["experiment"]

    def _mark_outdated(self) -> None:
        self.stored.folder.write_json(RECEIPT, self._receipt | {"state": None})

    def _upload(self, client: Any, run_id: str, files: Mapping[str, bytes]) -> bool:
        """Whether the files arrived. The runs are of use without them, so failing is a notice."""
        store = self.store
        if store.is_sql and not store.file:
            with connected(store.uri) as engine:
                name = self.stored.record.name
                artifacts.follow_root(engine, store.home, name, client.get_run(run_id))
        try:
            artifacts.upload(client, run_id, files)
        except Exception as error:  # each kind of artifact storage has its own library
            lacking = isinstance(error, ImportError) and error.name
            remedy = f"Install {lacking}" if lacking else "Check the experiment's artifact location"
            notice(
                f"MLflow ({store}) did not get the report: {store.reason(error)}\n"
                f"{remedy}, then `sweep log` puts the report in MLflow."
            )
            return False
        return True

    def _sync(self, client: Any, asked_for: Sequence[str]) -> dict[str, Any]:
        record = self.stored.record
        experiment = self._experiment(client)
        existing: dict[str, Any] = {}
        for found in self._owner.runs_of_deleted_predecessors(client, experiment):
            client.delete_run(found.info.run_id)
        for found in self._owner.runs(client, experiment, self._receipt.get("summary")):
            if existing.setdefault(found.data.tags[KEY], found) is not found:
                client.delete_run(found.info.run_id)  # a request that was retried made two
        if SUMMARY in existing:  # or a restored backup would trust a half-changed store
            client.set_tag(existing[SUMMARY].info.run_id, STATE, "outdated", synchronous=True)
        earlier = [key for key, found in existing.items() if ASKED_FOR in found.data.tags]
        extra = dict.fromkeys([*earlier, *asked_for])
        most = record.experiment["mlflow"]["max_runs"]
        keys = list(
            dict.fromkeys([*default_keys(self.stored, None if most == "all" else most), *extra])
        )
        new = sum(key not in existing for key in keys)
        in_bulk = can_insert(self.store)
        rate = RUNS_PER_SECOND["bulk" if in_bulk else "client"]
        if asked_for or new > 60 * rate:
            seconds = 1 + new // rate
            wait = f"{seconds} s" if seconds < 120 else f"{seconds // 60:,} min"
            notice(f"Sending {new:,} new runs to MLflow will take about {wait}.")

        logged, room = 0, chart_room(record)
        with progress("MLflow runs", len(keys)) as advance:
            for start in range(0, len(keys), KEYS_PER_QUERY):
                runs = configuration_runs(self.stored, keys[start : start + KEYS_PER_QUERY])
                for run in runs:
                    run.tags |= {ASKED_FOR: "true"} if run.key in extra else {}
                    room[run.tags["kind"]] -= 1
                    run.tags[CHARTED] = str(room[run.tags["kind"]] >= 0).lower()
                for first in range(0, len(runs), rate):
                    self._put(client, experiment, runs[first : first + rate], existing, in_bulk)
                    advance(len(runs[first : first + rate]))
                logged += len(runs)
        overview, earlier_overview = summary_run(self.stored), existing.pop(SUMMARY, None)
        for superseded in existing.values():
            client.delete_run(superseded.info.run_id)
        found = self._reusable(client, overview, earlier_overview)
        summary = found and found.info.run_id
        if not found or CONTENT not in found.data.tags:
            summary = write_run(client, experiment, overview, summary)
        for key, value in experiment_tags(record).items():
            client.set_experiment_tag(experiment, key, value)
        return {"runs": logged, "experiment": experiment, "summary": summary}

    def _experiment(self, client: Any) -> str:
        name = self.stored.record.name
        if not (experiment := client.get_experiment_by_name(name)):
            return client.create_experiment(name, self.store.artifact_location(name))
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    def _put(
        self, client: Any, experiment: str, runs: list[Run], existing: dict[str, Any], in_bulk: bool
    ) -> None:
        """Write what is new or changed, and take these runs out of `existing`."""
        new = []
        for run in runs:
            found = self._reusable(client, run, existing.pop(run.key, None))
            if not found and in_bulk:
                new.append(run)
            elif not found or found.data.tags.get(CONTENT) != run.tags[CONTENT]:
                write_run(client, experiment, run, found and found.info.run_id)
        if new:
            insert_runs(client, experiment, new)

    def _reusable(self, client: Any, run: Run, found: Any) -> Any:
        """Tag a run. Returns its earlier version, unless that had to be deleted."""
        record = self.stored.record
        run.tags |= {FOLDER: record.id, KEY: run.key, CURVES: digest(run.curves)}
        run.tags["data_fingerprint"] = record.fingerprint
        run.tags[CONTENT] = digest(run.metrics, run.tags, run.key == SUMMARY and record.finished)
        run.tags |= self._owner.tags  # not content: a moved folder has the same runs
        if not found:
            return None
        if found.data.tags.get(CONTENT) == run.tags[CONTENT]:
            for key, value in self._owner.tags.items():
                if found.data.tags.get(key) != value:
                    client.set_tag(found.info.run_id, key, value, synchronous=True)
            return found
        # MLflow cannot take back a metric, a curve or a file, so a run that loses one is replaced.
        if (
            not found.data.metrics.keys() <= {*run.metrics, *run.curves}
            or found.data.tags[CURVES] not in (run.tags[CURVES], digest({}))
            or (run.key == SUMMARY and CONTENT in found.data.tags)
        ):
            client.delete_run(found.info.run_id)
            return None
        return found


def _is_active(client: Any, experiment: str) -> bool:
    from mlflow.exceptions import MlflowException

    try:
        return client.get_experiment(experiment).lifecycle_stage == "active"
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return False
