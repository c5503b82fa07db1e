"""Where the runs go, and opening that place."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self
from urllib.parse import quote, unquote

from filelock import FileLock
from platformdirs import user_cache_path

from sweep.credentials import without_credentials
from sweep.errors import SweepError
from sweep.storage.folder import Folder

DATABASE = "mlflow.db"
ARTIFACTS = "mlflow-artifacts"
SQLITE = "sqlite:///"

PRIVATE = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_DEFAULTS = {
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    # A server that is down should cost seconds, not MLflow's minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}


@dataclass(frozen=True)
class Store:
    """`str(store)` is safe to show: it holds no credentials."""

    uri: str = field(repr=False)

    @classmethod
    def choose(cls, uri: str | None, root: Folder) -> Self | None:
        """The given URI, the environment's, or a file in a local root. Otherwise there is none."""
        if uri := uri or os.environ.get("MLFLOW_TRACKING_URI"):
            return cls(uri)
        return (
            cls(SQLITE + quote((root.local / DATABASE).as_posix(), safe="/:"))
            if root.local
            else None
        )

    def __str__(self) -> str:
        return str(Folder.at(self.file)) if self.file else without_credentials(self.uri)

    @property
    def file(self) -> Path | None:
        """The database, where it is SQLite."""
        is_sqlite = self.uri.startswith(SQLITE)
        return (
            Path(unquote(self.uri.removeprefix(SQLITE).partition("?")[0])).absolute()
            if is_sqlite
            else None
        )

    def artifact_location(self, name: str) -> str | None:
        """Beside an SQLite file, not in the working directory. A server has its own."""
        return (self.file.parent / ARTIFACTS / name).as_uri() if self.file else None

    def still_has(self, run_id: str) -> bool:
        """Whether a run is there, as far as can be told without MLflow's slow import."""
        if not self.file:
            return True
        try:
            with closing(sqlite3.connect(f"{self.file.as_uri()}?mode=ro", uri=True)) as database:
                sql = "SELECT 1 FROM runs WHERE run_uuid = ? AND lifecycle_stage = 'active'"
                return bool(database.execute(sql, [run_id]).fetchone())
        except sqlite3.Error:
            return False

    @contextmanager
    def client(self) -> Iterator[Any]:
        """An `MlflowClient`. Sweeps take turns at an SQLite file, whose creation would race."""
        os.environ.update(_DEFAULTS | dict(os.environ) | PRIVATE)
        from mlflow import MlflowClient

        if not self.file:
            yield MlflowClient(self.uri)
            return
        with FileLock(self.file.with_name(f".{self.file.name}.lock")):
            if not self.file.exists():
                _create(self.file)
            yield MlflowClient(self.uri)

    def warm_up(self) -> None:
        """Spend MLflow's seconds of starting up now. Any trouble is told when it is used."""
        with suppress(Exception), self.client():
            pass


def _create(file: Path) -> None:
    """Make an empty store appear whole. It is cached, as MLflow's migrations take seconds."""
    from mlflow import __version__
    from mlflow.store.db.utils import _initialize_tables
    from sqlalchemy import URL, create_engine

    cache, name = Folder.at(user_cache_path("subspace-sweep")), f"mlflow-{__version__}.db"
    try:
        empty = cache.read(name)
    except SweepError:
        with TemporaryDirectory() as scratch:
            engine = create_engine(URL.create("sqlite", database=f"{scratch}/{name}"))
            _initialize_tables(engine)
            engine.dispose()
            empty = Path(scratch, name).read_bytes()
        with suppress(SweepError):  # a read-only home only costs time
            cache.write(name, empty)
    Folder.at(file.parent).write(file.name, empty)
