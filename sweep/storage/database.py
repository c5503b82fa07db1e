"""DuckDB over the Parquet files."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

import duckdb

from sweep.errors import SweepError
from sweep.storage import format_1
from sweep.storage.folder import Folder
from sweep.storage.record import Record
from sweep.storage.rows import table_columns
from sweep.storage.spill import spill_folder
from sweep.storage.sql import literal, literals

EMPTY_QUERY = "The query is empty. Try: SELECT * FROM single"
SIDE_TABLES = ("images", "roles", "selection")
# The package's own queries are small. Each of DuckDB's threads takes memory, needed or not.
OWN_QUERY_LIMITS = {"threads": min(os.cpu_count() or 1, 4), "memory_limit": "1GB"}


def sweep_names(sweeps: Sequence[tuple[Folder, Record]]) -> list[str]:
    """Their names or, if those do not tell them apart, their folders."""
    for names in ([r.name for _, r in sweeps], [str(folder) for folder, _ in sweeps]):
        if len(set(names)) == len(names):
            return names
    raise SweepError(f"{max(names, key=names.count)} is named twice. Name each sweep once.")


class Database:
    """Has the views `single`, `fusion`, `images`, `roles` and `selection`, and the macro `fold`.

    Several sweeps are stacked, with a first column `sweep`. A finished sweep whose tables lack
    rows, or have too many, is refused.
    """

    def __init__(
        self, sweeps: Sequence[tuple[Folder, Record]], limits: Mapping[str, Any] | None = None
    ) -> None:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,  # a query must not reach for the network
            "python_enable_replacements": False,
            "temp_directory": str(spill_folder(self)),
        }
        self.connection = duckdb.connect(config={**config, **(limits or {})})
        self.connection.execute(
            "SET enable_progress_bar = false; SET parquet_metadata_cache = true"
        )
        names = sweep_names(sweeps)
        self._define_fold({n: record for n, (_, record) in zip(names, sweeps, strict=True)})
        for table in ("single", "fusion", *SIDE_TABLES):
            selects = [
                f"SELECT {f'{literal(name)} AS sweep, ' if len(sweeps) > 1 else ''}* FROM {source}"
                for name, (folder, record) in zip(names, sweeps, strict=True)
                if (source := self._source(folder, record, table))
            ]
            if selects:
                with _explained():
                    self.connection.execute(
                        f"CREATE VIEW {table} AS {' UNION ALL BY NAME '.join(selects)}"
                    )

    def _define_fold(self, records: Mapping[str, Record]) -> None:
        """`fold(repeat)` is the repeat where each chooses its own winners, and otherwise null.

        Queries group by it to choose as the sweep does. Several sweeps need `fold(repeat, sweep)`.
        """
        folded = [name for name, record in records.items() if record.chooses_each_repeat]
        alone = "number" if folded else "NULL::int64"
        if len(records) > 1:
            alone = "error('This query takes one sweep, and would mix several. Name one.')::int64"
        self.connection.execute(
            f"CREATE MACRO fold(number) AS {alone}, "
            f"(number, name) AS CASE WHEN name IN {literals(folded)} THEN number END"
        )

    def _source(self, folder: Folder, record: Record, table: str) -> str | None:
        if table in SIDE_TABLES:
            name = f"{table}.parquet"
            if not folder.exists(name):
                return None
            files = self._files(folder, [name])
            if record.format == 1 and table != "images":
                return format_1.upgraded_side_table(record, table, files)
            return files
        # A sweep without a fusion gets an empty table, with the columns of three members.
        members = 0 if table == "single" else len(record.members) or 3
        if names := [f"{table}/{name}" for name in (folder / table).names()]:
            source = self._files(folder, names)
            if record.format == 1:
                columns = format_1.upgraded_columns(record, members, record.measures.columns)
                source = f"(SELECT {columns} FROM {source})"
        else:
            kinds = table_columns(members, record.measures.columns).items()
            source = f"(SELECT {', '.join(f'NULL::{kind} AS {n}' for n, kind in kinds)} LIMIT 0)"
        if record.finished:
            found = self.rows(f"SELECT count(*) AS n FROM {source}")[0]["n"]
            if found != record.rows[table]:
                raise SweepError(
                    f"{folder / table} has {found:,} rows, but the sweep made "
                    f"{record.rows[table]:,}: files were lost or added. Run the sweep again, which "
                    "computes only what is missing."
                )
        return source

    def _files(self, folder: Folder, names: Sequence[str]) -> str:
        paths = [(folder / name).path for name in names]
        if folder.local:
            files = ", ".join(literal(glob.escape(path)) for path in paths)
            return f"read_parquet([{files}], hive_partitioning = false)"
        import pyarrow.dataset  # DuckDB's own S3 reader is an extension that it would download

        alias = f"files_{uuid4().hex}"
        self.connection.register(
            alias, pyarrow.dataset.dataset(paths, filesystem=folder.filesystem)
        )
        return alias

    def rows(self, sql: str) -> list[dict[str, Any]]:
        """A small result as dictionaries."""
        with self.cursor(sql) as cursor:
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def frame(self, sql: str, parameters: Mapping[str, Any] | Sequence[Any] | None = None) -> Any:
        """A result as a pandas frame."""
        with self.cursor(sql, parameters) as cursor:
            return cursor.df()

    def large_frame(self, sql: str) -> Any:
        """The same through Arrow, which spares making millions of Python strings."""
        with self.relation(sql) as result:
            assert result is not None
            return result.to_arrow_table().to_pandas()

    @contextmanager
    def relation(self, sql: str) -> Iterator[duckdb.DuckDBPyRelation | None]:
        """The last statement's result, which is computed as it is read. None if it has none."""
        with _explained():
            if not self.connection.extract_statements(sql):
                raise SweepError(EMPTY_QUERY)
            yield self.connection.sql(sql)

    @contextmanager
    def cursor(self, sql: str, parameters: Any = None) -> Iterator[duckdb.DuckDBPyConnection]:
        with _explained():
            if (cursor := self.connection.execute(sql, parameters)) is None:
                raise SweepError(EMPTY_QUERY)
            yield cursor


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        message = str(error).strip()
        if isinstance(error, duckdb.BinderException | duckdb.CatalogException):
            message += (
                "\nThe tables are single, fusion, images and roles; DESCRIBE single lists columns."
            )
        elif ".parquet" in message and "Cannot open file" not in message:
            message += "\nIf a file of the results is damaged, run the sweep again to replace it."
        raise SweepError(message) from None
