"""The routes that spare storing features give the very rows and winners that storing them does."""

import pytest

from sweep.pipeline import feature_batches, streaming
from sweep.pipeline.subspaces import Subspaces
from tests.pipeline.in_process import run_in_process
from tests.sweeps import SMALL, assert_same_rows

EXPERIMENT = SMALL | {
    "data": {"source": "synthetic", "synthetic": {"subjects": 24, "size": [24, 22], "frontal": 6}},
    "features": {
        "plain": [],
        "light": ["tan_triggs"],
        "texture": ["tan_triggs", {"step": "lbp", "grid": [2, 4]}],
        "wavelets": [{"step": "gabor", "stride": 4}, "unit_length"],
    },
    "methods": {
        "pca": {"dims": [5, 10], "matchers": ["whitened_cosine"]},
        "2dpca": {"dims": [2, 3]},
        "csa": {"dims": [4, 6]},
        "raw": {"matchers": ["svm", "euclidean"], "pooling": ["nearest", "centroid"]},
    },
    "cohort": {"images": "hash(subject) % 6 = 0", "norms": ["none", "s"]},
    "fusion": {"methods": ["2dpca", "raw"], "members": 2, "step": 0.5},
}


@pytest.mark.parametrize("disjoint", [False, True])
def test_streamed_and_stored_features_give_the_same_bits(
    disjoint, tmp_path, monkeypatch, stages_run
):
    monkeypatch.setattr(feature_batches, "BATCH_VALUES", 130 * 24 * 22)
    experiment = EXPERIMENT | {"protocol": SMALL["protocol"] | {"disjoint": disjoint}}
    streamed = run_in_process(experiment, tmp_path / "streamed")
    assert stages_run.pop("stream") > 2 and stages_run.pop("single_rows_and_regression") == 2
    assert not stages_run["regress"]
    steps = stages_run.pop("apply_step")

    monkeypatch.setattr(streaming, "MOST_BYTES", 0)
    monkeypatch.setattr(Subspaces, "is_cheap_to_project", lambda *_: False)
    monkeypatch.setattr("sweep.pipeline.run.Run._single_jobs", without_regression)
    stored = run_in_process(experiment, tmp_path / "stored")
    assert not stages_run["stream"] and stages_run["regress"] == 2
    assert stages_run["apply_step"] > 2 * steps
    assert_same_rows(streamed.folder, stored.folder)
    assert streamed.answer() == stored.answer()


def without_regression(run, blocks, grids):
    for block in run._by_repeat(blocks):
        yield from run._graph.single_rows(block, run._configs, run._scenarios(block))


def test_a_failure_in_a_stream_costs_only_its_own_rows(tmp_path, monkeypatch, stages_run):
    def rows(results):
        return results.single.sort_values(["config_id", "probe_set", "part"], ignore_index=True)

    experiment = EXPERIMENT | {"fusion": {"methods": []}}
    whole = rows(run_in_process(experiment, tmp_path / "whole"))
    steps = stages_run.pop("apply_step")
    monkeypatch.setattr("sweep.matching.cosine.Cosine.compare", lambda *_: 1 / 0)
    rest = rows(run_in_process(experiment, tmp_path / "rest"))
    assert stages_run["apply_step"] == steps  # the probes' features were still not stored
    columns = ["config_id", "eer", "eer_threshold", "rank1"]
    assert rest[columns].equals(whole[whole.method != "pca"][columns].reset_index(drop=True))
