"""Winners against a choice made with pandas."""

import shutil
import tracemalloc

import pytest

import sweep
from sweep.pipeline import tiling
from sweep.storage.database import Database
from sweep.storage.stored import Stored
from tests import plain
from tests.sweeps import SMALL, ranked, table


@pytest.fixture(scope="module")
def repeated(ray_session, tmp_path_factory):
    root = tmp_path_factory.mktemp("repeated")
    sweep.run(SMALL, root, overrides={"protocol.order": "random", "protocol.repeats": 3})
    return root / "small"


@pytest.mark.parametrize(("by", "across"), [("eer", False), ("rank1", False), ("eer", True)])
@pytest.mark.parametrize("which", ["small", "repeated"])
def test_winners_are_chosen_on_dev_and_shown_on_eval(which, by, across, request):
    folder = request.getfixturevalue(which)
    best = sweep.load(folder).best(by, across)
    assert list(best.kind) == (["single"] * 4 + ["fusion", "logistic"]) * 2
    for winner in best[best.kind != "logistic"].itertuples():
        rows = table(folder, winner.kind)
        rows = rows[rows.method == winner.method] if winner.kind == "single" else rows
        own = rows[rows.probe_set == winner.probe_set]
        order = ranked(rows if across else own, by)
        assert winner.config_id == order.config_id.iloc[0]
        assert winner.tied == (order.loss == order.loss.iloc[0]).sum()
        shown = own[own.config_id == winner.config_id].groupby("part")[["eer", "rank1"]]
        assert [winner.eer, winner.rank1] == pytest.approx(
            list(shown.mean().loc["eval"]), abs=1e-12
        )
        assert winner.dev_eer == pytest.approx(shown.mean().eer["dev"], abs=1e-12)
        if which == "repeated":
            assert winner.eer_sd == pytest.approx(shown.std().eer["eval"], abs=1e-12)


def test_winners_figures_follow_from_their_scores(small):
    from sklearn.metrics import roc_auc_score

    results = sweep.load(small)
    for winner in results.answer().probe_sets["hard"].winners:
        scores = results.scores(winner.name, "hard").eval("own = probe_subject == claimed_subject")
        dev, test = scores[scores.part == "dev"], scores[scores.part == "eval"]
        threshold = plain.eer(dev.score[dev.own], dev.score[~dev.own])[1]
        fmr, fnmr = (
            (test.score[~test.own] >= threshold).mean(),
            (test.score[test.own] < threshold).mean(),
        )
        expected = {"fmr": fmr, "fnmr": fnmr, "hter": (fmr + fnmr) / 2}
        expected["auc"] = roc_auc_score(test.own, test.score)
        assert {name: winner.metrics[name] for name in expected} == pytest.approx(expected)
        places = test.groupby("probe_key").score.rank(method="max", ascending=False)[test.own]
        assert winner.cmc == pytest.approx([(places <= rank).mean() for rank in range(1, 13)])
        low, high = winner.intervals["eer"]
        assert low <= winner.metrics["eer"] <= high


def test_the_logistic_baseline_is_fitted_on_dev(small):
    import numpy as np
    from sklearn.linear_model import LogisticRegression

    results = sweep.load(small)
    members = [results.scores(name, "hard") for name in ("2dpca", "2dlda", "csa")]
    own = (members[0].probe_subject == members[0].claimed_subject).to_numpy()
    dev, inputs = (members[0].part == "dev").to_numpy(), np.array([m.score for m in members]).T
    inputs = (inputs - inputs[dev].mean(axis=0)) / inputs[dev].std(axis=0)
    model = LogisticRegression(class_weight="balanced", tol=1e-10).fit(inputs[dev], own[dev])
    fused = model.decision_function(inputs)
    baseline = results.answer().probe_sets["hard"].winners[-1]
    expected = plain.eer(fused[~dev & own], fused[~dev & ~own])[0]
    assert baseline.metrics["eer"] == pytest.approx(expected, abs=1e-3)


def test_sweeps_are_stacked_and_odd_folder_names_work(small, tmp_path):
    odd = shutil.copytree(small, tmp_path / "a'b [1] *x=é")
    shutil.copytree(small, tmp_path / "a'b [1] other x=é")
    counts = sweep.query([small, odd], "SELECT sweep, count(*) AS n FROM single GROUP BY ALL")
    assert dict(counts.to_numpy()) == dict.fromkeys(
        [str(small), str(odd)], len(table(small, "single"))
    )


def test_fusions_that_were_cut_in_other_ways_are_averaged_alike(repeated, tmp_path, monkeypatch):
    random = {"protocol.order": "random"}
    sweep.run(SMALL, tmp_path, overrides=random | {"methods.csa.dims": [6], "fusion.step": 0.5})
    monkeypatch.setattr(tiling, "MOST_WEIGHTS", 7)
    grown = sweep.run(SMALL, tmp_path, overrides=random | {"protocol.repeats": 3})
    assert grown.answer() == sweep.load(repeated).answer()
    stored, rows = Stored.open(grown.folder), table(repeated, "fusion").query("probe_set == 'easy'")
    best = stored.ranking(stored.case("easy")).fusions(40)
    assert [row["config_id"] for row in best] == list(ranked(rows, "eer").config_id[:40])


def test_choosing_holds_a_few_files_and_spills_nothing(ray_session, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "64")
    monkeypatch.setattr(tiling, "MOST_ROWS", 4000)
    changes = {"protocol.order": "random", "protocol.repeats": 2, "fusion.step": 0.02}
    changes |= {"protocol.probes": {"easy": "condition = 'frontal'"}, "methods.csa.dims": [4]}
    stored = Stored.open(sweep.run(SMALL, tmp_path, overrides=changes).folder)
    assert stored.database.rows("SELECT current_setting('threads') AS n")[0]["n"] <= 4
    ranking = stored.ranking(stored.case("easy"))
    ranking.singles()
    monkeypatch.delattr(Database, "cursor")  # no query sees the fusions, so none can spill
    tracemalloc.start()
    assert ranking.fusions(1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * stored.record.rows["fusion"]
