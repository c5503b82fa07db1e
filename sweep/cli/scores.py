"""The commands that take and give score files."""

import sys
from enum import StrEnum
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from typer import Argument, Context, Option

import sweep
from sweep.cli.concluding import conclude
from sweep.cli.options import Address, Cpus, Dir, Enrol, Moved, ProbeSet, Root, Sets, app, overrides
from sweep.console import notice
from sweep.errors import SweepError


class ScoreFormat(StrEnum):
    bob = "bob"
    bob4 = "bob4"
    pyeer = "pyeer"
    parquet = "parquet"


def _files(flag: str, text: str) -> Any:
    return Option(flag, metavar="FILE", help=text)


Several = list[str] | None
Files = Annotated[Several, Argument(metavar="FILE...", help="Text, CSV, Parquet or .tar.gz.")]
Genuine = Annotated[Several, _files("--genuine", "With --impostor, stands for one FILE.")]
Impostor = Annotated[Several, _files("--impostor", "The impostor scores for each --genuine.")]
Eval = Annotated[Several, _files("--eval", "The eval part: one for each FILE.")]
EvalGenuine = Annotated[Several, _files("--eval-genuine", "With --eval-impostor, one --eval.")]
EvalImpostor = Annotated[Several, _files("--eval-impostor", "One for each --eval-genuine.")]
Key = Annotated[Several, _files("--key", "The trials' labels. A second one is eval's.")]
Label = Annotated[str | None, Option(metavar="COLUMN", help="The column that has the labels.")]
Columns = Annotated[
    Several, Option("--column", metavar="COLUMN", help="A system to take. Default: all.")
]
Distances = Annotated[
    Several, Option(metavar="NAME", help="A system or file in which lower is more alike, or `all`.")
]
Missing = Annotated[
    bool, Option("--missing-as-failures", help="Count missing scores as failures to acquire.")
]
HOLDOUT = "The share of subjects, or else of trials, kept for eval."


@app.command()
def evaluate(
    context: Context,
    files: Files = None,
    genuine: Genuine = None,
    impostor: Impostor = None,
    eval: Eval = None,
    eval_genuine: EvalGenuine = None,
    eval_impostor: EvalImpostor = None,
    key: Key = None,
    label: Label = None,
    columns: Columns = None,
    distances: Distances = None,
    missing_as_failures: Missing = False,
    name: Annotated[str | None, Option(help="Default: that of the first file.")] = None,
    holdout: Annotated[float, Option(help=HOLDOUT)] = 0,
    results: Root = "results",
    settings: Sets = None,
) -> None:
    """Measure each system in score files from other programs."""
    conclude(partial(sweep.evaluate, **_arguments(context)), results)
    notice(
        "The report is written by `sweep report`, and MLflow filled by `sweep ui` or `sweep log`."
    )


@app.command()
def fuse(
    context: Context,
    files: Files = None,
    genuine: Genuine = None,
    impostor: Impostor = None,
    eval: Eval = None,
    eval_genuine: EvalGenuine = None,
    eval_impostor: EvalImpostor = None,
    key: Key = None,
    label: Label = None,
    columns: Columns = None,
    distances: Distances = None,
    missing_as_failures: Missing = False,
    name: Annotated[str, Option(help="The sweep's name.")] = "fusion",
    step: Annotated[float, Option(help="The step of the weights.")] = 0.1,
    holdout: Annotated[float | None, Option(help=f"{HOLDOUT} Default: 0.5.")] = None,
    results: Root = "results",
    address: Address = None,
    cpus: Cpus = None,
    settings: Sets = None,
) -> None:
    """Search the fusion weights of two to twelve systems in score files."""
    conclude(partial(sweep.fuse, **_arguments(context)), results)


def _arguments(context: Context) -> dict[str, Any]:
    """A command's options as the arguments of its function."""
    given = {name: value for name, value in context.params.items() if value is not None}
    for files, prefix in (("files", ""), ("eval", "eval_")):
        genuine, impostor = (given.pop(prefix + kind, ()) for kind in ("genuine", "impostor"))
        if len(genuine) != len(impostor):
            flag = f"--{prefix.replace('_', '-')}"
            raise SweepError(f"Give {flag}impostor once for each {flag}genuine.")
        given[files] = [*given.get(files, ()), *zip(genuine, impostor, strict=True)]
    given["overrides"] = overrides(given.pop("settings", None))
    return given


@app.command()
def export(
    folder: Dir,
    config: Annotated[
        str | None,
        Option(help="A config_id, or a winner: a method, fusion or logistic. Default: the best."),
    ] = None,
    probe_set: ProbeSet = None,
    repeat: int = 0,
    part: Annotated[str | None, Option(help="dev or eval. Default: both.")] = None,
    format: Annotated[
        ScoreFormat | None, Option(help="Default: by the file's name; bob on standard output.")
    ] = None,
    enrol: Enrol = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Default: standard output.")
    ] = None,
    experiment: Moved = None,
) -> None:
    """Write the scores of one configuration for other tools."""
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
