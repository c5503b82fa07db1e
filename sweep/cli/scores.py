"""The commands that take and give score files."""

import sys
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import sweep
from sweep.cli.concluding import conclude
from sweep.cli.options import Address, Cpus, Dir, Moved, Root, Sets, app, overrides
from sweep.errors import SweepError


class ScoreFormat(StrEnum):
    bob = "bob"
    bob4 = "bob4"
    pyeer = "pyeer"
    parquet = "parquet"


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
    options: dict[str, Any] = {"address": address, "cpus": cpus, "overrides": overrides(settings)}
    options |= {"distances": distances or (), "name": name, "step": step, "holdout": holdout}
    conclude(partial(sweep.fuse, files, results, **options), results)


@app.command()
def export(
    folder: Dir,
    config: Annotated[
        str | None,
        Option(help="A config_id, or a winner: a method, fusion or logistic. Default: the best."),
    ] = None,
    probe_set: Annotated[str | None, Option(help="Needed where there are several.")] = None,
    repeat: int = 0,
    part: Annotated[str | None, Option(help="dev or eval. Default: both.")] = None,
    format: Annotated[
        ScoreFormat | None, Option(help="Default: by the file's name; bob on standard output.")
    ] = None,
    enrol: Annotated[int | None, Option(help="Needed where there are several sizes.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Default: standard output.")
    ] = None,
    experiment: Moved = None,
) -> None:
    """Write the scores of one configuration for other tools."""
    from tempfile import TemporaryDirectory

    results = sweep.load(folder, experiment)
    choice: tuple[Any, ...] = config, probe_set, repeat, part, format and format.value
    if output:
        print(*results.export(output, *choice, enrol=enrol), sep="\n")
    elif format in (ScoreFormat.pyeer, ScoreFormat.parquet):
        raise SweepError(f"The format {format} needs a file: add --output FILE.")
    else:
        name = "scores.txt" if format == ScoreFormat.bob4 else "scores.csv"
        with TemporaryDirectory() as scratch:
            [file] = results.export(Path(scratch) / name, *choice, enrol=enrol)
            sys.stdout.buffer.write(file.read_bytes())
