"""Applying a sweep's winner to new score files."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from sweep.api.results import Location, load
from sweep.api.score_files import File, systems_in
from sweep.console import notice
from sweep.errors import SweepError, some
from sweep.scores.score_formats import write_scores
from sweep.scores.sources import ScoreSource

if TYPE_CHECKING:
    import pandas as pd


def apply(
    folder: Location,
    files: File | Sequence[File],
    output: Location | None = None,
    *,
    config: str | None = None,
    probe_set: str | None = None,
    repeat: int = 0,
    enrol: int | None = None,
    label: str | None = None,
    columns: str | Collection[str] = (),
    missing_as_failures: bool = False,
) -> "pd.DataFrame":
    """Fuse and calibrate new scores as a sweep's winner did its own. They need no labels.

    Returns each trial's names, and as `score` the natural logarithm of its likelihood ratio, or
    NaN if a system failed it.

    Args:
        files: their systems stand for the sweep's by name, or else in order.
        output: a file to write the same to, in the format that its name stands for.
        config, probe_set, repeat, enrol: which winner, as for `Results.scores`.
        label, columns, missing_as_failures: how to read the files, as for `fuse`.
    """
    from sweep.evaluation.regression import Regression
    from sweep.metrics.calibration import Calibration
    from sweep.scores.score_files import read_scores

    results = load(folder)
    recomputer, system, case = results._find_system(config, probe_set, repeat, enrol)
    if isinstance(system, Regression) and config is None:
        recomputer, system, case = results._find_system("fusion", probe_set, repeat, enrol)
    if isinstance(system, Regression):
        raise SweepError(f"{config} needs many scores for each method. Apply fusion or logistic.")
    named, fuser, scores = recomputer.fused(system, case, repeat)
    calibration = Calibration.fit(scores[named.trials.dev.span], named.trials.dev.n_genuine)

    given = systems_in(files, label=label, columns=columns)
    if output and Path(output).resolve() in (own["scores"] for own in given.values()):
        raise SweepError(f"{output} is one of the score files. Give the output another name.")
    record, needed = recomputer.stored.record, [member.method for member in fuser.members]
    methods = record.experiment["methods"]
    known = record.members if set(needed) <= set(record.members) else list(methods)
    sources = {
        method: ScoreSource(
            given[name]["scores"], given[name].get("column"), label, None, missing_as_failures
        )
        for method, name in _matched(known, needed, list(given)).items()
    }
    table = read_scores(sources)
    signed = [table.scores[m] * (-1 if methods[m].get("distances") else 1) for m in needed]
    ratios = np.where(table.failed, np.nan, calibration(fuser(signed)))
    notice(f"Applied {system.title()}")
    applied = pa.table(table.columns() | {"score": ratios})
    if output:
        write_scores(applied, Path(output))
    return applied.to_pandas()


def _matched(known: Sequence[str], needed: Collection[str], given: Sequence[str]) -> dict[str, str]:
    """Which of the given systems stands for each known one: its namesake, or else the next."""
    unmatched = [name for name in known if name not in given]
    spare = [name for name in given if name not in known]
    matched = {name: name for name in known if name in given}
    if spare and len(spare) == len(unmatched):
        matched |= zip(unmatched, spare, strict=True)
        notice(
            f"Matched by order: {', '.join(f'{matched[name]} for {name}' for name in unmatched)}"
        )
    elif not matched.keys() >= set(needed):
        raise SweepError(
            f"The sweep's systems are {some(known, 12)}, and the files have {some(given, 12)}. "
            "Give one for each, under its name or in that order."
        )
    elif spare:
        notice(f"Left out {some(spare)}, which the sweep did not have")
    return {
        method: matched[method] for method in sorted(matched, key=lambda m: given.index(matched[m]))
    }
