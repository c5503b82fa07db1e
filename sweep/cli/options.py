"""The application, and the arguments that its commands share."""

from enum import StrEnum
from typing import Annotated, Any

import typer
from typer import Argument, Option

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
ProbeSet = Annotated[str | None, Option(help="Needed where there are several.")]
Enrol = Annotated[int | None, Option(help="Needed where there are several sizes.")]
By = Annotated[str | None, Option(metavar="METRIC", help="Choose by this, such as rank1.")]
Across = Annotated[bool, Option("--across", help="One choice for all probe sets.")]
Uri = Annotated[str | None, Option(help="An MLflow tracking URI, if not the usual one.")]


def overrides(assignments: list[str] | None) -> dict[str, Any]:
    from sweep.experiment.loading import parse_overrides

    return parse_overrides(assignments or ())
