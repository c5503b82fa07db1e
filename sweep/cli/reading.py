"""The commands that show a sweep's results."""

from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import sweep
from sweep.cli.options import Across, By, Dir, Format, Moved, Root, RowFormat, Uri, app


@app.command()
def best(
    folder: Dir,
    by: By = None,
    across: Across = False,
    format: Format = RowFormat.table,
    experiment: Moved = None,
) -> None:
    """Show the winners of each probe set."""
    from sweep.report.rows import show_rows
    from sweep.report.terminal import show_answer

    answer = sweep.load(folder, experiment).answer(by, across)
    if format is RowFormat.table:
        show_answer(answer)
    else:
        show_rows(list(answer.rows()[0]), (list(row.values()) for row in answer.rows()), format)


@app.command()
def query(
    folders: Annotated[list[str], Argument(metavar="DIR...", help="Several add a column `sweep`.")],
    sql: Annotated[str, Argument(metavar="SQL", help="A DuckDB query, or a .sql file.")],
    format: Format = RowFormat.table,
) -> None:
    """Query the tables single, fusion, images, roles and selection."""
    from sweep.api.results import database
    from sweep.report.rows import show_rows

    text = Path(sql).read_text(encoding="utf-8-sig") if sql.endswith(".sql") else sql
    with database(folders).cursor(text) as cursor:
        rows = chain.from_iterable(iter(lambda: cursor.fetchmany(10_000), []))
        show_rows([column[0] for column in cursor.description], rows, format)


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
