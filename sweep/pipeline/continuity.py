"""Whether a study may carry on in a results folder: the same images, preprocessing and roles."""

import platform
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from sweep import __version__
from sweep.datasets.arrow import arrow_array
from sweep.digest import digest
from sweep.errors import SweepError, some
from sweep.pipeline import NUMERICS
from sweep.pipeline.study import Study
from sweep.storage.folder import Folder
from sweep.storage.record import Record, read_record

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


def record_for(study: Study, folder: Folder) -> Record:
    """This study's record in the folder. Refuses one whose rows came from other inputs."""
    record, earlier = describe(study), read_record(folder)
    if earlier is None:
        if folder.names():
            raise SweepError(f"{folder} holds other files. Choose another name or other --results.")
        return record
    has_rows = any((folder / table).names() for table in ("single", "fusion"))
    if has_rows and (change := what_changed(study, record, folder, earlier)):
        raise SweepError(
            f"{folder} holds results that this experiment cannot add to: {change}. Undo that, or "
            "sweep under another name (--set name=...)."
        )
    kept = {"id", "finished", "rows", "members"}
    return record.model_copy(update={key: getattr(earlier, key) for key in kept})


def describe(study: Study) -> Record:
    experiment, dataset = study.experiment, study.dataset
    if dataset:
        fingerprint, faces = dataset.fingerprint, dataset.pixels
        pixels = digest(faces.shape, faces.codes, faces.offset, faces.divisor, faces.mask)
        roles = [
            digest(
                s.train,
                s.gallery,
                sorted(s.held_out),
                *(x for n in sorted(s.probes) for x in (n, s.probes[n])),
            )
            for s in study.splits
        ]
    else:
        named = study.trials(0, study.probe_sets[0])
        fingerprint = digest(named.probes, named.people, named.trials.owners, named.trials.cells)
        pixels, roles = None, [digest(named.trials.held_out)]
    versions = {"python": platform.python_version(), "numerics": NUMERICS}
    versions["subspace-sweep"] = __version__  # a job's copy of the package is not installed
    return Record(
        id=uuid4().hex,
        name=experiment.name,
        experiment=experiment.as_dict(),
        versions=versions | {library: version(library) for library in LIBRARIES},
        description=study.description,
        fingerprint=fingerprint,
        pixels=pixels,
        roles=roles,
        origins=study.origins,
        probe_sets=study.probe_sets,
        parts=study.parts,
        measures=experiment.metrics.measures,
        select=experiment.metrics.select,
    )


def images_table(study: Study) -> pa.Table:
    assert study.dataset
    return study.dataset.table.append_column(DIGEST_COLUMN, arrow_array(study.dataset.digests))


def what_changed(study: Study, now: Record, folder: Folder, then: Record) -> str | None:
    """The difference between the inputs of two records, in words."""

    def settings(section: str) -> str:
        return _changed_keys(
            section, then.experiment.get(section, {}), now.experiment.get(section, {})
        )

    if now.fingerprint != then.fingerprint:
        if not study.dataset or not then.pixels:
            return f"the trials changed, from {then.description} to {now.description}"
        return f"the images changed ({_changed_images(images_table(study), folder)})"
    if now.pixels != then.pixels:
        return f"the preprocessing changed ({settings('preprocess') or 'the eye positions'})"
    if any(new != old for new, old in zip(now.roles, then.roles, strict=False)):
        return (
            f"the roles changed ({settings('protocol') or 'the columns that the conditions use'})"
        )
    return None


def _changed_keys(prefix: str, then: Any, now: Any) -> str:
    if isinstance(then, Mapping) and isinstance(now, Mapping):
        changes = (_changed_keys(f"{prefix}.{k}", then.get(k), now.get(k)) for k in {**then, **now})
        return ", ".join(filter(None, changes))
    shown = ["unset" if value is None else value for value in (then, now)]
    return "" if then == now else f"{prefix} was {shown[0]} and is now {shown[1]}"


def _changed_images(current: pa.Table, folder: Folder) -> str:
    try:
        earlier = pq.ParquetFile(pa.py_buffer(folder.read("images.parquet"))).read()
    except (SweepError, pa.ArrowException):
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
