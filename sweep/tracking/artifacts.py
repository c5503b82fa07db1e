"""Where an SQL store's files go. MLflow records absolute paths, which a move leaves behind."""

import shutil
import sqlite3
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sweep.tracking.environment import client_settings

ARTIFACTS = "mlflow-artifacts"


def location(home: Path, experiment: str) -> str:
    return (home / ARTIFACTS / experiment).as_uri()


def home_of(artifact_uri: str) -> Path:
    """The `home` that a run's experiment was given."""
    return _path_of(artifact_uri.rpartition(f"/{ARTIFACTS}/")[0])


def _path_of(uri: str) -> Path:
    return Path(unquote(uri.removeprefix("file://")))


def _was_chosen_here(uri: str, experiment: str) -> bool:
    """Whether `location` gave it, rather than the user or a server."""
    return uri.startswith("file:") and unquote(uri).endswith(f"/{ARTIFACTS}/{experiment}")


def follow_store(database: sqlite3.Connection, home: Path, even_without_files: bool) -> None:
    """Point the experiments of a moved or copied SQLite store at the files that came with it."""
    with database:
        experiments = "SELECT experiment_id, name, artifact_location FROM experiments"
        for number, name, old in database.execute(experiments).fetchall():
            has_moved = _was_chosen_here(old or "", name) and old != location(home, name)
            if has_moved and (even_without_files or (home / ARTIFACTS / name).is_dir()):
                for table, column in (
                    ("experiments", "artifact_location"),
                    ("runs", "artifact_uri"),
                ):
                    update = f"""
                        UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)
                        WHERE experiment_id = :id AND substr({column}, 1, length(:old)) = :old
                    """
                    database.execute(
                        update, {"id": number, "old": old, "new": location(home, name)}
                    )


def follow_root(engine: Any, home: Path, experiment: str, run_id: str, old: str) -> None:
    """Point one run at its own sweep's root, in a database that several roots may share."""
    from sqlalchemy import text

    within = f"/{run_id}/artifacts"
    new = location(home, experiment) + within
    if old != new and _was_chosen_here(old.removesuffix(within), experiment):
        with engine.begin() as connection:
            update = text("UPDATE runs SET artifact_uri = :new WHERE run_uuid = :id")
            connection.execute(update, {"new": new, "id": run_id})


def upload(place: str, tracking_uri: str, files: Mapping[str, bytes]) -> None:
    """Add files to a run's artifacts. Their folders are emptied first of an earlier report."""
    folders = {name.partition("/")[0] for name in files if "/" in name}
    if place.startswith("file:///"):  # spares importing MLflow
        for folder in folders:
            shutil.rmtree(_path_of(place) / folder, ignore_errors=True)
        return _write(_path_of(place), files)
    with client_settings(), tempfile.TemporaryDirectory() as scratch:
        # `client.log_artifacts` caches the place by the run's id, which a copied store shares.
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        repository = get_artifact_repository(place, tracking_uri)
        for folder in folders:
            with suppress(Exception):  # not every storage lets its users delete
                repository.delete_artifacts(folder)
        _write(Path(scratch), files)
        repository.log_artifacts(scratch)


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
