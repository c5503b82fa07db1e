"""What the saved views show, for each kind of sweep."""

import json

import numpy as np
import pytest

import sweep
from sweep.storage.record import FailedConfig
from sweep.storage.stored import Stored
from sweep.tracking.keys import settings_of
from sweep.tracking.lineup import Lineup
from sweep.tracking.session import Tracking
from sweep.tracking.views import experiment_tags
from tests.pipeline.test_protocols import pair_list
from tests.pipeline.test_protocols import run as run_sweep
from tests.tracking.stores import copied_root, in_view

pytestmark = pytest.mark.usefixtures("ray_session")


def assert_views_are_filled(root, name, least=2):
    """Every metric's column has values, and every chart has runs."""
    runs, view = in_view(root, name)
    shown = {column.split("`")[1] for column in view["selectedColumns"] if "metrics." in column}
    assert shown and shown <= {key for run in runs for key in run.data.metrics}
    charted, view = in_view(root, name, "charts")
    assert len(charted) <= 100 and view["compareRunCharts"]
    for chart in view["compareRunCharts"]:
        needed = {*chart.get("selectedParams", []), *chart.get("selectedMetrics", [])}
        needed |= {chart[axis]["key"] for axis in ("xaxis", "yaxis") if axis in chart}
        assert sum(needed <= {*r.data.params, *r.data.metrics} for r in charted) >= least, chart
    return runs, shown


def test_a_wide_grid_leaves_room_for_every_chart(tmp_path):
    grid = {"dims": list(range(1, 12)), "matchers": ["cosine", "euclidean"]}
    grid |= {"strategies": ["concat"], "pooling": ["nearest", "centroid"]}
    changes = {
        "features": {"plain": [], "small": [{"step": "resize", "height": [12, 13], "width": 12}]},
        "methods": {"pca": grid, "2dlda": grid | {"features": ["plain"]}, "2dpca": grid},
        "fusion": {"methods": ["pca", "2dpca", "2dlda"], "members": 3},
        "metrics": {"fmr": [0.1], "fpir": [0.2], "select": "fnir_at_0_2"},
        "mlflow": {},
    }
    protocol = {"enrol": [2, 3], "gallery": "person % 4 > 0", "unenrolled": "impostors"}
    results = run_sweep(tmp_path, "wide", protocol, **changes)
    assert results.single.config_id.nunique() > 250
    runs, shown = assert_views_are_filled(tmp_path, "wide", least=20)
    assert len(runs) == 251 and sum(key.startswith(("fnir_at", "fnmr_at")) for key in shown) == 6
    for top, (case, outcome) in zip(runs, results.answer().probe_sets.items(), strict=False):
        assert top.info.run_name == outcome.overall.title
        assert top.data.tags["won"].startswith(f"overall ({case})")
    singles = [run.data.params for run in runs if run.data.tags["kind"] == "single"]
    assert len({(own["features"], own["feature_params"]) for own in singles}) == 3
    assert {(own["protocol.enrol"], own["protocol.unenrolled"]) for own in singles} == {
        ("[2, 3]", "impostors")
    }


def test_where_each_fold_chooses_no_configuration_is_called_the_winner(tmp_path):
    pair_list(tmp_path)
    methods = {name: {"dims": [2, 3, 5, 8], "matchers": ["cosine"]} for name in ("pca", "2dlda")}
    results = run_sweep(
        tmp_path, "lfw", {"pairs": tmp_path / "pairs.csv"}, methods=methods, mlflow={}
    )
    (case, outcome), *_ = results.answer().probe_sets.items()
    assert len({json.dumps(config) for w in outcome.winners for config in w.configs}) > 3
    runs, shown = assert_views_are_filled(tmp_path, "lfw")
    assert runs[0].data.tags["won"] == "overall, as each fold chose"
    for metric in ("eer", "accuracy"):
        assert runs[0].data.metrics[f"{metric}/{case}/eval"] == outcome.overall.metrics[metric]
        assert f"{metric}/{case}/eval" in shown
    winners = [run.data.tags["kind"] for run in runs if "winner" in run.data.tags]
    assert winners == ["per_fold"] * len(outcome.winners)
    folds = results.fusion.groupby("config_id").repeat.nunique()
    for fusion in (run.data for run in runs if run.data.tags["kind"] == "fusion"):
        count = folds[fusion.params["config_id"]]
        assert fusion.tags.get("partial") == (f"{count} of 4 repeats" if count < 4 else None)


def test_score_files_are_parameters_and_get_no_dimension_chart(tmp_path):
    rng, files = np.random.default_rng(0), [tmp_path / "a.txt", tmp_path / "b.txt"]
    for file in files:
        lines = (f"s{i} s{j} p{j} {rng.normal(i == j)}" for i, j in np.ndindex(20, 20))
        file.write_text("\n".join(lines))
    methods = {file.stem: {"scores": file} for file in files}
    sweep.run({"name": "s", "methods": methods, "fusion": {"methods": ["a", "b"]}}, tmp_path / "r")
    runs, _ = assert_views_are_filled(tmp_path / "r", "s")
    assert runs[0].data.tags["won"] == "overall"
    assert runs[0].data.params["methods.b.scores"] == str(files[1])


def test_a_winner_without_a_row_is_on_top_and_a_failure_is_listed(small, tmp_path):
    stored = Stored.open(copied_root(small, tmp_path / "root") / "small")
    outcome = stored.answer.probe_sets["easy"]
    outcome.best = [winner.kind for winner in outcome.winners].index("logistic")
    stored.record.failed = [FailedConfig(config_id="x", title="x 13", enrol=2, reason="unlucky")]
    stored.record.experiment["mlflow"]["max_runs"] = 250
    Tracking(stored, None, dict).log()
    top, *others, last = in_view(tmp_path / "root", "small")[0]
    assert (top.info.run_name, top.data.tags["won"]) == (outcome.overall.title, "overall (easy)")
    for part, figures in (("dev", outcome.overall.chosen_on), ("eval", outcome.overall.metrics)):
        assert top.data.metrics[f"eer/easy/{part}"] == figures["eer"]
    assert (last.info.status, last.data.tags["failed"]) == ("FAILED", "unlucky")
    assert "x 13: unlucky" in others[1].data.tags["mlflow.note.content"]


def test_many_long_names_fit_in_mlflows_limits(small):
    names = [f"{i}" + "é" * 200 for i in range(50)]
    lineup = Lineup(Stored.open(small))
    outcomes = lineup.stored.answer.probe_sets
    outcomes |= dict.fromkeys(names, outcomes["easy"])
    lineup.cases, lineup.weights = names[:8], dict.fromkeys(names[:8], lineup.weights["easy"])
    assert max(map(len, experiment_tags(lineup, {}, "").values())) <= 20_000
    probes = {"protocol": {"probes": dict.fromkeys(names, "true")}}
    settings = settings_of(lineup.stored.record.experiment | probes)
    assert len(settings) < 30 and max(map(len, settings.values())) <= 6000
