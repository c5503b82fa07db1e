"""Whether this machine can hold a sweep."""

import os
import shutil
import tempfile
from pathlib import Path

from sweep.datasets.memory import machine_memory
from sweep.errors import SweepError
from sweep.pipeline.costs import Cost


def require_room(cost: Cost) -> None:
    if reason := obstacle(cost):
        raise SweepError(f"{reason} Or name a cluster of larger machines with --address.")


def obstacle(cost: Cost) -> str | None:
    """Why it cannot, and what to narrow. One task must fit in memory; the rest may go to disk."""
    memory, task = machine_memory(), cost.largest
    if task.size > memory:
        need = f"{task.what} needs {gigabytes(task.size)} at once"
        return f"{need}, and this machine has {gigabytes(memory)} of memory. {task.remedy}"
    folder = _spill_folder()
    if cost.stored <= memory + (disk := shutil.disk_usage(folder).free):
        return None
    if cost.scores > cost.features.total():
        what, remedy = "The fusion members' scores", "Fuse fewer, as with fusion.members = 3"
    else:
        [(name, size)] = cost.features.most_common(1)
        what = f"The features, of which '{name}' has {gigabytes(size)},"
        remedy = "Sweep fewer chains or values of their parameters, set a smaller preprocess.size"
    return (
        f"{what} need {gigabytes(cost.stored)}, and this machine has {gigabytes(memory)} of memory "
        f"and {gigabytes(disk)} free in {folder}. {remedy}, or set RAY_TMPDIR to a larger disk."
    )


def gigabytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB"


def _spill_folder() -> Path:
    """Ray's temporary folder, or the nearest one above it that exists."""
    folder = Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()).absolute()
    return next(place for place in (folder, *folder.parents) if place.exists())
