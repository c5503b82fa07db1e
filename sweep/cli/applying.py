"""The command that applies a winner to new score files."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import sweep
from sweep.cli.options import Dir, Enrol, ProbeSet, app
from sweep.cli.scores import Columns, Label, Missing


@app.command()
def apply(
    context: Context,
    folder: Dir,
    files: Annotated[
        list[str], Argument(metavar="FILE...", help="The sweep's systems, by name or in order.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="A .csv, .parquet or text file.")],
    config: Annotated[
        str | None, Option(help="A winner, such as fusion or logistic. Default: the best.")
    ] = None,
    probe_set: ProbeSet = None,
    repeat: int = 0,
    enrol: Enrol = None,
    label: Label = None,
    columns: Columns = None,
    missing_as_failures: Missing = False,
) -> None:
    """Fuse new score files into log-likelihood ratios. They need no labels."""
    sweep.apply(**{name: value for name, value in context.params.items() if value is not None})
    print(output)
