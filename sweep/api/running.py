"""Starting sweeps. Imports are late, as reading results needs none of them."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweep.api.results import Location, Results
from sweep.errors import SweepError, suggest
from sweep.storage.folder import Folder

if TYPE_CHECKING:
    from sweep.pipeline.plan import Plan
    from sweep.pipeline.study import Study

Source = str | PathLike[str] | Mapping[str, Any]

DEMO = {
    "name": "synthetic-demo",
    "data": {"source": "synthetic"},
    "protocol": {
        "gallery": "condition = 'frontal'",
        "probes": {
            condition: f"condition = '{condition}'"
            for condition in ("frontal", "illumination", "rotation", "expression", "occlusion")
        },
    },
    "methods": {"pca": {"dims": [10, 20, 40, 60]}, "2dpca": {}, "2dlda": {}, "csa": {}},
    "fusion": {"members": 5},
}


def run(
    experiment: Source,
    results: Location = "results",
    *,
    address: str | None = None,
    cpus: int | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Results:
    """Run a sweep, or what is missing of it.

    Args:
        experiment: an experiment file, its content as a dictionary, or data to sweep by default.
        results: the root for results, local or such as `s3://bucket/path`. The sweep gets a
            folder of its name there.
        address: a running Ray cluster. By default a private Ray runs on this machine.
        cpus: how many cores the private Ray uses; all by default.
        overrides: settings by their dotted keys, such as `{"fusion.step": 0.05}`.
    """
    from sweep.experiment.loading import load_experiment
    from sweep.pipeline.study import Study

    if cpus is not None and (address or cpus < 1):
        raise SweepError(
            "--cpus takes a number from 1, and sizes a local Ray, so not with --address."
        )
    return run_study(Study.load(load_experiment(experiment, overrides)), results, address, cpus)


def run_study(study: "Study", results: Location, address: str | None, cpus: int | None) -> Results:
    from sweep.engine.cluster import Cluster
    from sweep.engine.jobs import require_lasting
    from sweep.engine.run import Run
    from sweep.pipeline.grid import Grid
    from sweep.storage.lock import sole_writer

    settings, folder = study.experiment, Folder.at(results) / study.experiment.name
    require_lasting(folder)
    Grid(study, {})  # refuses a grid past the limits before anything is written
    own_modules = [module for own in study.transformers.values() for module in own.modules]
    with sole_writer(folder):
        with Cluster(address, cpus, own_modules) as cluster:
            finished = Results(Run(study, folder, cluster).complete(), settings)
        finished._track()
    return finished


def plan(
    experiment: Source, results: Location = "results", *, overrides: Mapping[str, Any] | None = None
) -> "Plan":
    """Check an experiment, and count its images, roles, rows and what is left. Starts nothing."""
    from sweep.experiment.loading import load_experiment
    from sweep.pipeline.plan import Plan
    from sweep.pipeline.study import Study

    settings = load_experiment(experiment, overrides)
    return Plan.of(Study.load(settings), Folder.at(results) / settings.name)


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
