"""Sweeps of score files from other systems."""

from collections.abc import Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from sweep.api.results import Location, Results
from sweep.api.running import run
from sweep.errors import SweepError, suggest


def fuse(
    files: Sequence[str | PathLike[str]],
    results: Location = "results",
    *,
    distances: Collection[str | PathLike[str]] = (),
    name: str = "fusion",
    step: float = 0.1,
    holdout: float = 0.5,
    **options: Any,
) -> Results:
    """Search the fusion weights of two to four score files from other systems.

    Args:
        files: in bob's CSV or four-column format, or Parquet. Each is a method named by its stem.
        distances: the files, or their stems, in which lower means more alike.
        options: as for `run`.
    """
    paths = [Path(file).resolve() for file in files]
    if not 2 <= len(set(paths)) == len(paths) <= 4:
        raise SweepError("Give two to four different score files.")
    names = [path.stem for path in paths]
    if len(set(names)) < len(names):
        names = [f"{path.parent.name}-{path.name}" for path in paths]
    if len(set(names)) < len(names):
        raise SweepError("The score files need different names, or folders of different names.")
    methods: dict[str, dict[str, Any]] = {
        n: {"scores": p} for n, p in zip(names, paths, strict=True)
    }
    for given in [distances] if isinstance(distances, str | PathLike) else distances:
        path = Path(given).resolve()
        member = names[paths.index(path)] if path in paths else str(given)
        if member not in methods:
            raise SweepError(f"--distances {given} is none of the files. {suggest(member, names)}")
        methods[member]["distances"] = True
    experiment = {"name": name, "methods": methods, "protocol": {"holdout": holdout}}
    return run(experiment | {"fusion": {"methods": names, "step": step}}, results, **options)
