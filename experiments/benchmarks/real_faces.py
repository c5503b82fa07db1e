"""Whole `sweep run` processes on Yale B and LFW, beside scripts that compute the same rows."""

import json
import tomllib
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import tomli_w

import sweep
from experiments.benchmarks.harness import CORES, Line, timed
from experiments.benchmarks.sweeps import PEERS
from sweep.experiment.starter import starter_text
from tests.real_data import ROOT

TARGET = 2


def _run(name: str, experiment: dict, scratch: Path) -> tuple[float, sweep.Results]:
    """Timed on its second run, so that the kernels are compiled and the images in the cache."""
    file = scratch / f"{name}.toml"
    file.write_text(tomli_w.dumps(experiment), encoding="utf-8")
    for root in (scratch / "first", scratch / "second"):
        cost = timed("sweep", "run", file, "--results", root, "--cpus", CORES)
    return cost.seconds, sweep.load(root / name)


def _peer(name: str, data: Path, scratch: Path, *arguments: str) -> tuple[float, pd.DataFrame]:
    rows = scratch / f"{name}.csv"
    cost = timed(f"{PEERS}.{name}", data, rows, *arguments, "--cpus", CORES)
    return cost.seconds, pd.read_csv(rows)


def _agreement(ours: pd.DataFrame, theirs: pd.DataFrame) -> str:
    """An SVM's stopping tolerance may move a result by one probe. Other rows must be equal."""
    metrics = theirs.columns.intersection(["eer", "rank1"])
    both = theirs.merge(ours, on=list(theirs.columns.difference(metrics)))
    gaps = pd.concat([abs(both[f"{m}_x"] - both[f"{m}_y"]) for m in metrics], axis=1)
    gaps = gaps.max(axis=1, skipna=False)
    agrees = gaps < 1e-9 + (both.matcher == "svm") / both.n_genuine
    if not (len(both) == len(ours) == len(theirs) and agrees.all()):
        counts = f"{len(theirs):,} rows against {len(ours):,}"
        raise SystemExit(f"A peer disagrees, with {counts}:\n{both[~agrees]}")
    return f"{(gaps < 1e-9).sum():,} of {len(both):,} rows equal"


def _line(work: str, ours: float, theirs: float, agreement: str) -> Line:
    measured = f"{ours:.1f} s against {theirs:.1f} s: **{theirs / ours:.2f}x**; {agreement}"
    return Line(work, measured, f"{TARGET}x", theirs / ours >= TARGET)


def _left_out(work: str, data: Path) -> Line:
    return Line(work, f"Left out: set `SWEEP_TEST_DATA` to the folder that holds `{data.name}`")


def yale_b_starter(scratch: Path) -> Iterator[Line]:
    work, data = "The grid of `sweep init` on Yale B, single rows, against Script", ROOT / "yale_b"
    if not data.exists():
        yield _left_out(work, data)
        return
    experiment = tomllib.loads(starter_text(data, scratch / "yale_b.toml"))
    ours, results = _run("yale_b", experiment | {"fusion": {"methods": []}}, scratch)
    held_out = results.query("SELECT DISTINCT subject FROM roles WHERE part = 'eval'").subject
    theirs, rows = _peer("yale_b", data, scratch, *held_out)
    single = results.single.fillna({"dim": 0})
    single["grid"] = [json.loads(x).get("lbp", {}).get("grid", 0) for x in single.feature_params]
    yield _line(work, ours, theirs, _agreement(single, rows))


def lfw_folds(scratch: Path) -> Iterator[Line]:
    work, data = "LFW's folds, `lbp` and 20 sizes of PCA, against scikit-learn", ROOT / "lfwcrop"
    if not data.exists():
        yield _left_out(work, data)
        return
    experiment = {
        "data": {"path": str(data.resolve() / "faces")},
        "protocol": {"pairs": str(data.resolve() / "pairs.txt")},
        "features": {"texture": ["lbp"]},
        "methods": {"pca": {"dims": list(range(10, 201, 10)), "matchers": ["whitened_cosine"]}},
    }
    ours, results = _run("lfw", experiment, scratch)
    theirs, rows = _peer("lfw", data, scratch)
    yield _line(work, ours, theirs, _agreement(results.single, rows))
