"""When a sweep is logged, and to which store. The rest of the package calls only this module."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from sweep.console import notice
from sweep.errors import SweepError
from sweep.storage.folder import Folder
from sweep.storage.lock import sole_writer
from sweep.storage.stored import Stored
from sweep.tracking import sqlite_file, ui
from sweep.tracking.lineup import configurations_where
from sweep.tracking.store import Store
from sweep.tracking.sync import Tracker
from sweep.tracking.views import Links


class Tracking:
    """One sweep's runs in MLflow.

    Args:
        uri: the store. None falls back on the one recorded with the sweep, then on
            `MLFLOW_TRACKING_URI`, then on the root's own.
        artifacts: gives the summary run's files by their paths. It is called under the folder's
            lock, and only if they are to be sent.
    """

    def __init__(
        self, stored: Stored, uri: str | None, artifacts: Callable[[], Mapping[str, bytes]]
    ) -> None:
        store = Store.choose(uri or _recorded_uri(stored), stored.folder.parent)
        self._stored, self._artifacts, self._tracker = stored, artifacts, Tracker(stored, store)

    def after_run(self) -> None:
        """Log what is new. Errors become notices. The caller holds the folder's lock."""
        later = f"The results are complete; {self._log_command}"
        if self._tracker.store.is_stand_in:
            return notice(f"MLflow needs a server or a local disk. {later} fills a local store.")
        try:
            self._announce(self._tracker.runs_logged() or self._tracker.sync(self._artifacts()))
        except SweepError as error:
            notice(f"{error}\n{later} or the next run completes the tracking.")

    def log(self, where: str | None = None) -> int:
        """Bring the store up to date. Returns how many configurations it has runs for.

        Args:
            where: an SQL condition. Configurations with such a row are sent too.
        """
        self._stored.require_finished()
        asked_for = configurations_where(self._stored, where) if where else {}
        if where and not asked_for:
            raise SweepError(f"No row meets the condition: {where}")
        with sole_writer(self._stored.folder):
            return self._announce(self._tracker.sync(self._artifacts(), asked_for))

    def attach_report(self) -> None:
        """Send a new report. Errors become notices. The caller holds the folder's lock."""
        later = f"{self._log_command} puts the report in MLflow."
        try:
            if self._tracker.runs_logged() is None:
                return notice(later)
            self._tracker.attach(self._artifacts())
        except SweepError as error:
            notice(f"{error}\n{later}")

    @property
    def _log_command(self) -> str:
        return f"`sweep log {shlex.quote(str(self._stored.folder))}`"

    def _announce(self, runs: int) -> int:
        store = self._tracker.store
        notice(f"MLflow ({store}) has runs for {runs:,} configurations; Parquet has every row.")
        return runs


def _recorded_uri(stored: Stored) -> str | None:
    """None for an SQLite file whose folder is gone, so that a move does not bring that back."""
    uri = stored.record.experiment["mlflow"].get("uri")
    file = uri and Store(uri).file
    return None if file and not file.parent.is_dir() else uri


def show(sweeps: Sequence[Tracking], port: int | None) -> None:
    """Log what the stores lack, print each sweep's links, and serve the UI until interrupted."""
    experiments: dict[Store, dict[str, Links]] = {}
    for sweep in sweeps:
        tracker, folder = sweep._tracker, str(sweep._stored.folder)
        try:
            if tracker.runs_logged() is None:
                sweep.log()
        except SweepError as error:
            if len(sweeps) == 1:
                raise
            notice(f"{folder} is left out. {error}")
        else:
            experiments.setdefault(tracker.store, {})[folder] = tracker.links
    if not experiments:
        raise SweepError("MLflow has none of these sweeps.")
    ui.show(experiments, port)


def warm_up(uri: str | None, root: Folder) -> None:
    """Open the store early, from any thread, as that can take seconds. Errors show at its use."""
    with suppress(Exception):
        if (store := Store.choose(uri, root)).is_stand_in:
            return
        if store.file and not store.file.exists():
            sqlite_file.empty_store()  # but no file yet: the results come first on a full disk
        else:
            store.prepare()
