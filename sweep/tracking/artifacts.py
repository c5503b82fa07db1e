"""Where an SQL store's files go. MLflow records absolute paths, which a move leaves behind."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

ARTIFACTS = "mlflow-artifacts"


def location(home: Path, experiment: str) -> str:
    return (home / ARTIFACTS / experiment).as_uri()


def home_of(run: Any) -> Path:
    """The `home` that a run's experiment was given."""
    uri = run.info.artifact_uri.removeprefix("file://")
    return Path(unquote(uri.rpartition(f"/{ARTIFACTS}/")[0]))


def _was_chosen_here(uri: str, experiment: str) -> bool:
    """Whether `location` gave it, rather than the user or a server."""
    return uri.startswith("file:") and unquote(uri).endswith(f"/{ARTIFACTS}/{experiment}")


def follow_store(engine: Any, home: Path, even_without_files: bool) -> None:
    """Point the experiments of a moved or copied SQLite store at the files that came with it."""
    from sqlalchemy import text

    with engine.begin() as connection:
        experiments = text("SELECT experiment_id, name, artifact_location FROM experiments")
        for number, name, old in connection.execute(experiments).all():
            has_moved = _was_chosen_here(old or "", name) and old != location(home, name)
            if has_moved and (even_without_files or (home / ARTIFACTS / name).is_dir()):
                for table, column in (
                    ("experiments", "artifact_location"),
                    ("runs", "artifact_uri"),
                ):
                    update = text(f"""
                        UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)
                        WHERE experiment_id = :id AND substr({column}, 1, length(:old)) = :old
                    """)
                    connection.execute(
                        update, {"id": number, "old": old, "new": location(home, name)}
                    )


def follow_root(engine: Any, home: Path, experiment: str, run: Any) -> None:
    """Point one run at its own sweep's root, in a database that several roots may share."""
    from sqlalchemy import text

    run_id, old = run.info.run_id, run.info.artifact_uri
    within = f"/{run_id}/artifacts"
    new = location(home, experiment) + within
    if old != new and _was_chosen_here(old.removesuffix(within), experiment):
        with engine.begin() as connection:
            update = text("UPDATE runs SET artifact_uri = :new WHERE run_uuid = :id")
            connection.execute(update, {"new": new, "id": run_id})


def upload(client: Any, run_id: str, files: Mapping[str, bytes]) -> None:
    # `client.log_artifacts` caches the place by the run's id, which a copied store shares.
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    place = client.get_run(run_id).info.artifact_uri
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            (Path(folder) / name).parent.mkdir(parents=True, exist_ok=True)
            (Path(folder) / name).write_bytes(content)
        get_artifact_repository(place, client.tracking_uri).log_artifacts(folder)
