"""Running and planning sweeps.

The pipeline is imported inside the functions, so that `sweep best` and `query` do not load it.
"""

import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

from sweep.api.results import Location, Results
from sweep.compiling import has_compiled
from sweep.console import notice
from sweep.errors import SweepError
from sweep.pipeline.local import LocalRunner
from sweep.pipeline.tiling import seconds_per_fusion_row
from sweep.storage.folder import Folder
from sweep.storage.lock import sole_writer
from sweep.tracking.session import warm_up

if TYPE_CHECKING:
    from sweep.pipeline.grid import Grid
    from sweep.pipeline.plan import Plan
    from sweep.pipeline.study import Study
    from sweep.runner import Runner

RAY_START_SECONDS = 3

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
    # Of these methods only pca takes vectors. tan_triggs would add seconds of compiling.
    "features": {"plain": [], "texture": ["lbp"], "wavelets": ["gabor", "unit_length"]},
    "methods": {"pca": {"dims": [10, 20, 40, 60]}, "2dpca": {}, "2dlda": {}, "csa": {}},
    "fusion": {"members": 5},
}


class PartlyFailed(SweepError):
    """Some configurations failed. `results` has the rows of the others, and their winners."""

    def __init__(self, results: Results, failures: str) -> None:
        super().__init__(
            f"{failures}\nThe rest are finished. Mend or remove these, and run again to add them."
        )
        self.results = results
        results._warns_of_failures = False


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

    Raises:
        SweepError: also where only some configurations failed. It then has `results`.
    """
    from sweep.experiment.loading import load_experiment
    from sweep.pipeline.study import Study

    if cpus is not None and (address or cpus < 1):
        raise SweepError(
            "--cpus takes a number from 1, and sizes a local Ray, so not with --address."
        )
    return run_study(Study.load(load_experiment(experiment, overrides)), results, address, cpus)


def run_study(
    study: "Study",
    results: Location,
    address: str | None,
    cpus: int | None,
    is_tracked: bool = True,
) -> Results:
    """Compute what the folder lacks; then, if `is_tracked`, write the report and log to MLflow."""
    from sweep.pipeline.expansion import grids_of
    from sweep.pipeline.output import Output
    from sweep.pipeline.plan import require_room_for
    from sweep.pipeline.run import Run

    settings, folder = study.experiment, Folder.at(results) / study.experiment.name
    _require_lasting(folder)
    grids = grids_of(study)
    if _runs_here(address):
        require_room_for(grids, folder)
        if not has_compiled():
            notice("The first run on a machine takes longer, as it compiles its kernels.")
    with sole_writer(folder):
        with _runner(grids, folder, address, cpus) as runner:
            stored = Run(grids, Output(study, folder), runner).complete()
        finished = Results(stored, settings)
        if is_tracked:
            finished._track()
    if stored.record.failed:
        raise PartlyFailed(finished, stored.record.failures())
    return finished


def _require_lasting(folder: Folder) -> None:
    """Refuse a place in a Ray job's working directory."""
    if folder.local and {"runtime_resources", "working_dir_files"} <= set(folder.local.parts):
        raise SweepError(
            f"{folder} is in a job's working directory, which Ray deletes. Give --results an "
            "absolute path or an s3:// URI."
        )


def _runner(
    grids: "Sequence[Grid]", folder: Folder, address: str | None, cpus: int | None
) -> "AbstractContextManager[Runner]":
    """Ray, unless the sweep is of score files and takes less time than starting Ray would."""
    study, trials = grids[0].study, grids[0].scenarios[0].named.trials
    seconds = grids[0].fusion_rows * seconds_per_fusion_row(len(trials), len(trials.parts))
    if not address and study.inputs.dataset is None and seconds < RAY_START_SECONDS:
        return nullcontext(LocalRunner())
    from sweep.engine.cluster import Cluster

    return Cluster(address, cpus, partial(_prepare_ending, study.experiment.mlflow.uri, folder))


def _prepare_ending(mlflow_uri: str | None, folder: Folder) -> None:
    """Load what the run's last phases need while workers are busy, so that they never wait."""
    import_module("sweep.pipeline.winners")
    import_module("sweep.report.page")
    warm_up(mlflow_uri, folder.parent)


def plan(
    experiment: Source,
    results: Location = "results",
    *,
    address: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> "Plan":
    """Check an experiment, count its images, roles and rows, and cost what is left. Starts nothing.

    Args:
        address: the cluster that will run it, which is not contacted. Without one, a sweep that
            this machine cannot hold is refused.
    """
    from sweep.experiment.loading import load_experiment
    from sweep.pipeline.capacity import require_room
    from sweep.pipeline.expansion import grids_of
    from sweep.pipeline.plan import Plan
    from sweep.pipeline.study import Study

    settings = load_experiment(experiment, overrides)
    planned = Plan.of(grids_of(Study.load(settings)), Folder.at(results) / settings.name)
    if _runs_here(address):
        require_room(planned.cost)
    return planned


def _runs_here(address: str | None) -> bool:
    """False where an address is given, or this process has joined a cluster of several nodes."""
    ray = sys.modules.get("ray")
    return not address and not (ray and ray.is_initialized() and len(ray.nodes()) > 1)
