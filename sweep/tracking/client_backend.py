"""Any store, through MLflow's public client, which cannot take back a parameter or a metric."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

from sweep.tracking.backend import SUMMARY, Logged, Run
from sweep.tracking.tags import CONTENT, CURVES, NAME, is_ours


class ClientBackend:
    runs_per_second = 15

    def __init__(self, uri: str) -> None:
        from mlflow import MlflowClient

        self._client = MlflowClient(uri)

    def experiment(self, name: str, artifact_location: str | None) -> str:
        if not (experiment := self._client.get_experiment_by_name(name)):
            return self._client.create_experiment(name, artifact_location)
        if experiment.lifecycle_stage == "deleted":
            self._client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    def tag_experiment(self, experiment: str, tags: Mapping[str, str]) -> None:
        for key, value in tags.items():
            self._client.set_experiment_tag(experiment, key, value)

    def search(self, experiment: str, tags: Mapping[str, str]) -> list[Logged]:
        condition = " AND ".join(f"tags.`{key}` = '{value}'" for key, value in tags.items())
        found: list[Logged] = []
        token, has_more = None, self._is_active(experiment)
        while has_more:
            page = self._client.search_runs([experiment], condition, page_token=token)
            found += [
                Logged(run.info.run_id, run.info.artifact_uri, run.data.tags, run.data.params)
                for run in page
            ]
            has_more = bool(token := page.token)
        return found

    def write(self, experiment: str, runs: Sequence[tuple[Run, Logged | None]]) -> list[str]:
        return [self._write(experiment, run, earlier) for run, earlier in runs]

    def tag(self, run_ids: Sequence[str], tags: Mapping[str, str]) -> None:
        for run_id in run_ids:
            self._log(run_id, tags=tags)

    def delete(self, run_ids: Sequence[str]) -> None:
        for run_id in run_ids:
            self._client.delete_run(run_id)

    def artifact_uri(self, run_id: str) -> str:
        return self._client.get_run(run_id).info.artifact_uri

    def _is_active(self, experiment: str) -> bool:
        from mlflow.exceptions import MlflowException

        try:
            return self._client.get_experiment(experiment).lifecycle_stage == "active"
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return False

    def _write(self, experiment: str, run: Run, earlier: Logged | None) -> str:
        """The digests come last, so that a half-written run shows."""
        client = self._client
        digests = {key: run.tags[key] for key in (CURVES, CONTENT)}
        tags = {key: value for key, value in run.tags.items() if key not in digests}
        points = _additions(run, client.get_run(earlier.id).data) if earlier else None
        if earlier and points is not None:
            run_id, tags = earlier.id, tags | {NAME: run.name}
            for key in filter(is_ours, earlier.tags.keys() - tags.keys() - digests.keys()):
                client.delete_tag(run_id, key)
            self._log(run_id, points, run.params, tags)
        else:
            users = {k: v for k, v in earlier.tags.items() if not is_ours(k)} if earlier else {}
            run_id = client.create_run(experiment, tags=users | tags, run_name=run.name).info.run_id
            self.delete([earlier.id] if earlier else [])
            self._log(run_id, run.points(), run.params)
        client.update_run(run_id, run.status)
        self._log(run_id, tags=digests)
        return run_id

    def _log(
        self,
        run_id: str,
        points: Sequence[tuple[str, int, float]] = (),
        params: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        self._client.log_batch(
            run_id,
            [Metric(key, value, now, step) for key, step, value in points],
            [Param(*item) for item in (params or {}).items()],
            [RunTag(*item) for item in (tags or {}).items()],
            synchronous=True,
        )


def _additions(run: Run, held: Any) -> list[tuple[str, int, float]] | None:
    """The points that bring a run's data up to date, or None if the run must be replaced.

    The summary run has links to it and may hold the user's files, so it stays even though its
    histories then keep old values. A figure that it no longer has becomes NaN.
    """
    if not held.params.items() <= run.params.items():
        return None
    same_curves = run.curves if held.tags.get(CURVES) == run.tags[CURVES] else {}
    superseded = {
        key
        for key, value in held.metrics.items()
        if key not in same_curves and run.metrics.get(key) != value
    }
    if superseded and run.key != SUMMARY:
        return None
    points = [point for point in run.points() if point[0] not in held.metrics]
    return points + [(key, 0, run.metrics.get(key, math.nan)) for key in superseded]
