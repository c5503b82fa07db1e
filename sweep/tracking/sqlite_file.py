"""A store that is an SQLite file: reading it without MLflow, and making or replacing it."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from importlib.metadata import version
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from platformdirs import user_cache_path

from sweep.errors import SweepError
from sweep.storage.folder import Folder
from sweep.tracking.environment import client_settings
from sweep.tracking.schema import connected, migrate

SQLITE = "sqlite:///"


def uri_of(file: Path) -> str:
    return SQLITE + quote(file.as_posix(), safe="/:")


@contextmanager
def opened(file: Path) -> Iterator[sqlite3.Connection]:
    # Not read-only, or SQLite could not roll back what a killed writer left.
    with closing(sqlite3.connect(f"{file.as_uri()}?mode=rw", uri=True, timeout=60)) as database:
        yield database


def rows(file: Path, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
    with opened(file) as database:
        return database.execute(sql, parameters).fetchall()


def revision(file: Path) -> str | None:
    """MLflow's name for the file's schema."""
    if not rows(file, "SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'"):
        return None
    return rows(file, "SELECT max(version_num) FROM alembic_version")[0][0]


def is_damaged(file: Path) -> bool:
    """Whether it is cut or overwritten. Being locked or unreadable raises `sqlite3.Error`."""
    status = file.stat()
    return _is_damaged(file, (status.st_ino, status.st_size, status.st_ctime_ns))


@cache  # the check reads the whole file, and every sweep of a root asks
def _is_damaged(file: Path, state: tuple[int, ...]) -> bool:
    try:
        return rows(file, "PRAGMA quick_check(1)") != [("ok",)]
    except sqlite3.Error as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return True
        raise


def set_aside(file: Path, label: str) -> Path:
    """Rename a database, with its journals, to a name that is free. Returns the new path."""
    names = (file.with_name(f"{file.name}.{label}-{number}") for number in count(1))
    aside = next(name for name in names if not name.exists())
    for suffix in ("-journal", "-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{file}{suffix}").rename(f"{aside}{suffix}")
    return aside


def create(file: Path) -> None:
    """Make an empty store appear whole."""
    _write(file, empty_store())


def empty_store() -> bytes:
    """It is cached, as MLflow's migrations take seconds."""
    cached = user_cache_path("subspace-sweep").absolute() / f"mlflow-{version('mlflow')}.db"
    empty = b""
    with suppress(OSError, sqlite3.Error):
        empty = b"" if is_damaged(cached) else cached.read_bytes()
    if not empty:
        empty = _migrated(None)
        with suppress(SweepError):  # a read-only home only costs time
            _write(cached, empty)
    return empty


def upgrade(file: Path) -> Path:
    """Replace an older store by a migrated copy. Returns where the original is kept."""
    migrated = _migrated(file)
    original = set_aside(file, "older")
    _write(file, migrated)
    return original


def _migrated(source: Path | None) -> bytes:
    with client_settings(), TemporaryDirectory() as scratch:
        copy = Path(scratch, "mlflow.db")
        if source:
            rows(source, "VACUUM INTO ?", [str(copy)])
        with connected(uri_of(copy)) as engine:
            migrate(engine)
        return copy.read_bytes()


def _write(file: Path, content: bytes) -> None:
    Folder.at(file.parent).write(file.name, content)
