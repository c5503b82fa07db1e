"""Whether a study may carry on in a results folder: the same images, preprocessing and roles."""

import platform
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa

from sweep import __version__
from sweep.datasets.arrow import arrow_array
from sweep.digest import digest
from sweep.errors import SweepError, some
from sweep.own_code.reads import changed
from sweep.pipeline import NUMERICS
from sweep.pipeline.study import Study
from sweep.protocol.scenario import Scenario
from sweep.storage import format_1
from sweep.storage.block_files import read_table
from sweep.storage.folder import Folder
from sweep.storage.record import Reads, Record, scenario_name

LIBRARIES = (
    "numpy",
    "scipy",
    "scikit-learn",
    "numba",
    "pillow",
    "pyarrow",
    "duckdb",
    "ray",
    "mlflow",
)
DIGEST_COLUMN = "pixel_digest"


def record_for(study: Study, folder: Folder, earlier: Record | None) -> Record:
    """This study's record in the folder. Refuses one whose rows came from other inputs."""
    record = describe(study, earlier)
    if earlier is None:
        return record
    if any((folder / table).names() for table in ("single", "fusion")):
        if change := what_changed(study, record, folder, earlier):
            raise SweepError(
                f"{folder} holds results that this experiment cannot add to: {change}. Undo that, "
                "or sweep under another name (--set name=...)."
            )
        if earlier.pixels and not record.pixels:  # rows that came from pixels may still be there
            record.fingerprint, record.pixels = earlier.fingerprint, earlier.pixels
    record.id = earlier.id
    return record


def describe(study: Study, earlier: Record | None) -> Record:
    """The record of a study before any of it has run."""
    experiment, inputs = study.experiment, study.inputs
    roles = {scenario_name(*key): _roles_digest(own) for key, own in inputs.scenarios.items()}
    faces = inputs.dataset and inputs.dataset.pixels
    reads = {
        owner: Reads(generation=uuid4().hex) if changed(then.states) else then.model_copy(deep=True)
        for owner, then in (earlier.reads if earlier else {}).items()
        if owner in study.own
    }
    versions = {"python": platform.python_version(), "numerics": NUMERICS}
    versions["subspace-sweep"] = __version__  # a job's copy of the package is not installed
    return Record(
        id=uuid4().hex,
        name=experiment.name,
        experiment=experiment.as_dict(),
        versions=versions | {library: version(library) for library in LIBRARIES},
        description=inputs.description,
        fingerprint=inputs.dataset.fingerprint if inputs.dataset else digest(roles),
        pixels=faces and digest(faces.shape, faces.codes, faces.offset, faces.divisor, faces.mask),
        cases=inputs.cases,
        repeats=len(inputs.repeats),
        chooses_each_repeat=inputs.design.chooses_each_repeat,
        roles=roles,
        origins=study.origins({owner: own.generation for owner, own in reads.items()}),
        reads=reads,
        parts=inputs.design.parts,
        measures=experiment.metrics.measures,
        select=experiment.metrics.select,
    )


def _roles_digest(scenario: Scenario) -> str:
    """Of the images in each role and of the trials. Groups only break the winners down."""
    named = replace(scenario.named, groups={})
    arrays = (np.ascontiguousarray(array).view(np.uint8) for array in named.arrays().values())
    return digest([matchup.roles.key for matchup in scenario.matchups], *arrays)


def images_table(study: Study) -> pa.Table:
    dataset = study.inputs.dataset
    assert dataset
    digests = dataset.digests if dataset.pixels else [None] * len(dataset.table)
    return dataset.table.append_column(DIGEST_COLUMN, arrow_array(digests))


def what_changed(study: Study, now: Record, folder: Folder, then: Record) -> str | None:
    """The difference between the inputs of two records, in words.

    Scenarios may come and go, but those that stay must be the same, and some must stay.
    """

    def settings(*sections: str) -> str:
        own = ({name: r.experiment.get(name, {}) for name in sections} for r in (then, now))
        return _changed_keys("", *own)

    if now.pixels and then.pixels and now.fingerprint != then.fingerprint:
        return f"the images changed ({_changed_images(images_table(study), folder)})"
    if now.pixels and then.pixels and now.pixels != then.pixels:
        return f"the preprocessing changed ({settings('preprocess') or 'the eye positions'})"
    roles = now.roles
    if then.format == 1:
        roles = format_1.roles_of(study.inputs.design.scenarios, then)
    common = roles.keys() & then.roles.keys()
    if common and all(roles[name] == then.roles[name] for name in common):
        return None
    if now.description != then.description and not (now.pixels or then.pixels):
        return f"the trials changed, from {then.description} to {now.description}"
    cause = settings("protocol", "cohort") or "the images listed, or columns that conditions use"
    return f"the roles changed ({cause})"


def _changed_keys(prefix: str, then: Any, now: Any) -> str:
    if isinstance(then, Mapping) and isinstance(now, Mapping):
        changes = (
            _changed_keys(f"{prefix}.{k}".lstrip("."), then.get(k), now.get(k))
            for k in {**then, **now}
        )
        return ", ".join(filter(None, changes))
    shown = ["unset" if value is None else value for value in (then, now)]
    return "" if then == now else f"{prefix} was {shown[0]} and is now {shown[1]}"


def _changed_images(current: pa.Table, folder: Folder) -> str:
    try:
        earlier = read_table(folder, "images.parquet")
    except (SweepError, OSError, pa.ArrowException):
        return "images.parquet, which would say how, cannot be read"
    then, now = (
        {row["path"]: row for row in table.select(["path", "subject", DIGEST_COLUMN]).to_pylist()}
        for table in (earlier, current)
    )
    common = [path for path in now if path in then]
    changes = {
        "new": [path for path in now if path not in then],
        "gone": [path for path in then if path not in now],
        "other pixels": [p for p in common if now[p][DIGEST_COLUMN] != then[p][DIGEST_COLUMN]],
        "another subject": [p for p in common if now[p]["subject"] != then[p]["subject"]],
    }
    return "; ".join(f"{what}: {some(paths, 3)}" for what, paths in changes.items() if paths)
