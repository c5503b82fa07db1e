"""An SQL store's schema. MLflow migrates an older one for good merely by opening it."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import Any


class Schema(Enum):
    """A database's tables, compared with those of the installed MLflow."""

    EMPTY = auto()
    CURRENT = auto()
    OLDER = auto()
    NEWER = auto()
    FOREIGN = auto()


@contextmanager
def connected(uri: str) -> Iterator[Any]:
    """An SQLAlchemy engine with MLflow's connection options, but not its minutes of retries."""
    from mlflow.store.db.utils import create_sqlalchemy_engine

    engine = create_sqlalchemy_engine(uri)
    try:
        yield engine
    finally:
        engine.dispose()


def _revision(engine: Any) -> str | None:
    from alembic.migration import MigrationContext

    with engine.connect() as connection:
        return MigrationContext.configure(connection).get_current_revision()


def schema_of(engine: Any) -> Schema:
    """Only reads."""
    from alembic.script import ScriptDirectory
    from mlflow.store.db import utils

    if utils._is_empty_database(engine):
        return Schema.EMPTY
    if not utils._has_mlflow_tables(engine) or not (found := _revision(engine)):
        return Schema.FOREIGN
    migrations = ScriptDirectory.from_config(utils._get_alembic_config(""))
    if found == migrations.get_current_head():
        return Schema.CURRENT if utils._all_tables_exist(engine) else Schema.FOREIGN
    is_known = any(step.revision == found for step in migrations.walk_revisions())
    return Schema.OLDER if is_known else Schema.NEWER


def migrate(engine: Any) -> None:
    """Give an empty or older database the installed MLflow's schema."""
    from mlflow.store.db.utils import _initialize_tables

    _initialize_tables(engine)


def close_connections(uri: str) -> None:
    """MLflow pools them for the life of the process, even to a file that has been replaced."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    if engine := SqlAlchemyStore._engine_map.get(uri):
        engine.dispose()
