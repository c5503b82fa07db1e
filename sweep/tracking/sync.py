"""Bringing a sweep's MLflow runs in line with its tables. It can be cut off and repeated."""

import platform
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweep.console import notice, progress
from sweep.credentials import scrub
from sweep.digest import digest
from sweep.errors import SweepError
from sweep.storage.stored import Stored
from sweep.tracking.runs import SUMMARY, Run, configuration_runs, default_keys, summary_run
from sweep.tracking.store import Store
from sweep.tracking.views import CHARTED, chart_room, experiment_tags
from sweep.tracking.writing import CONTENT, insert_runs, write_run

RECEIPT = "tracking.json"
RUNS_PER_SECOND = {"local": 1500, "server": 15}
KEYS_PER_QUERY = 20_000

# Tags. The folder's id keeps apart sweeps of one name that share a server. Its place shows which
# runs belonged to a folder that has been deleted and swept anew.
PLACE = "sweep.place"
FOLDER, KEY, CURVES, ASKED_FOR = "sweep.folder", "sweep.key", "sweep.curves", "sweep.asked_for"


def _upload(client: Any, run_id: str, files: Mapping[str, bytes]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            (Path(folder) / name).parent.mkdir(parents=True, exist_ok=True)
            (Path(folder) / name).write_bytes(content)
        client.log_artifacts(run_id, folder)


def _search(client: Any, experiment: str, condition: str) -> Iterator[Any]:
    token = None
    while True:
        page = client.search_runs([experiment], condition, max_results=1000, page_token=token)
        yield from page
        if not (token := page.token):
            return


@dataclass(frozen=True)
class Tracker:
    stored: Stored
    store: Store

    @property
    def _receipt(self) -> dict[str, Any]:
        return self.stored.folder.read_json(RECEIPT) or {}

    @property
    def _state(self) -> str:
        record = self.stored.record
        return digest(record.finished, record.experiment, str(self.store.file or self.store))

    @property
    def _place(self) -> str:
        folder = self.stored.folder
        return digest(folder.scheme or platform.node(), folder.path)

    def runs_logged(self) -> int | None:
        """How many configurations the store holds, if it is known to be up to date."""
        receipt = self._receipt
        is_current = receipt.get("state") == self._state and self.store.still_has(
            receipt["summary"]
        )
        return receipt["runs"] if is_current else None

    def sync(self, files: Mapping[str, bytes], asked_for: Sequence[str] = ()) -> int:
        """Log the default runs and those asked for, now or earlier. Returns how many there are.

        Args:
            files: the summary run's artifacts, by their paths.
        """
        self.stored.folder.write_json(RECEIPT, {})
        with self._client() as client:
            receipt = self._sync(client, files, asked_for)
        self.stored.folder.write_json(RECEIPT, receipt | {"state": self._state})
        return receipt["runs"]

    def attach(self, files: Mapping[str, bytes]) -> None:
        """Add files to the summary run of a store that is up to date."""
        with self._client() as client:
            _upload(client, self._receipt["summary"], files)

    @property
    def experiment_id(self) -> str:
        """In a store that is up to date."""
        return self._receipt["experiment"]

    @contextmanager
    def _client(self) -> Iterator[Any]:
        try:
            with self.store.client() as client:
                yield client
        except SweepError:
            raise
        except Exception as error:  # MLflow passes on the errors of whatever it talks to
            reason = scrub(str(error), self.store.uri).splitlines() or [type(error).__name__]
            raise SweepError(f"Cannot log to MLflow at {self.store}: {reason[0][:300]}") from None

    def _sync(
        self, client: Any, files: Mapping[str, bytes], asked_for: Sequence[str]
    ) -> dict[str, Any]:
        record = self.stored.record
        experiment = self._experiment(client)
        existing: dict[str, Any] = {}
        predecessors = f"tags.`{PLACE}` = '{self._place}' AND tags.`{FOLDER}` != '{record.id}'"
        for found in list(_search(client, experiment, predecessors)):
            client.delete_run(found.info.run_id)
        for found in list(_search(client, experiment, f"tags.`{FOLDER}` = '{record.id}'")):
            if existing.setdefault(found.data.tags[KEY], found) is not found:
                client.delete_run(found.info.run_id)  # a request that was retried made two
        earlier = [key for key, found in existing.items() if ASKED_FOR in found.data.tags]
        extra = dict.fromkeys([*earlier, *asked_for])
        most = record.experiment["mlflow"]["max_runs"]
        keys = list(
            dict.fromkeys([*default_keys(self.stored, None if most == "all" else most), *extra])
        )
        new = sum(key not in existing for key in keys)
        rate = RUNS_PER_SECOND["local" if self.store.file else "server"]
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
                    self._put(client, experiment, runs[first : first + rate], existing)
                    advance(len(runs[first : first + rate]))
                logged += len(runs)
        overview = summary_run(self.stored)
        found = self._reusable(client, overview, existing.pop(SUMMARY, None))
        summary = found and found.info.run_id
        if not found or CONTENT not in found.data.tags:
            summary = write_run(client, experiment, overview, summary)
        for superseded in existing.values():
            client.delete_run(superseded.info.run_id)
        _upload(client, summary, files)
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

    def _put(self, client: Any, experiment: str, runs: list[Run], existing: dict[str, Any]) -> None:
        """Write what is new or changed, and take these runs out of `existing`."""
        new = []
        for run in runs:
            found = self._reusable(client, run, existing.pop(run.key, None))
            if not found and self.store.file:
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
        run.tags[PLACE] = self._place  # not content: a copy of the folder has the same runs
        if not found or found.data.tags.get(CONTENT) == run.tags[CONTENT]:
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
