"""A sweep as a Ray job: sending it to a cluster's head, and running it there."""

import os
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from sweep.api.results import Location, Results
from sweep.api.running import Source, run_study
from sweep.console import notice
from sweep.errors import SweepError
from sweep.pipeline.own import load_own, own_settings
from sweep.storage.folder import ENDPOINT_VARIABLES, Folder

if TYPE_CHECKING:
    from sweep.engine.jobs import Job
    from sweep.pipeline.inputs import Inputs

ORDER = "order.pickle"
CODE = "code"
# These say where results go, and are sent along. Credentials are not: the head has its own.
ENDPOINTS = (*ENDPOINT_VARIABLES, "MLFLOW_TRACKING_URI")


@dataclass(frozen=True)
class Order:
    """What the head is asked to do."""

    settings: dict[str, Any]
    results: str = field(repr=False)
    mlflow_uri: str | None = field(repr=False)
    environment: dict[str, str] = field(repr=False)
    inputs: "Inputs | None" = field(repr=False)  # unless the head reads the files itself


def submit(
    experiment: Source,
    results: Location = "results",
    *,
    address: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    upload: bool = True,
) -> "Job":
    """Start a sweep, or what is missing of it, as a Ray job. `Job.wait` follows it.

    Args:
        experiment: as for `run`.
        results: a URI such as `s3://bucket/path`, or a folder on the head. A relative one starts
            from the head's home directory.
        address: of the head's dashboard. By default RAY_API_SERVER_ADDRESS, or port 8265 here.
        overrides: as for `run`.
        upload: load the data here and send it along. Otherwise its paths are the head's.
    """
    from sweep.engine.jobs import Head
    from sweep.experiment.loading import load_experiment
    from sweep.pipeline.inputs import Inputs

    settings, root = load_experiment(experiment, overrides), str(results)
    folder = str(
        Folder.at(root) / settings.name if "://" in root else PurePosixPath(root, settings.name)
    )
    for key, named in own_settings(settings).items():
        if not isinstance(named.transformer, str):
            raise SweepError(
                f"{key}: a job outlives this process, so it needs the transformer in a file. Name "
                'it as "module:Class".'
            )
    files = {
        f"{CODE}/{name}": content
        for own in load_own(settings).values()
        for name, content in own.files().items()
    }
    head = Head(address)
    # Decoded images travel, not files, so the head needs no path, link or decoder of this machine.
    inputs = Inputs.load(settings) if upload else None
    environment = {name: uri for name in ENDPOINTS if "://" in (uri := os.environ.get(name, ""))}
    order = Order(settings.as_dict(), root, settings.mlflow.uri, environment, inputs)
    job = head.submit(files | {ORDER: pickle.dumps(order, protocol=5)}, folder)
    notice(f"Submitted the job {job.id} to {head}.")
    return job


def carry_out() -> Results:
    """Run the order in the working directory, as a job's driver."""
    from sweep.engine.jobs import FINISHED
    from sweep.experiment.loading import load_experiment
    from sweep.pipeline.inputs import Inputs
    from sweep.pipeline.study import Study

    order: Order = pickle.loads(Path(ORDER).read_bytes())
    os.environ.update(order.environment | dict(os.environ))
    settings = load_experiment(order.settings, {"mlflow.uri": order.mlflow_uri})
    own = load_own(settings, Path(CODE).resolve())
    study = Study(settings, order.inputs or Inputs.load(settings), own)
    root = (
        order.results if "://" in order.results else Path.home() / Path(order.results).expanduser()
    )
    finished = run_study(study, root, "auto", None)
    notice(FINISHED)
    return finished
