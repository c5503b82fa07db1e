"""Checking a peer's rows of the paper's grid against the sweep's."""

from pathlib import Path

import numpy as np
import pandas as pd

import sweep
from experiments.benchmarks.peers import plain
from experiments.benchmarks.peers.workload import Workload
from sweep.matching.svm import SVM
from sweep.metrics.simplex import WEIGHT_NAMES

TIGHT_TOLERANCE = 1e-5  # at 1e-7, these SVMs no longer converge
SAME_SCORE = 2e-3  # at that tolerance. An SVM's margin is 1.


def agreement(theirs: pd.DataFrame, folder: Path, work: Workload) -> str:
    """An SVM's stopping tolerance may move a result by one probe; more needs an explanation."""
    ours = sweep.load(folder)
    fused = theirs.method == "fusion"
    pairs = [
        theirs[~fused].merge(ours.single, on=["repeat", "probe_set", "method", "dim", "strategy"])
    ]
    if fused.any():
        pairs.append(
            theirs[fused].merge(ours.fusion, on=["repeat", "probe_set", "norm", *WEIGHT_NAMES[:3]])
        )
    both = pd.concat(pairs)
    if len(both) != len(theirs):
        raise SystemExit(f"Only {len(both):,} of a peer's {len(theirs):,} rows are the sweep's.")
    gaps = np.maximum(abs(both.eer_x - both.eer_y), abs(both.rank1_x - both.rank1_y))
    apart = both[gaps > 1.001 / both.n_genuine]
    for _, rows in apart.groupby(["config_id", "repeat"]):
        if not _is_decided_by_tolerance(rows.iloc[0], ours, work):
            raise SystemExit(f"A peer disagrees:\n{rows}")
    excused = f", {len(apart)} apart on inseparable subjects" if len(apart) else ""
    return f"{(gaps < 1e-9).sum():,} of {len(both):,} rows equal{excused}"


def _is_decided_by_tolerance(row: pd.Series, ours: sweep.Results, work: Workload) -> bool:
    """Whether both sides converge on the same scores, which are constant for several subjects.

    The best SVM for a subject in the midst of the others has no direction, and scores every probe
    -1. What is left of the tolerance, however tight, then ranks such subjects among themselves.
    """
    if row.strategy != "concat":
        return False
    gallery = work.galleries[row["repeat"]]
    [(_, _, theirs)] = plain.score_matrices(
        work.images, work.labels, gallery, row.method, [int(row.dim)], ["concat"], TIGHT_TOLERANCE
    )
    features = ours.refit(row.config_id, row.probe_set, int(row["repeat"])).embed(work.images)
    svm = SVM(tolerance=TIGHT_TOLERANCE)
    scores = svm.compare(features, svm.enrol(features[gallery], work.labels[gallery]))
    constant = np.abs(theirs + 1).max(axis=0) < SAME_SCORE
    return constant.sum() > 1 and np.abs(scores - theirs).max() < SAME_SCORE
