"""Whole `sweep run` processes on Yale B and LFW, beside scripts that compute the same rows."""

import json
import shutil
import tomllib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import tomli_w

import sweep
from experiments.benchmarks.harness import CORES, Line, medians_by_turns, timed
from experiments.benchmarks.sweeps import PEERS
from sweep.experiment.starter import starter_text
from tests.real_data import ROOT

TARGET = 2


def _run(name: str, experiment: dict, scratch: Path) -> float:
    """Into the folder `real/NAME`, afresh."""
    file, root = scratch / f"{name}.toml", scratch / "real"
    file.write_text(tomli_w.dumps(experiment), encoding="utf-8")
    shutil.rmtree(root, ignore_errors=True)
    return timed("sweep", "run", file, "--results", root, "--cpus", CORES).seconds


def _peer(name: str, data: Path, scratch: Path, *arguments: str) -> float:
    """Its rows go to NAME.csv."""
    rows = scratch / f"{name}.csv"
    return timed(f"{PEERS}.{name}", data, rows, *arguments, "--cpus", CORES).seconds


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
    run = partial(_run, "yale_b", experiment | {"fusion": {"methods": []}}, scratch)
    run()  # so that the kernels are compiled and the images in the cache
    results = sweep.load(scratch / "real/yale_b")
    held_out = results.query("SELECT DISTINCT subject FROM roles WHERE part = 'eval'").subject
    single = results.single.fillna({"dim": 0})
    ours, theirs = medians_by_turns(run, partial(_peer, "yale_b", data, scratch, *held_out))
    single["grid"] = [json.loads(x).get("lbp", {}).get("grid", 0) for x in single.feature_params]
    yield _line(work, ours, theirs, _agreement(single, pd.read_csv(scratch / "yale_b.csv")))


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
    _run("lfw", experiment, scratch)  # as for Yale B
    ours, theirs = _run("lfw", experiment, scratch), _peer("lfw", data, scratch)
    single = sweep.load(scratch / "real/lfw").single
    yield _line(work, ours, theirs, _agreement(single, pd.read_csv(scratch / "lfw.csv")))
