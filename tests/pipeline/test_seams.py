"""Where features meet: a folder swept again with other settings, sizes, twelve members."""

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.cli.concluding import conclude
from sweep.datasets.readers.synthetic import Synthetic, generate
from sweep.storage.stored import Stored
from sweep.tracking.lineup import configurations_where
from tests.pipeline.in_process import run_in_process
from tests.sweeps import SMALL


def test_a_fusion_that_is_taken_out_leaves_no_winner_behind(tmp_path):
    methods = {name: {"dims": list(range(1, 13)), "matchers": ["cosine"]} for name in ("a", "b")}
    fused = SMALL | {"methods": {name: own | {"method": "pca"} for name, own in methods.items()}}
    fused["fusion"] = {"methods": ["a", "b"], "members": 1}
    assert "logistic_all" in set(run_in_process(fused, tmp_path / "again").best().winner)
    alone = fused | {"fusion": {"methods": []}}
    again, fresh = (run_in_process(alone, tmp_path / name).best() for name in ("again", "fresh"))
    pd.testing.assert_frame_equal(again, fresh)


def test_embeddings_keep_their_rows_when_chains_are_added(tmp_path):
    listing, images = generate(Synthetic(**SMALL["data"]["synthetic"]))
    np.savez(tmp_path / "e.npz", paths=listing["path"].to_pylist(), embeddings=images[:, 9] + 1.0)
    method = {"embeddings": tmp_path / "e.npz", "matchers": ["cosine"]}
    first = SMALL | {"methods": {"deep": method}, "features": {"plain": [], "u": ["unit_length"]}}
    run_in_process(first, tmp_path / "again")
    wider = first | {"methods": {"deep": method | {"features": ["plain", "u"]}}}
    again, fresh = (run_in_process(wider, tmp_path / name) for name in ("again", "fresh"))
    pd.testing.assert_frame_equal(again.single, fresh.single)


def test_a_configuration_has_no_scores_at_a_size_that_cannot_give_it(tmp_path):
    experiment = SMALL | {"methods": {"pca": {"dims": [5, 20], "matchers": ["cosine"]}}}
    experiment["protocol"] = SMALL["protocol"] | {"enrol": [1, 2]}
    results = run_in_process(experiment, tmp_path)
    assert len(results.scores("pca-20-concat-cosine", "easy", enrol=2)) == 3 * 12 * 12
    with pytest.raises(sweep.SweepError, match="With enrol = 1 the sweep left out pca-20"):
        results.scores("pca-20-concat-cosine", "easy", enrol=1)


def test_any_fusion_of_twelve_is_found_though_sql_reserves_lambda(tmp_path):
    labels, rng = np.arange(60) % 2, np.random.default_rng(0)
    trials = pd.DataFrame({f"s{number}": labels + rng.normal(size=60) for number in range(12)})
    trials.assign(label=labels).to_csv(tmp_path / "all.csv", index=False)
    methods = {name: {"scores": tmp_path / "all.csv", "column": name} for name in trials}
    fusion = {"methods": list(methods), "step": 1, "norms": ["none"]}
    results = run_in_process({"name": "a", "methods": methods, "fusion": fusion}, tmp_path / "a")
    [only_s10] = configurations_where(Stored.open(results.folder), '"lambda" = 1')
    assert sorted(results.scores(only_s10).score) == pytest.approx(sorted(trials.s10))


def test_the_suggested_query_keeps_the_folds_of_a_pair_list_apart(tmp_path, capsys):
    listing, _ = generate(Synthetic(**SMALL["data"]["synthetic"]))
    images = listing.to_pandas().groupby("subject").head(2)
    images["fold"] = np.arange(len(images)) // 8
    pairs = images.merge(images, on="fold").query("path_x < path_y")
    pairs = pairs.assign(a=pairs.path_x, b=pairs.path_y, label=pairs.subject_x == pairs.subject_y)
    pairs[["a", "b", "label", "fold"]].to_csv(tmp_path / "pairs.csv", index=False)
    experiment = SMALL | {"methods": {"raw": {}}, "protocol": {"pairs": tmp_path / "pairs.csv"}}
    results = run_in_process(experiment, tmp_path / "folds")
    conclude(lambda: results, "results")
    suggested = capsys.readouterr().out.split('"')[-2]
    assert set(results.query(suggested)["repeat"]) == {0, 1, 2}
