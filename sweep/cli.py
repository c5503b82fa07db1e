"""The `sweep` command. Each command imports what it needs, so that the help is instant."""

import atexit
import gc
import os
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import sweep
from sweep.errors import SweepError

app = typer.Typer(
    help="Sweep subspace methods and their fusions for face verification and identification.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class RowFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


class ScoreFormat(StrEnum):
    bob = "bob"
    bob4 = "bob4"
    pyeer = "pyeer"
    parquet = "parquet"


File = Annotated[
    str, Argument(metavar="FILE", help="An experiment file, or data to sweep by default.")
]
Dir = Annotated[str, Argument(metavar="DIR", help="A sweep's results: ROOT/NAME.")]
Root = Annotated[str, Option("--results", metavar="ROOT", help="A folder, or s3://bucket/path.")]
Address = Annotated[str | None, Option(help="Join this Ray cluster instead of starting one.")]
Cpus = Annotated[int | None, Option(help="Cores for a local run. Default: all.")]
Sets = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting.")]
Format = Annotated[RowFormat, Option(help="How to print the rows.")]
Moved = Annotated[
    str | None, Option(help="An experiment file that finds the images, if they moved.")
]
By = Annotated[str | None, Option(metavar="METRIC", help="Choose by this, such as rank1.")]
Across = Annotated[bool, Option("--across", help="One choice for all probe sets.")]
Uri = Annotated[str | None, Option(help="An MLflow tracking URI, if not the usual one.")]


def _overrides(assignments: list[str] | None) -> dict[str, Any]:
    from sweep.experiment.loading import parse_overrides

    return parse_overrides(assignments or ())


def _conclude(results: "sweep.Results", root: str) -> None:
    from sweep.credentials import has_credentials
    from sweep.report.terminal import show_answer

    show_answer(results.answer())
    folder = shlex.quote(results.folder)
    ui = "sweep ui" if root == "results" else f"sweep ui --results {shlex.quote(root)}"
    if "://" in results.folder:
        ui = f"sweep log {folder}\n  sweep ui"
    print(f"\nResults are in {results.folder}. Next:")
    print(f"  sweep report {folder}\n  {ui}")
    print(f'  sweep query {folder} "SELECT method, min(eer) FROM single GROUP BY ALL"')
    if has_credentials(root):
        print("These leave out your keys. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")


@app.command()
def demo(
    results: Root = "results", address: Address = None, cpus: Cpus = None, settings: Sets = None
) -> None:
    """Run a whole sweep on built-in synthetic faces, offline."""
    from sweep.api.running import DEMO

    print("These faces are synthetic. `sweep init DATA` starts a sweep on your own.\n")
    _conclude(
        sweep.run(DEMO, results, address=address, cpus=cpus, overrides=_overrides(settings)),
        results,
    )


@app.command()
def init(
    data: Annotated[
        Path, Argument(help="A folder of images, a CSV manifest, or a .mat or .npz pack.")
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", help="Default: the data's name, with .toml.")
    ] = None,
    pattern: Annotated[
        str | None, Option(help="A regular expression with a group (?P<subject>...).")
    ] = None,
) -> None:
    """Write a commented experiment file that fits the data."""
    from sweep.experiment.starter import starter_text

    file = output or Path(f"{data.resolve().name if data.is_dir() else data.stem}.toml")
    if file.exists():
        raise SweepError(f"{file} exists already. Name another file with --output.")
    file.write_text(starter_text(data, file, pattern), encoding="utf-8")
    typed = shlex.quote(str(file))
    print(f"Wrote {file}. Next:\n  sweep plan {typed}\n  sweep run {typed}")


@app.command()
def plan(file: File, results: Root = "results", settings: Sets = None) -> None:
    """Show the images, roles, grid and what is left to do. Starts nothing."""
    print(sweep.plan(file, results, overrides=_overrides(settings)))


@app.command()
def run(
    file: File,
    results: Root = "results",
    address: Address = None,
    cpus: Cpus = None,
    settings: Sets = None,
) -> None:
    """Run a sweep, or what is missing of it."""
    _conclude(
        sweep.run(file, results, address=address, cpus=cpus, overrides=_overrides(settings)),
        results,
    )


@app.command()
def submit(
    file: File,
    results: Annotated[
        str, Option(metavar="ROOT", help="s3://bucket/path, or a folder from the head's home.")
    ] = "results",
    address: Annotated[
        str | None, Option(help="The head's dashboard. Default: http://127.0.0.1:8265.")
    ] = None,
    detach: Annotated[bool, Option("--detach", help="Print the job's id and return.")] = False,
    upload: Annotated[bool, Option(help="Send the data along, or let the head read it.")] = True,
    settings: Sets = None,
) -> None:
    """Run a sweep as a Ray job, which outlives the terminal."""
    from sweep.console import notice

    job = sweep.submit(
        file, results, address=address, overrides=_overrides(settings), upload=upload
    )
    print(job.id, flush=True)
    notice(f"It goes on if you leave. To follow or stop it:\n{job.commands()}")
    if not detach:
        print(job.wait())
    notice(job.whereabouts())


@app.command(hidden=True)
def job() -> None:
    """What `submit` starts on the head."""
    from sweep.api.submitting import carry_out
    from sweep.report.terminal import show_answer

    results = carry_out()
    show_answer(results.answer())
    print(f"\nResults are in {results.folder}.")


@app.command()
def fuse(
    files: Annotated[
        list[str], Argument(help="Two to four: bob's CSV, four-column text or Parquet.")
    ],
    distances: Annotated[
        list[str] | None, Option(metavar="FILE", help="In this one, lower means more alike.")
    ] = None,
    name: Annotated[str, Option(help="The sweep's name.")] = "fusion",
    step: Annotated[float, Option(help="The step of the weights.")] = 0.1,
    holdout: Annotated[float, Option(help="The share of subjects kept for eval.")] = 0.5,
    results: Root = "results",
    address: Address = None,
    cpus: Cpus = None,
    settings: Sets = None,
) -> None:
    """Search the fusion weights of score files from other systems."""
    options = {"address": address, "cpus": cpus, "overrides": _overrides(settings)}
    fused = sweep.fuse(
        files, results, distances=distances or (), name=name, step=step, holdout=holdout, **options
    )
    _conclude(fused, results)


@app.command()
def best(
    folder: Dir,
    by: By = None,
    across: Across = False,
    format: Format = RowFormat.table,
    experiment: Moved = None,
) -> None:
    """Show the winners of each probe set."""
    from sweep.report.terminal import show_answer, show_rows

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
    from sweep.report.terminal import show_rows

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


@app.command()
def export(
    folder: Dir,
    config: Annotated[
        str | None,
        Option(help="A config_id, or a method or `fusion` for its winner. Default: the best."),
    ] = None,
    probe_set: Annotated[str | None, Option(help="Needed where there are several.")] = None,
    repeat: int = 0,
    part: Annotated[str | None, Option(help="dev or eval. Default: both.")] = None,
    format: ScoreFormat = ScoreFormat.bob,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Default: standard output.")
    ] = None,
    experiment: Moved = None,
) -> None:
    """Write the scores of one configuration for other tools."""
    from tempfile import TemporaryDirectory

    results = sweep.load(folder, experiment)
    choice: tuple[Any, ...] = config, probe_set, repeat, part, format.value
    if output:
        print(*results.export(output, *choice), sep="\n")
    elif format in (ScoreFormat.pyeer, ScoreFormat.parquet):
        raise SweepError(f"The format {format} needs a file: add --output FILE.")
    else:
        name = "scores.txt" if format == ScoreFormat.bob4 else "scores.csv"
        with TemporaryDirectory() as scratch:
            [file] = results.export(Path(scratch) / name, *choice)
            sys.stdout.buffer.write(file.read_bytes())


@contextmanager
def _brief_when_interrupted() -> Iterator[None]:
    """Libraries turn an interrupt into errors of their own, so the signal itself is noted."""
    interrupts = []

    def interrupt(*_: Any) -> None:
        interrupts.append(True)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except BaseException as error:
        if not interrupts or (isinstance(error, SystemExit) and not error.code):
            raise
        print("\nInterrupted. What was finished is kept.", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)


def main() -> None:
    # Ray, MLflow and pandas make millions of objects as they load. Collecting among them
    # wastes half a second, and as much again at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with _brief_when_interrupted():
            app()
    except SweepError as error:
        if os.environ.get("SWEEP_TRACEBACK"):
            raise
        sys.exit(f"Error: {error}")
    except UnicodeDecodeError:
        sys.exit("Error: a file is not UTF-8 text. Save it as UTF-8.")
    except OSError as error:
        sys.exit(
            f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}"
        )
