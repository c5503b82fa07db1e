"""A query's whole result as CSV, JSON or Parquet. DuckDB writes it, in parallel and in pieces."""

import os
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from duckdb import DuckDBPyRelation

from sweep.report.rows import FORMULA_STARTS, spreadsheet_safe
from sweep.storage.sql import identifier, literal, literals

if sys.platform == "linux":
    import fcntl

COPY_OPTIONS = {"csv": "FORMAT csv", "json": "FORMAT json, ARRAY true", "parquet": "FORMAT parquet"}


def write_result(result: DuckDBPyRelation, format: str, file: Path | None = None) -> None:
    """To a file, or else to standard output. Numbers keep every digit."""
    columns = {"csv": _csv_columns, "json": _json_columns}.get(format, lambda _: "*")(result)
    # That optimiser answers a large LIMIT by holding and sorting all its rows.
    result.query("query_result", "SET disabled_optimizers = 'late_materialization'")
    if format == "json":  # in parallel, it holds most of the text until its turn to be written
        result.query("query_result", "SET threads = 1")
    with nullcontext(str(file.expanduser().absolute())) if file else _to_stdout() as target:
        copy = f"COPY (SELECT {columns} FROM query_result) TO {literal(target)}"
        result.query("query_result", f"{copy} ({COPY_OPTIONS[format]})")


def _csv_columns(result: DuckDBPyRelation) -> str:
    """SQL that does to each text what `spreadsheet_safe` does."""
    columns = []
    for place, (name, kind) in enumerate(zip(result.columns, result.types, strict=True), 1):
        # The writer would turn each cell into text, where a query does so for each distinct value.
        value = f"(#{place}::VARCHAR)"
        if kind.id in ("varchar", "enum", "blob"):
            starts = literals(map(ord, FORMULA_STARTS))
            value = f"if(ascii({value}) IN {starts}, chr(39) || {value}, {value})"
        elif kind.id == "boolean":
            value = f"CASE #{place} WHEN true THEN 'True' WHEN false THEN 'False' END"
        if len(result.columns) == 1:  # readers skip an empty line, but not an empty text's quotes
            value = f"coalesce({value}, '')"
        columns.append(f"{value} AS {identifier(spreadsheet_safe(name))}")
    return ", ".join(columns)


def _json_columns(result: DuckDBPyRelation) -> str:
    """JSON has no NaN or infinity."""
    return ", ".join(
        (
            f"if(isfinite(#{place}), #{place}, NULL)"
            if kind.id in ("double", "float")
            else f"#{place}"
        )
        + f" AS {identifier(name)}"
        for place, (name, kind) in enumerate(zip(result.columns, result.types, strict=True), 1)
    )


@contextmanager
def _to_stdout() -> Iterator[str]:
    """The path of a pipe to standard output. Opening /dev/stdout would empty a file under `>>`."""
    reading, writing = os.pipe()
    if sys.platform == "linux":  # the writer then goes on while its last piece is forwarded
        with suppress(PermissionError):  # the system's limit is lower
            fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 2**20)

    def forward() -> None:
        with os.fdopen(reading, "rb", buffering=0) as pipe:
            shutil.copyfileobj(pipe, sys.stdout.buffer)

    with ThreadPoolExecutor(1) as thread:
        forwarded = thread.submit(forward)
        try:
            yield f"/dev/fd/{writing}"
        finally:
            os.close(writing)
            forwarded.result()  # its error, such as a full disk, is the cause of any of DuckDB's
