"""Measuring and fusing score files from other systems."""

from collections.abc import Collection, Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from sweep.api.results import Location, Results
from sweep.api.running import run, run_study
from sweep.errors import SweepError, some, suggest
from sweep.metrics.simplex import WEIGHT_NAMES

File = str | PathLike[str]
ScoreFile = File | tuple[File, File]
"""A file, or the files of genuine and of impostor scores."""

Tables = dict[str, dict[str, Any]]
Item = TypeVar("Item")


def evaluate(
    files: File | Sequence[ScoreFile],
    results: Location = "results",
    *,
    name: str | None = None,
    holdout: float = 0,
    overrides: dict[str, Any] | None = None,
    **reading: Any,
) -> Results:
    """Measure each system in score files.

    To be quick, this starts no Ray, writes no report and logs nothing to MLflow. For those last
    two, call `Results.report` and `Results.log`.

    Args:
        files, reading: as for `fuse`.
        name: by default that of the first file.
    """
    from sweep.experiment.loading import load_experiment
    from sweep.pipeline.study import Study

    methods = systems_in(files, **reading)
    first = next(iter(methods.values()))["scores"]
    name = name or _stem(first["genuine"] if isinstance(first, dict) else first)
    experiment = {"name": name, "methods": methods, "protocol": {"holdout": holdout}}
    settings = load_experiment(experiment | {"fusion": {"methods": []}}, overrides)
    return run_study(Study.load(settings), results, None, None, is_tracked=False)


def fuse(
    files: File | Sequence[ScoreFile],
    results: Location = "results",
    *,
    name: str = "fusion",
    step: float = 0.1,
    holdout: float | None = None,
    address: str | None = None,
    cpus: int | None = None,
    overrides: dict[str, Any] | None = None,
    **reading: Any,
) -> Results:
    """Search the fusion weights of two to twelve systems in score files.

    Args:
        files: each is a system named by its stem, or has a column for each system. A pair
            `(genuine, impostor)` stands for one file.
        holdout: 0.5 by default, unless `eval` gives that part.
        address, cpus, overrides: as for `run`.
        reading: `eval`, `key`, `label`, `columns`, `distances` and `missing_as_failures`, as for
            `systems_in`.
    """
    methods = systems_in(files, **reading)
    if not 2 <= len(methods) <= len(WEIGHT_NAMES):
        remedy = (
            "Choose some with --column" if len(methods) > 1 else "Measure one with `sweep evaluate`"
        )
        raise SweepError(
            f"A fusion takes 2 to {len(WEIGHT_NAMES)} systems, and these files have "
            f"{len(methods)}: {some(methods)}. {remedy}."
        )
    protocol = {} if holdout is None else {"holdout": holdout}
    experiment = {"name": name, "methods": methods, "protocol": protocol}
    fusion = {"fusion": {"methods": list(methods), "step": step}}
    return run(experiment | fusion, results, address=address, cpus=cpus, overrides=overrides)


def systems_in(
    files: File | Sequence[ScoreFile],
    *,
    eval: File | Sequence[ScoreFile] = (),
    key: File | Sequence[File] | None = None,
    label: str | None = None,
    columns: str | Collection[str] = (),
    distances: File | Collection[File] = (),
    missing_as_failures: bool = False,
) -> Tables:
    """The experiment's `[methods]` for the systems in score files.

    Args:
        eval: the eval part, with a file for each of `files`.
        key: a file of labels; or two, for dev and for eval.
        label: the heading of the labels, if it is an unusual one.
        columns: the headings of the systems that are wanted; by default all.
        distances: the systems or files in which lower means more alike, or "all".
        missing_as_failures: count a trial without a score as a failure to acquire.
    """
    from sweep.experiment.schema import RESERVED_NAMES
    from sweep.scores.score_files import score_columns

    dev, held_out = ([_resolved(file) for file in _listed(own)] for own in (files, eval))
    keys = [Path(file).resolve() for file in _listed(key or ())]
    if not dev or len(set(dev)) < len(dev):
        raise SweepError("Give one or more score files, each of them once.")
    if held_out and len(held_out) != len(dev):
        raise SweepError(f"Give --eval once for each score file: {len(dev)}, not {len(held_out)}.")
    if len(keys) > 1 + bool(held_out):
        raise SweepError("Give --key once or, with --eval, twice: for dev and then for eval.")
    shared: dict[str, Any] = dict(zip(("key", "eval_key"), keys, strict=False))
    shared |= {"label": label, "missing_as_failures": missing_as_failures}

    found = [_listed(columns) or score_columns(paths[0], label) for paths in dev]
    headings = [heading for own in found if own[1:] for heading in own]
    stems, methods = _file_names([paths[0] for paths in dev]), Tables()
    for at, (stem, own) in enumerate(zip(stems, found, strict=True)):
        files_of_parts = {"scores": _setting(dev[at]), "eval": held_out and _setting(held_out[at])}
        for heading in own:
            is_unique = headings.count(heading) == 1 and heading not in stems
            name = stem
            if len(own) > 1:
                name = heading if is_unique or len(dev) == 1 else f"{stem}-{heading}"
            table = files_of_parts | shared | {"column": heading if own[1:] or columns else None}
            name = f"{name}-scores" if name in RESERVED_NAMES else name
            methods[name] = {setting: value for setting, value in table.items() if value}
    if len(methods) < sum(map(len, found)):
        raise SweepError("The score files need different names, or folders of different names.")
    for given in _listed(distances):
        for name in _meant_by(given, methods):
            methods[name]["distances"] = True
    return methods


def _listed(given: File | Iterable[Item]) -> list[Any]:
    return [given] if isinstance(given, str | PathLike) else list(given)


def _resolved(file: ScoreFile) -> tuple[Path, ...]:
    return tuple(Path(one).resolve() for one in _listed(file))


def _setting(paths: tuple[Path, ...]) -> Path | dict[str, Path]:
    return dict(zip(("genuine", "impostor"), paths, strict=True)) if paths[1:] else paths[0]


def _stem(path: Path) -> str:
    return path.stem.removesuffix(".tar")


def _file_names(paths: Sequence[Path]) -> list[str]:
    stems = list(map(_stem, paths))
    return stems if len(set(stems)) == len(stems) else [f"{p.parent.name}-{p.name}" for p in paths]


def _meant_by(given: File, methods: Tables) -> list[str]:
    """The systems that a name, a file or the word `all` stands for."""
    if given in methods:
        return [str(given)]
    path = Path(given).resolve()

    def is_meant(scores: Path | dict[str, Path]) -> bool:
        return given == "all" or path in (scores.values() if isinstance(scores, dict) else [scores])

    if meant := [name for name, table in methods.items() if is_meant(table["scores"])]:
        return meant
    raise SweepError(
        f"--distances {given} is none of the systems or files. {suggest(str(given), methods)}"
    )
