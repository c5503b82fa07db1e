"""The logistic baseline and the regression on many configurations, as winners."""

import shutil

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import sweep
from sweep.datasets.readers.synthetic import Synthetic, generate
from sweep.evaluation.regression import PENALTIES, fit_regression, regression_members
from sweep.storage.configs import Config
from tests import plain
from tests.evaluation.sweeps import gallery, labels
from tests.pipeline.in_process import run_in_process

_, PIXELS = generate(Synthetic(subjects=12, size=[14, 12], frontal=5))
SUBJECTS = np.repeat(range(12), len(PIXELS) // 12)
EXPERIMENT = {
    "data": {"arrays": {"images": PIXELS, "subjects": SUBJECTS, "row": np.arange(len(PIXELS))}},
    "protocol": {"enrol": 2, "probes": {"odd": "row % 2 = 1", "even": "row % 2 = 0"}},
    "methods": {"2dpca": {"dims": [1, 2, 3, 4]}, "2dlda": {"dims": [1, 2, 3, 4]}},
    "fusion": {"methods": ["2dpca", "2dlda"], "members": "best", "step": 0.5},
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run_in_process(EXPERIMENT, tmp_path_factory.mktemp("regressions"))


def noisy_members(trials, genuine, count, gap):
    rng = np.random.default_rng(0)
    return {Config("a", dim): rng.normal(size=len(trials)) + gap * genuine for dim in range(count)}


def test_the_regression_is_scikit_learns_and_scores_dev_by_cross_validation():
    named = gallery(20, 4)
    trials, genuine = named.trials, labels(named)
    vectors, dev = noisy_members(trials, genuine, 30, 0.4), np.arange(trials.dev.span.stop)
    inputs = np.array([plain.normalise(v, "zscore", v[dev]) for v in vectors.values()]).T
    folds = trials.people()[0][dev] // 2 % 5

    def log_odds(penalty, rows):
        settings = {"class_weight": "balanced", "solver": "newton-cg", "tol": 1e-9}
        model = LogisticRegression(C=1 / (penalty * len(rows)), **settings)
        return model.fit(inputs[rows], genuine[rows]).decision_function(inputs)

    def left_out(penalty):
        return np.array([log_odds(penalty, dev[folds != fold]) for fold in range(5)])[folds, dev]

    best = min(PENALTIES, key=lambda penalty: plain.cllr(left_out(penalty), genuine[dev]))
    assert best not in (PENALTIES[0], PENALTIES[-1])
    fuser, vector = fit_regression(list(vectors), vectors, trials)
    np.testing.assert_allclose(fuser.of_vectors(vectors), log_odds(best, dev), atol=0.01)
    np.testing.assert_allclose(vector[dev], left_out(best), atol=0.01)
    np.testing.assert_array_equal(vector[len(dev) :], fuser.of_vectors(vectors)[len(dev) :])

    for scores in vectors.values():
        scores[len(dev) :] *= -3
    assert fit_regression(list(vectors), vectors, trials)[0] == fuser


def test_fitting_noise_earns_nothing_on_dev():
    trials, genuine = (named := gallery(20, 0)).trials, labels(named)
    vectors, dev = noisy_members(trials, genuine, 80, 0), trials.dev
    fuser, vector = fit_regression(list(vectors), vectors, trials)
    fitted, judged = (
        plain.eer(*np.split(scores[dev.span], [dev.n_genuine]))[0]
        for scores in (fuser.of_vectors(vectors), vector)
    )
    assert fitted < 0.35 < 0.43 < judged


def test_a_large_grid_is_thinned_evenly_and_a_small_one_has_no_regression():
    few, many = ([Config(m, dim) for dim in range(n)] for m, n in (("a", 10), ("b", 700)))
    members = regression_members([few, many[::-1]], [gallery().trials])
    assert members[:10] == few
    assert [member.dim // 10 for member in members[10:]] == list(range(70))
    assert regression_members([few, many[:13]], [gallery().trials]) == []
    assert regression_members([few, many], [gallery(8).trials]) == []


def test_the_best_on_dev_is_the_overall_winner_and_has_its_costs(results):
    for probe_set, rows in results.best().groupby("probe_set"):
        assert list(rows.winner[-3:]) == ["fusion", "logistic", "logistic_all"]
        best = rows.round(12).sort_values(
            ["dev_eer", "dev_rank1"], ascending=[True, False], kind="stable"
        )
        assert best.overall.iloc[0]
        assert results.scores(None, probe_set).equals(
            results.scores(best.winner.iloc[0], probe_set)
        )
        for row in rows.itertuples():
            table = results.scores(row.winner, probe_set)
            scores, dev = table.score.to_numpy(), (table.part == "dev").to_numpy()
            own = (table.probe_subject == table.claimed_subject).to_numpy()
            ratios = plain.log_likelihood_ratios(scores[dev], own[dev], scores[~dev])
            expected = [
                plain.eer(scores[part & own], scores[part & ~own])[0] for part in (dev, ~dev)
            ]
            expected += [plain.cllr(ratios, own[~dev]), plain.min_cllr(ratios, own[~dev])]
            assert [row.dev_eer, row.eer, row.cllr, row.min_cllr] == pytest.approx(
                expected, abs=1e-6
            )


@pytest.mark.parametrize("name", ["logistic", "logistic_all"])
def test_a_regression_is_exported_without_the_images_and_refitted_with_them(name, results):
    scores = sweep.load(results.folder).scores(name, "odd").query("part == 'eval'")
    matrix = scores.pivot(index="probe_key", columns="claimed_subject", values="score")
    rows = results.query("SELECT path, row FROM images").set_index("path").row[matrix.index]
    model = results.refit(name, "odd")
    np.testing.assert_allclose(model.scores(PIXELS[rows])[matrix.columns], matrix, atol=1e-9)
    winner = results.answer().probe_sets["odd"].winner(name)
    assert model.threshold == pytest.approx(winner.thresholds["eer"][0], abs=1e-9)
    assert winner.text("cllr") == f"{winner.metrics['cllr']:.3f}"
    stranger = PIXELS[:2, ::-1]
    assert model.enrol("new", stranger).predict(stranger) == ["new", "new"]


def test_other_questions_reuse_the_saved_regression_or_fit_it_again(results, tmp_path):
    def regression(best):
        return best.query("winner == 'logistic_all'")[["eer", "dev_eer", "cllr"]].to_numpy()

    across = results.best(across=True)
    assert (across[across.overall].kind != "logistic").all()
    np.testing.assert_array_equal(regression(across), regression(results.best()))
    copy = shutil.copytree(results.folder, tmp_path / "copy")
    for file in (copy / "scores").iterdir():
        if "scores" in np.load(file):
            file.unlink()
    again = sweep.load(copy, EXPERIMENT).best("rank1")
    np.testing.assert_allclose(regression(again), regression(across), atol=1e-9)
