"""Whole sweeps of LFW's ten folds, against the figures of a plain implementation."""

from pathlib import Path

import pytest

import sweep
from tests.real_data import real_data

pytestmark = pytest.mark.slow


@pytest.fixture
def lfw():
    folder = real_data("lfwcrop")
    return {"data.path": str(folder / "faces"), "protocol.pairs": str(folder / "pairs.txt")}


def test_pixels_lbp_and_whitened_pca_reach_their_accuracies(lfw, ray_session, tmp_path):
    as_they_are = {"method": "raw", "matchers": ["euclidean"]}
    experiment = {
        "name": "lfw",
        "features": {"plain": [], "texture": [{"step": "lbp", "radius": 1}]},
        "methods": {
            "pixels": as_they_are | {"features": ["plain"]},
            "histograms": as_they_are | {"features": ["texture"]},
            "pca": {"features": ["texture"], "dims": [200], "matchers": ["whitened_cosine"]},
        },
        "mlflow": {"max_runs": 0},
    }
    [outcome] = sweep.run(experiment, tmp_path, overrides=lfw).answer().probe_sets.values()
    found = {w.name: (w.metrics["accuracy"], w.metrics["accuracy_se"]) for w in outcome.winners}
    assert found["pixels"] == pytest.approx((0.5882, 0.0078), abs=5e-5)
    assert found["histograms"] == pytest.approx((0.6508, 0.0036), abs=5e-5)
    # The reference has a randomised SVD, whose last axes differ from the exact ones.
    assert found["pca"][0] == pytest.approx(0.704, abs=0.01)


def test_the_shipped_file_sweeps_features_dimensions_and_a_fusion(lfw, tmp_path):
    plan = sweep.plan(Path(__file__).parents[2] / "experiments/lfw.toml", tmp_path, overrides=lfw)
    assert (plan.single_rows, plan.fusion_rows) == (19 * 10 * 2, 10 * 5 * 11 * 10 * 2)
