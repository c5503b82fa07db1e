"""The commands that show a sweep's results."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import sweep
from sweep.cli.options import Across, By, Dir, Format, Moved, Root, RowFormat, Uri, app
from sweep.errors import SweepError
from sweep.report.rows import TABLE_ROWS, show_rows


class QueryFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    parquet = "parquet"


class TableFormat(StrEnum):
    table = "table"
    csv = "csv"
    latex = "latex"


@app.command()
def best(
    folder: Dir,
    by: By = None,
    across: Across = False,
    format: Format = RowFormat.table,
    experiment: Moved = None,
) -> None:
    """Show the winners of each probe set."""
    from sweep.report.terminal import show_answer

    answer = sweep.load(folder, experiment).answer(by, across)
    if format is RowFormat.table:
        show_answer(answer)
    else:
        rows = answer.rows()
        show_rows(list(rows[0]), (list(row.values()) for row in rows), format)


def _list_saved_queries(wanted: bool) -> None:
    if wanted:
        for name, sql in sweep.saved_queries().items():
            print(f"{name:18}{sql.splitlines()[0].removeprefix('-- ')}")
        raise Exit


@app.command()
def query(
    folders: Annotated[list[str], Argument(metavar="DIR...", help="Several add a column `sweep`.")],
    sql: Annotated[
        str, Argument(metavar="SQL", help="A DuckDB query, a .sql file or a saved query's name.")
    ],
    format: Annotated[
        QueryFormat | None, Option(help="Default: a table, or what the name of FILE says.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the rows here.")
    ] = None,
    _: Annotated[
        bool,
        Option("--list", callback=_list_saved_queries, is_eager=True, help="List saved queries."),
    ] = False,
) -> None:
    """Query the tables single, fusion, images, roles and selection."""
    from sweep.api.dashboards import sql_of
    from sweep.api.results import database
    from sweep.report.query_output import write_result

    format = _query_format(format, output)
    text = Path(sql).read_text(encoding="utf-8-sig") if sql.endswith(".sql") else sql_of(sql)
    with database(folders).relation(text) as result:
        if result is None:
            return
        if format is QueryFormat.table:
            show_rows(result.columns, result.limit(TABLE_ROWS + 1).fetchall(), format)
        else:
            write_result(result, format, output)


def _query_format(format: QueryFormat | None, output: Path | None) -> QueryFormat:
    if not output:
        if format is QueryFormat.parquet and sys.stdout.isatty():
            raise SweepError("Parquet is not text. Name a file for it: -o rows.parquet")
        return format or QueryFormat.table
    named = QueryFormat.__members__.get(Path(output.name.lower().removesuffix(".gz")).suffix[1:])
    if format and named and format is not named:
        raise SweepError(f"{output} is no name for a file of {format}. Leave out --format.")
    if (format := format or named) in (None, QueryFormat.table):
        raise SweepError(f"Name a .csv, .json or .parquet file, or give {output} such a --format.")
    return format


@app.command()
def compare(
    folders: Annotated[
        list[str], Argument(metavar="DIR DIR...", help="The others are paired with the first.")
    ],
    metric: Annotated[
        str | None, Option(help="Show this. Default: the one that chose the winners.")
    ] = None,
    format: Annotated[TableFormat, Option(help="How to print the table.")] = TableFormat.table,
) -> None:
    """Show the winners of several sweeps side by side."""
    from sweep.api.comparing import side_by_side
    from sweep.report.latex import latex_table
    from sweep.report.side_by_side import comparison_table, comparison_text

    compared = side_by_side(folders, metric)
    if format is TableFormat.table:
        print(comparison_text(compared))
    else:
        table = comparison_table(compared)
        print(table.csv() if format is TableFormat.csv else latex_table(table), end="")


@app.command()
def explore(
    folder: Dir,
    port: Annotated[int | None, Option(help="On loopback. Default: 2718, or a free one.")] = None,
) -> None:
    """Browse and search every configuration and fusion."""
    sweep.explore(folder, port)


@app.command()
def report(
    folder: Dir,
    by: By = None,
    across: Across = False,
    faces: Annotated[
        bool, Option("--faces", help="Add eigenfaces and reconstructions, but not to MLflow.")
    ] = False,
    experiment: Moved = None,
) -> None:
    """Write one page with the answer, and its figures and tables as PDF, CSV and LaTeX."""
    print(sweep.load(folder, experiment).report(by, across, faces))


@app.command()
def ui(
    folder: Annotated[
        str | None, Argument(metavar="[DIR]", help="One sweep's results. Default: all in ROOT.")
    ] = None,
    results: Root = "results",
    port: Annotated[int | None, Option(help="On loopback. Default: 5000, or a free one.")] = None,
) -> None:
    """Start MLflow's UI and print links to the runs and the charts."""
    from sweep.api.results import ui

    ui(folder or results, port)


@app.command()
def log(
    folder: Dir,
    where: Annotated[
        str | None, Option(metavar="SQL", help="Also send configurations with such a row.")
    ] = None,
    uri: Uri = None,
) -> None:
    """Send results to MLflow."""
    sweep.load(folder).log(where, uri)
