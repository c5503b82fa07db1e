"""Where the runs go, and opening that place without harming it."""

import os
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from filelock import FileLock

from sweep.console import notice
from sweep.credentials import scrub, without_credentials
from sweep.errors import SweepError
from sweep.storage.folder import Folder
from sweep.tracking import artifacts, sqlite_file
from sweep.tracking.backend import Backend
from sweep.tracking.client_backend import ClientBackend
from sweep.tracking.environment import client_settings
from sweep.tracking.schema import Schema, close_connections, connected, migrate, schema_of
from sweep.tracking.sqlite_backend import TESTED_SCHEMAS, SqliteBackend
from sweep.tracking.sqlite_file import SQLITE
from sweep.tracking.tags import FOLDER

DATABASE = "mlflow.db"
LOCAL_ROOT = "results"  # stands in for a root that is in object storage
SQL_DIALECTS = ("sqlite", "postgresql", "mysql", "mssql")
ANOTHER_STORE = "name another store with `mlflow.uri` or `sweep log --uri`"


@dataclass(frozen=True)
class Store:
    """`str(store)` is safe to show: it holds no credentials."""

    uri: str = field(repr=False)
    root: Path = field(default=Path(LOCAL_ROOT), compare=False)
    is_own: bool = field(default=False, compare=False)  # the root's file, which nobody named
    is_stand_in: bool = field(default=False, compare=False)  # for a root in object storage

    @classmethod
    def choose(cls, uri: str | None, root: Folder) -> Self:
        """The given URI, the environment's, or the root's own file."""
        local = root.local or Path(LOCAL_ROOT).resolve()
        if named := uri or os.environ.get("MLFLOW_TRACKING_URI"):
            return cls(named, local)
        own = sqlite_file.uri_of(local / DATABASE)
        return cls(own, local, is_own=True, is_stand_in=root.local is None)

    def __str__(self) -> str:
        return str(Folder.at(self.file)) if self.file else without_credentials(self.uri)

    @property
    def file(self) -> Path | None:
        """The database, where it is SQLite."""
        if not self.uri.startswith(SQLITE):
            return None
        return Path(unquote(self.uri.removeprefix(SQLITE).partition("?")[0])).absolute()

    @property
    def is_sql(self) -> bool:
        return self.uri.partition(":")[0].partition("+")[0] in SQL_DIALECTS

    @property
    def home(self) -> Path:
        """The folder for an SQL store's artifacts, which MLflow would put in the working one."""
        return self.file.parent if self.file else self.root

    def artifact_location(self, experiment: str) -> str | None:
        """None for a server, which has its own."""
        return artifacts.location(self.home, experiment) if self.is_sql else None

    @contextmanager
    def open(self) -> Iterator[Backend]:
        """Errors in opening or using it become a `SweepError`."""
        try:
            with ExitStack() as stack:
                if file := self.file:  # sweeps take turns at a file, whose creation would race
                    stack.enter_context(FileLock(file.with_name(f".{file.name}.lock")))
                    self._prepare_file(file)
                if self.is_sql and not self._is_known_to_be_current():
                    self._prepare_database()
                if file:
                    database = stack.enter_context(sqlite_file.opened(file))
                    artifacts.follow_store(database, self.home, even_without_files=self.is_own)
                if self._direct_revision() in TESTED_SCHEMAS.values():
                    yield SqliteBackend(database)
                else:
                    stack.enter_context(client_settings())
                    if self.is_sql:
                        close_connections(self.uri)
                    yield ClientBackend(self.uri)
        except SweepError:
            raise
        except Exception as error:  # MLflow passes on the errors of whatever it talks to
            raise self._unusable(self.reason(error)) from None

    def prepare(self) -> None:
        """Open it once, which creates, repairs or refuses it."""
        with self.open():
            pass

    def reason(self, error: Exception) -> str:
        """A library's error in one line without credentials."""
        return (scrub(str(error), self.uri).splitlines() or [type(error).__name__])[0][:300]

    def _unusable(self, reason: str) -> SweepError:
        return SweepError(f"Cannot log to MLflow at {self}: {reason}")

    def _direct_revision(self) -> str | None:
        """An SQLite file's schema, unless it is opened with options that only MLflow knows."""
        has_options = "?" in self.uri or os.environ.get("MLFLOW_ENABLE_WORKSPACES")
        return sqlite_file.revision(self.file) if self.file and not has_options else None

    def _is_known_to_be_current(self) -> bool:
        """Whether it has the installed MLflow's schema, as far as shows without importing that."""
        release = ".".join(version("mlflow").split(".")[:2])
        return release in TESTED_SCHEMAS and self._direct_revision() == TESTED_SCHEMAS[release]

    def _prepare_file(self, file: Path) -> None:
        if file.exists() and sqlite_file.is_damaged(file):
            if not self.is_own:
                raise self._unusable(
                    f"the file is damaged or is no database. Restore it, move it away to start "
                    f"an empty one, or {ANOTHER_STORE}."
                )
            aside = sqlite_file.set_aside(file, "damaged")
            notice(
                f"{self} was damaged, and is kept as {aside.name}. Each sweep fills the new one "
                "at its next `sweep run`, `log` or `ui`."
            )
        if not file.exists() or (self.is_own and not file.stat().st_size):
            sqlite_file.create(file)

    def _prepare_database(self) -> None:
        file = self.file
        with client_settings(), connected(self.uri) as engine:
            schema = schema_of(engine)
            if schema is Schema.EMPTY:
                migrate(engine)
            elif schema is Schema.OLDER and self.is_own and file and _holds_only_sweeps(file):
                engine.dispose()
                original = sqlite_file.upgrade(file)
                notice(f"{self} is upgraded for this MLflow. The original is {original.name}.")
            elif schema is not Schema.CURRENT:
                raise self._unusable(self._refusal(schema))

    def _refusal(self, schema: Schema) -> str:
        from mlflow import __version__

        uri = shlex.quote(self.uri if self.file else str(self))
        cause, remedy = {
            Schema.OLDER: (
                f"it is from an MLflow older than {__version__}",
                f"back it up and run `mlflow db upgrade {uri}`, after which the older MLflow "
                "cannot open it",
            ),
            Schema.NEWER: (
                f"it is from an MLflow newer than {__version__}",
                "upgrade MLflow here (`pip install -U mlflow`)",
            ),
            Schema.FOREIGN: (
                "its tables are not those of an MLflow store",
                "let `mlflow server` add MLflow's tables to it",
            ),
        }[schema]
        return f"{cause}, and is left as it is. Either {ANOTHER_STORE}, or {remedy}."


def _holds_only_sweeps(file: Path) -> bool:
    """A root's `mlflow.db` may be the user's own, as that is MLflow's default name too."""
    sql = "SELECT (SELECT count(*) FROM runs), (SELECT count(*) FROM tags WHERE key = ?)"
    [(runs, of_sweeps)] = sqlite_file.rows(file, sql, [FOLDER])
    return 0 < runs == of_sweeps
