"""A sweep as a Ray job: what is sent, and how the head takes it up."""

import os
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from sweep.api.results import Location, Results
from sweep.api.running import Source, run_study
from sweep.console import notice
from sweep.errors import SweepError
from sweep.storage.folder import Folder

if TYPE_CHECKING:
    from sweep.engine.jobs import Job
    from sweep.own_code.transformers import UsersTransformer

ORDER = "order.pickle"
CODE = "code"
# These say where results go. Keys stay here, as the head has its own.
PLACES = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "MLFLOW_TRACKING_URI")


@dataclass(frozen=True)
class Order:
    """What the head is asked to do."""

    settings: dict[str, Any]
    results: str = field(repr=False)
    mlflow_uri: str | None = field(repr=False)
    environment: dict[str, str] = field(repr=False)
    inputs: dict[str, Any] | None  # a `Study`'s data, unless the head reads the files itself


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
    from sweep.own_code.transformers import load_transformer
    from sweep.pipeline.study import Study

    settings, root = load_experiment(experiment, overrides), str(results)
    folder = str(
        Folder.at(root) / settings.name if "://" in root else PurePosixPath(root, settings.name)
    )
    files: dict[str, bytes] = {}
    for name, method in settings.methods.items():
        if not isinstance(method.transformer, str | None):
            raise SweepError(
                f"methods.{name}: a job outlives this process, so it needs the transformer in a "
                'file. Name it as "module:Class".'
            )
        if method.transformer:
            files |= _code_files(load_transformer(name, method, settings.protocol.seed))
    head = Head(address)
    # Decoded images travel, not files, so the head needs no path, link or decoder of this machine.
    left_behind: dict[str, Any] = {"experiment": None, "transformers": {}}
    inputs: dict[str, Any] | None = vars(Study.load(settings)) | left_behind if upload else None
    environment = {name: os.environ[name] for name in PLACES if "://" in os.environ.get(name, "")}
    order = Order(settings.as_dict(), root, settings.mlflow.uri, environment, inputs)
    job = head.submit(files | {ORDER: pickle.dumps(order, protocol=5)}, folder)
    notice(f"Submitted the job {job.id} to {head}.")
    return job


def carry_out() -> Results:
    """Run the order in the working directory, as a job's driver."""
    from sweep.engine.jobs import FINISHED
    from sweep.experiment.loading import load_experiment
    from sweep.own_code.transformers import load_transformer
    from sweep.pipeline.study import Study

    order: Order = pickle.loads(Path(ORDER).read_bytes())
    os.environ.update(order.environment | dict(os.environ))
    settings = load_experiment(order.settings, {"mlflow.uri": order.mlflow_uri})
    own = {
        name: method.model_copy(update={"folder": Path(CODE).resolve()})
        for name, method in settings.methods.items()
        if method.transformer
    }
    if order.inputs is None:
        study = Study.load(settings.model_copy(update={"methods": settings.methods | own}))
    else:
        study = Study(**order.inputs)
        for name, method in own.items():
            study.transformers[name] = load_transformer(name, method, settings.protocol.seed)
            study.origins[name] = study.transformers[name].origin
    root = (
        order.results if "://" in order.results else Path.home() / Path(order.results).expanduser()
    )
    finished = run_study(replace(study, experiment=settings), root, "auto", None)
    notice(FINISHED)
    return finished


def _code_files(transformer: "UsersTransformer") -> dict[str, bytes]:
    files = {}
    for module in transformer.modules:
        ending = "/__init__.py" if hasattr(module, "__path__") else ".py"
        name = f"{CODE}/{module.__name__.replace('.', '/')}{ending}"
        files[name] = Path(str(module.__file__)).read_bytes()
    return files
