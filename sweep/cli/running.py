"""The commands that start sweeps."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import sweep
from sweep.cli.concluding import conclude
from sweep.cli.options import Address, Cpus, File, Root, Sets, app, overrides
from sweep.console import notice
from sweep.errors import SweepError


@app.command()
def demo(
    results: Root = "results", address: Address = None, cpus: Cpus = None, settings: Sets = None
) -> None:
    """Run a whole sweep on built-in synthetic faces, offline."""
    from sweep.api.running import DEMO

    print("These faces are synthetic. `sweep init DATA` starts a sweep on your own.\n")
    run(DEMO, results, address, cpus, settings)  # type: ignore[arg-type]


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
def plan(
    file: File,
    results: Root = "results",
    address: Annotated[
        str | None, Option(help="The cluster that will run it, so this machine is no limit.")
    ] = None,
    settings: Sets = None,
) -> None:
    """Show the images, roles and grid, and the time and memory for what is left. Starts nothing."""
    print(sweep.plan(file, results, address=address, overrides=overrides(settings)))


@app.command()
def run(
    file: File,
    results: Root = "results",
    address: Address = None,
    cpus: Cpus = None,
    settings: Sets = None,
) -> None:
    """Run a sweep, or what is missing of it."""
    options: dict[str, Any] = {"address": address, "cpus": cpus, "overrides": overrides(settings)}
    conclude(partial(sweep.run, file, results, **options), results)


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
    job = sweep.submit(file, results, address=address, overrides=overrides(settings), upload=upload)
    print(job.id, flush=True)
    notice(f"It goes on if you leave. To follow or stop it:\n{job.commands()}")
    if not detach:
        print(job.wait())
    notice(job.whereabouts())


@app.command(hidden=True)
def job() -> None:
    """What `submit` starts on the head."""
    from sweep.api.submitting import carry_out

    conclude(carry_out, None)
