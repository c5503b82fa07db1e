import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from sweep.metrics.curves import Distributions, det_grid
from sweep.metrics.logistic import fit_logistic
from tests import plain


def test_det_gives_the_lowest_fnmr_within_each_fmr():
    scores = np.round(np.random.default_rng(0).normal(size=600) + (np.arange(600) < 100), 1)
    _, fmr, fnmr = plain.operating_points(scores[:100], scores[100:])
    expected = [fnmr[fmr <= target].min() for target in det_grid(500)]
    assert Distributions(scores, 100).det(det_grid(500)).tolist() == expected


@pytest.mark.parametrize("seed", range(20))
def test_the_most_accurate_threshold_is_the_lowest_best_midpoint(seed):
    rng = np.random.default_rng(seed)
    genuine = np.arange(30) < rng.integers(1, 30)
    scores = np.round(rng.normal(size=30) + rng.integers(-2, 3) * genuine, seed % 2)
    levels = np.unique(scores)
    best = max((levels[1:] + levels[:-1]) / 2, key=lambda at: np.sum((scores >= at) == genuine))
    assert Distributions(scores, genuine.sum()).most_accurate_threshold() == best


def test_thresholds_where_scores_are_all_equal_or_adjacent():
    assert Distributions(np.ones(20), 5).threshold_at(0.1) > 1
    assert Distributions(np.ones(20), 5).most_accurate_threshold() == 1
    assert Distributions(np.array([np.nextafter(1, 2), 1]), 1).most_accurate_threshold() > 1


@pytest.mark.parametrize("separation", [0, 1, 4, 100])
@pytest.mark.parametrize(("genuine", "trials"), [(3, 10), (100, 10_000)])
def test_the_logistic_fit_is_scikit_learns(separation, genuine, trials):
    labels = np.arange(trials) < genuine
    inputs = np.random.default_rng(0).normal(size=(2, trials)) + separation * labels
    inputs = np.vstack([inputs / inputs.std(), inputs[0] / inputs.std(), np.zeros(trials)])
    model = LogisticRegression(class_weight="balanced", solver="newton-cholesky")
    model.fit(inputs.T, labels)
    expected = np.append(model.coef_, model.intercept_)
    assert np.append(*fit_logistic(inputs, genuine)) == pytest.approx(expected, abs=1e-8)
