"""Each saved query against the same answer from the package's ranking, or from pandas."""

import io
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import sweep
from sweep.metrics.simplex import WEIGHT_NAMES
from tests.sweeps import command

ROOT = Path(__file__).parents[2]


@pytest.fixture(params=["small", "sizes", "folds", "twelve"])
def results(request, swept):
    return sweep.load(swept(request.param))


def keyed(rows):
    """With numbers for the keys that may be null, which pandas would drop."""
    return rows.fillna({name: -1 for name in ("enrol", "fold", "dim") if name in rows})


def choices(winner):
    return " ".join(config["config_id"] for config in winner.configs or [winner.config])


def test_every_query_has_a_test_and_is_listed():
    listed = [line.split()[0] for line in command("query", "--list").stdout.splitlines()]
    assert listed == sorted(file.stem for file in (ROOT / "dashboards" / "queries").iterdir())
    assert all(f"test_{name}" in globals() for name in listed)


def test_best_per_method(results):
    found = keyed(results.query("best_per_method")).groupby(["probe_set", "enrol", "method"])
    for outcome in results.answer().probe_sets.values():
        for winner in (winner for winner in outcome.winners if winner.kind == "single"):
            rows = found.get_group((outcome.probe_set, outcome.enrol or -1, winner.name))
            assert " ".join(rows.config_id) == choices(winner)
            assert rows.eval_eer.mean() == pytest.approx(winner.metrics["eer"])


def test_eer_by_dimension(results):
    means = keyed(results.single).pivot_table("eer", ["probe_set", "enrol", "config_id"], "part")
    found = results.query("eer_by_dimension")
    assert sorted(found.eval_eer) == pytest.approx(sorted(means["eval"]))
    if results.answer().chooses_each_repeat:
        assert found.dev_eer.isna().all()
    else:
        assert sorted(found.dev_eer) == pytest.approx(sorted(means["dev"]))


def test_fusion_gain(results):
    found = keyed(results.query("fusion_gain")).set_index(["probe_set", "enrol"])
    outcomes = results.answer().probe_sets.values()
    assert len(found) == len(outcomes)
    for outcome in outcomes:
        row = found.loc[outcome.probe_set, outcome.enrol or -1]
        fusion = next(winner for winner in outcome.winners if winner.kind == "fusion")
        assert row.fusion == choices(fusion)
        assert row.eval_gain == pytest.approx(-outcome.comparison.difference)


def test_robust_weights(results):
    rows = keyed(results.fusion.query("part == 'dev'"))
    rows["fold"] = rows.repeat if results.answer().chooses_each_repeat else -1
    keys = [name for name in ("norm", *WEIGHT_NAMES) if name in rows]
    found = keyed(results.query("robust_weights")).groupby(["enrol", "fold"])
    for scope, own in rows.groupby(["enrol", "fold"]):
        means = own.groupby(["probe_set", "config_id", *keys]).eer.mean().reset_index()
        by_set = means.pivot_table("eer", keys, "probe_set", aggfunc="min")
        worst = (by_set - by_set.min()).max(axis=1)
        regrets = found.get_group(scope).set_index(keys).worst_regret
        assert regrets.tolist() == pytest.approx(sorted(worst)[:20], abs=1e-11)
        assert regrets.tolist() == pytest.approx(worst[regrets.index].tolist(), abs=1e-11)


def test_compare_sweeps(swept):
    folders = [swept(name) for name in ("small", "unfused", "sizes", "folds")]
    file = ROOT / "dashboards" / "queries" / "compare_sweeps.sql"
    found = pd.read_csv(io.StringIO(command("query", *folders, file, "--format", "csv").stdout))
    best = pd.concat(sweep.load(f).best().assign(sweep=f.name) for f in folders)
    best = keyed(best.query("kind == 'single'")).sort_values(["dev_eer", "sweep"])
    keys = ["probe_set", "method", "enrol"]
    best["behind"] = best.eer - best.groupby(keys).eer.transform("first")
    both = keyed(found).merge(best, how="outer", on=[*keys, "sweep"])
    assert both.eval_eer.tolist() == pytest.approx(both.eer.tolist())
    assert both.behind_x.tolist() == pytest.approx(both.behind_y.tolist())


def test_a_query_for_one_sweep_does_not_mix_several(swept):
    for name in set(sweep.saved_queries()) - {"compare_sweeps"}:
        with pytest.raises(sweep.SweepError, match="takes one sweep"):
            sweep.query([swept("small"), swept("sizes")], name)


def test_format_1_and_sweeps_without_a_fusion(swept):
    assert sweep.query(swept("unfused"), "fusion_gain").empty
    old = sweep.query(ROOT / "tests" / "formats" / "1", "fusion_gain")
    assert old.fusion_eer.tolist() == pytest.approx([1 / 6])


@pytest.mark.slow
def test_a_wheel_has_the_dashboards(small, tmp_path):
    builder = pytest.importorskip("hatchling.builders.wheel").WheelBuilder(str(ROOT))
    shutil.unpack_archive(next(builder.build(directory=str(tmp_path))), tmp_path / "site", "zip")
    script = "import sweep.api.dashboards as d; print(d.DASHBOARDS, *d.saved_queries())"
    shown = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path / "site", text=True
    )
    folder, *names = shown.split()
    assert names == list(sweep.saved_queries())
    assert Path(folder) == tmp_path / "site" / "sweep" / "dashboards"
    assert (Path(folder) / "explorer.py").exists()
