"""Bringing a sweep's MLflow runs in line with its tables. It can be cut off and repeated."""

import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from sweep.console import notice, progress
from sweep.digest import digest
from sweep.storage.stored import Stored
from sweep.tracking import artifacts, notes, sqlite_file
from sweep.tracking.backend import SUMMARY, Backend, Logged, Run
from sweep.tracking.lineup import Candidates, Lineup
from sweep.tracking.ownership import Owner
from sweep.tracking.runs import Runs
from sweep.tracking.schema import connected
from sweep.tracking.store import Store
from sweep.tracking.tags import (
    ANSWER,
    ASKED_FOR,
    CONTENT,
    CURVES,
    FOLDER,
    KEY,
    LOCATION,
    NOTE,
    PLACE,
    STATE,
)
from sweep.tracking.views import Links, experiment_tags

RECEIPT = "tracking.json"
LAYOUT = 2  # raised when runs or views change their form, so that sweeps are logged again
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
        return digest(LAYOUT, record.finished, record.experiment, store, self._owner.location)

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
            with self.store.open() as backend:
                found = [run.tags for run in backend.search(experiment, {FOLDER: folder_id})]
            return [tags.get(STATE) for tags in found if tags.get(LOCATION) == location]
        tag = "(SELECT value FROM tags WHERE run_uuid = runs.run_uuid AND key = ?)"
        sql = f"""
            SELECT {tag} FROM runs
            WHERE experiment_id = ? AND lifecycle_stage = 'active' AND {tag} = ? AND {tag} = ?
        """
        try:  # on any schema, and without waiting for the store's lock
            if sqlite_file.is_damaged(file):
                return []
            values = [STATE, experiment, FOLDER, folder_id, LOCATION, location]
            return [state for (state,) in sqlite_file.rows(file, sql, values)]
        except (OSError, sqlite3.Error):
            return []

    def sync(self, files: Mapping[str, bytes], asked_for: Candidates | None = None) -> int:
        """Log the default runs and those asked for, now or earlier. Returns how many there are.

        Args:
            files: the summary run's artifacts, by their paths.
        """
        self._mark_outdated()
        with self.store.open() as backend:
            receipt = self._sync(backend, asked_for or {})
            if self._upload(backend, receipt["summary"], files):
                receipt["state"] = self._state
                backend.tag([receipt["summary"]], {STATE: self._state})
        self.stored.folder.write_json(RECEIPT, receipt)
        return receipt["runs"]

    def attach(self, files: Mapping[str, bytes]) -> None:
        """Add files to the summary run of a store that is up to date."""
        with self.store.open() as backend:
            if not self._upload(backend, self._receipt["summary"], files):
                self._mark_outdated()

    @property
    def links(self) -> Links:
        """After `sync`, or in a store that is up to date."""
        return Links(self._receipt["experiment"], self._receipt["summary"], self._view_suffix)

    @property
    def _view_suffix(self) -> str:
        """Empty for the one folder of an experiment that is where `sweep run` put it."""
        is_usual = self._owner.location == self.stored.record.name
        return "" if is_usual else f"-{self._owner.tags[PLACE][:8]}"

    def _mark_outdated(self) -> None:
        self.stored.folder.write_json(RECEIPT, self._receipt | {"state": None})

    def _upload(self, backend: Backend, run_id: str, files: Mapping[str, bytes]) -> bool:
        """Whether the files arrived. The runs are of use without them, so failing is a notice."""
        store = self.store
        if store.is_sql and not store.file:
            with connected(store.uri) as engine:
                name = self.stored.record.name
                artifacts.follow_root(
                    engine, store.home, name, run_id, backend.artifact_uri(run_id)
                )
        try:
            artifacts.upload(backend.artifact_uri(run_id), store.uri, files)
        except Exception as error:  # each kind of artifact storage has its own library
            lacking = isinstance(error, ImportError) and error.name
            remedy = f"Install {lacking}" if lacking else "Check the experiment's artifact location"
            notice(
                f"MLflow ({store}) did not get the report: {store.reason(error)}\n"
                f"{remedy}, then `sweep log` puts the report in MLflow."
            )
            return False
        return True

    def _sync(self, backend: Backend, asked_for: Candidates) -> dict[str, Any]:
        record, lineup = self.stored.record, Lineup(self.stored)
        experiment = backend.experiment(record.name, self.store.artifact_location(record.name))
        existing = self._existing(backend, experiment)
        if SUMMARY in existing:  # or a restored backup would trust a half-changed store
            backend.tag([existing[SUMMARY].id], {STATE: "outdated"})
        extra: Candidates = {k: run.params for k, run in existing.items() if ASKED_FOR in run.tags}
        extra |= asked_for
        wanted, rate = lineup.runs | extra, backend.runs_per_second
        new = len(wanted.keys() - existing.keys())
        if asked_for or new > 60 * rate:
            seconds = 1 + new // rate
            wait = f"{seconds} s" if seconds < 120 else f"{seconds // 60:,} min"
            notice(f"Sending {new:,} new runs to MLflow will take about {wait}.")

        logged, contents, waiting = 0, Runs(lineup), iter(wanted.items())
        with progress("MLflow runs", len(wanted)) as advance:
            while some := dict(islice(waiting, KEYS_PER_QUERY)):
                for run in (runs := contents.of(some)):
                    run.tags |= {ASKED_FOR: "true"} if run.key in extra else {}
                for first in range(0, len(runs), rate):
                    advance(
                        len(self._put(backend, experiment, runs[first : first + rate], existing))
                    )
                logged += len(runs)
        backend.delete([run.id for key, run in existing.items() if key != SUMMARY])
        summary = self._put(backend, experiment, [contents.summary()], existing)[SUMMARY]
        own = {FOLDER: record.id, PLACE: self._owner.tags[PLACE]}
        backend.tag_experiment(experiment, experiment_tags(lineup, own, self._view_suffix))
        return {"runs": logged, "experiment": experiment, "summary": summary}

    def _existing(self, backend: Backend, experiment: str) -> dict[str, Logged]:
        """This folder's runs by their keys. Deletes those of earlier sweeps here, and doubles."""
        unwanted = self._owner.runs_of_deleted_predecessors(backend, experiment)
        existing: dict[str, Logged] = {}
        for run in self._owner.runs(backend, experiment, self._receipt.get("summary")):
            if existing.setdefault(run.tags[KEY], run) is not run:
                unwanted.append(run)  # a request that was retried made two
        backend.delete([run.id for run in unwanted])
        return existing

    def _put(
        self, backend: Backend, experiment: str, runs: Sequence[Run], existing: dict[str, Logged]
    ) -> dict[str, str]:
        """Write what is new or changed, and take these runs out of `existing`. Returns ids."""
        where, ids, changed, moved = self._owner.tags, {}, [], []
        for run in runs:
            run.tags |= {FOLDER: self.stored.record.id, KEY: run.key, CURVES: digest(run.curves)}
            run.tags[CONTENT] = digest(run.name, run.status, run.params, run.metrics, run.tags)
            run.tags |= where  # not content: a moved folder has the same runs
            earlier = existing.pop(run.key, None)
            if earlier and earlier.tags.get(CONTENT) == run.tags[CONTENT]:
                ids[run.key] = earlier.id
                moved += [] if where.items() <= earlier.tags.items() else [earlier.id]
                continue
            if answer := run.tags.get(ANSWER):
                run.tags[NOTE] = notes.with_users_lines(answer, earlier.tags if earlier else {})
            changed.append((run, earlier))
        backend.tag(moved, where)
        written = backend.write(experiment, changed)
        return ids | {run.key: run_id for (run, _), run_id in zip(changed, written, strict=True)}
