"""Writing runs: through MLflow's client, or many at once into a local store."""

import time
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from sweep.tracking.runs import Run
from sweep.tracking.schema import connected, revision
from sweep.tracking.store import Store
from sweep.tracking.tags import CONTENT

# The schemas, by MLflow's revision, on which `insert_runs` was compared with the client.
BULK_SCHEMAS = {"a8f7c2d654e9"}  # MLflow 3.19


def write_run(client: Any, experiment: str, run: Run, run_id: str | None = None) -> str:
    """Create or update a run. Its `CONTENT` tag comes last, so that a half-written one shows."""
    from mlflow.entities import Metric, Param, RunTag

    tags = {key: value for key, value in run.tags.items() if key != CONTENT}
    changed = [RunTag(key, value) for key, value in tags.items()] if run_id else []
    run_id = run_id or client.create_run(experiment, tags=tags, run_name=run.name).info.run_id
    now = int(time.time() * 1000)
    metrics = [Metric(key, value, now, step) for key, step, value in run.points()]
    params = [Param(key, value) for key, value in run.params.items()]
    client.log_batch(run_id, metrics, params, changed, synchronous=True)
    client.set_terminated(run_id)
    client.set_tag(run_id, CONTENT, run.tags[CONTENT], synchronous=True)
    return run_id


def can_insert(store: Store) -> bool:
    """Whether `insert_runs` is known to suit a store that is open."""
    if not store.file:
        return False
    with connected(store.uri) as engine:
        return revision(engine) in BULK_SCHEMAS


def insert_runs(client: Any, experiment: str, runs: Sequence[Run]) -> None:
    """Add finished runs to an SQL store in one transaction, through MLflow's own table models.

    The client has no call for many runs, and spends some 25 ms on each.
    """
    from mlflow.store.tracking.dbmodels import models
    from mlflow.utils.uri import append_to_uri_path
    from sqlalchemy import create_engine, insert

    artifacts, now = client.get_experiment(experiment).artifact_location, int(time.time() * 1000)
    tables = models.SqlRun, models.SqlParam, models.SqlTag, models.SqlMetric, models.SqlLatestMetric
    rows: list[list[dict[str, Any]]] = [[] for _ in tables]
    infos, params, tags, history, latest = rows
    for place, run in enumerate(runs):
        own = {"run_uuid": uuid4().hex}
        infos.append(
            own
            | {"name": run.name, "experiment_id": int(experiment), "user_id": "unknown"}
            | {"status": "FINISHED", "start_time": now - place, "end_time": now}  # best on top
            | {"artifact_uri": append_to_uri_path(artifacts, own["run_uuid"], "artifacts")}
        )
        params += [own | {"key": key, "value": value} for key, value in run.params.items()]
        named = run.tags | {"mlflow.runName": run.name}
        tags += [own | {"key": key, "value": value} for key, value in named.items()]
        points = [
            own | {"key": key, "step": step, "value": value, "timestamp": now, "is_nan": False}
            for key, step, value in run.points()
        ]
        history += points
        latest += {point["key"]: point for point in points}.values()
    engine = create_engine(client.tracking_uri, connect_args={"timeout": 60})
    try:
        with engine.begin() as connection:
            for table, values in zip(tables, rows, strict=True):
                if values:
                    connection.execute(insert(table), values)
    finally:
        engine.dispose()
