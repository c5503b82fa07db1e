"""Applying a winner to new score files."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import sweep
from tests import plain
from tests.pipeline.in_process import run_in_process
from tests.sweeps import command

GENUINE = np.arange(900) % 3 == 0
FACE, VOICE = np.random.default_rng(0).normal(size=(2, 900)) + GENUINE * np.c_[[2, 1.5]]
SYSTEMS = pd.DataFrame({"face": FACE, "voice": 50 - 9 * VOICE})  # the second is a distance
KEYS = pd.DataFrame(
    {"first": [f"p{i}" for i in range(900)], "second": "r" + SYSTEMS.index.astype(str)}
)
DEV, NEW = slice(600), slice(600, None)


@pytest.fixture(scope="module")
def fused(tmp_path_factory):
    """Results whose score file is gone."""
    file = tmp_path_factory.mktemp("fused") / "dev.csv"
    SYSTEMS.assign(label=GENUINE)[DEV].to_csv(file, index=False)
    methods = {name: {"scores": file, "column": name} for name in SYSTEMS}
    methods["voice"]["distances"] = True
    experiment = {"methods": methods, "protocol": {"holdout": 0}}
    fusion = {"fusion": {"methods": list(methods), "norms": ["zscore"]}}
    results = run_in_process(experiment | fusion, file.parent / "results")
    file.unlink()
    return results


def expected(results, winner=None):
    best = results.best()
    row = (best[best.winner == winner] if winner else best[best.overall]).iloc[0]
    inputs = np.column_stack([plain.normalise(x, "zscore", x[DEV]) for x in (FACE, VOICE)])
    weights = [row.alpha, row.beta]
    if row.winner == "logistic":
        model = LogisticRegression(class_weight="balanced", solver="newton-cholesky")
        weights = model.fit(inputs[DEV], GENUINE[DEV]).coef_[0]
    return plain.log_likelihood_ratios(inputs[DEV] @ weights, GENUINE[DEV], inputs[NEW] @ weights)


def write(file, system):
    KEYS.assign(score=SYSTEMS[system])[NEW].to_csv(file, sep=" ", header=False, index=False)
    return file


@pytest.mark.parametrize("winner", [None, "fusion", "logistic"])
def test_a_wide_file_is_matched_by_name(winner, fused, tmp_path):
    SYSTEMS.assign(other=0.5)[["voice", "other", "face"]][NEW].to_csv(
        tmp_path / "x.csv", index=False
    )
    applied = sweep.apply(fused.folder, tmp_path / "x.csv", config=winner)
    np.testing.assert_allclose(applied.score, expected(fused, winner), atol=1e-5)


@pytest.mark.parametrize("names", [{"face": "b", "voice": "a"}, {"voice": "voice", "face": "a"}])
def test_files_are_matched_by_name_and_else_by_order(names, fused, tmp_path):
    files = [write(tmp_path / f"{name}.txt", system) for system, name in names.items()]
    files[1].write_text("".join(reversed(files[1].read_text().splitlines(keepends=True))))
    applied = sweep.apply(fused.folder, files)
    assert list(applied.probe_key) == list(KEYS["first"][NEW])
    np.testing.assert_allclose(applied.score, expected(fused), atol=1e-5)


def test_failures_stay_failures_in_every_format(fused, tmp_path):
    files = [write(tmp_path / f"{system}.txt", system) for system in SYSTEMS]
    files[1].write_text("p600 r600 nan\n" + files[1].read_text().partition("\n")[2])
    ratios = np.append(np.nan, expected(fused)[1:])
    assert command("apply", fused.folder, *files, "-o", tmp_path / "out.csv").returncode == 0
    for name in ("out.txt", "out.parquet"):
        sweep.apply(fused.folder, files, tmp_path / name)
    for table in (
        pd.read_csv(tmp_path / "out.csv")[["probe_key", "bio_ref_template_id", "score"]],
        pd.read_csv(tmp_path / "out.txt", sep=" ", header=None),
        pd.read_parquet(tmp_path / "out.parquet")[["probe_key", "reference_key", "score"]],
    ):
        assert table.iloc[:, :2].to_numpy().tolist() == KEYS[NEW].to_numpy().tolist()
        np.testing.assert_allclose(table.iloc[:, 2], ratios, atol=1e-5)


def test_too_few_files_and_overwriting_one_are_refused(fused, tmp_path):
    files = [write(tmp_path / f"{system}.txt", system) for system in SYSTEMS]
    with pytest.raises(sweep.SweepError, match="systems are face, voice, and the files have face"):
        sweep.apply(fused.folder, files[0])
    with pytest.raises(sweep.SweepError, match="is one of the score files"):
        sweep.apply(fused.folder, files, files[0])
