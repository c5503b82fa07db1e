import numpy as np
import pytest
from scipy.stats import binomtest

from experiments.benchmarks.coverage import galleries, pair_folds, simulate
from sweep.metrics.intervals import rate_interval


@pytest.mark.parametrize(
    "repeats",
    [galleries(15, [range(4), range(4, 8)], unenrolled=5), pair_folds(2, 100, 150)],
    ids=["folds", "pairs"],
)
def test_intervals_hold_the_truth_and_are_not_needlessly_wide(repeats):
    found = simulate(repeats, 2.0, 120)[1]
    assert {"eer", "actual_fmr_0_01", "group fnmr", "difference fnmr_at_0_01"} < set(found)
    assert {name: one.share for name, one in found.items() if one.share < 0.88} == {}
    assert {name: one.width for name, one in found.items() if one.width > 2.2} == {}
    assert np.mean([one.share for one in found.values()]) > 0.94
    assert np.median([one.width for one in found.values()]) < 1.35


def test_many_independent_trials_get_the_exact_binomial_interval():
    resampled = 0.1 + np.array([-1, 1, np.nan]) * (0.1 * 0.9 / 5000) ** 0.5
    exact = binomtest(500, 5000).proportion_ci()
    assert rate_interval(0.1, resampled, 5000, 5000) == pytest.approx(exact, abs=5e-5)


def test_no_errors_do_not_give_an_interval_of_no_width():
    assert rate_interval(0, np.zeros(1000), 20, 100) == pytest.approx([0, 0.036], abs=1e-3)
    assert rate_interval(1, np.ones(1000), 20, 100) == pytest.approx([0.964, 1], abs=1e-3)
    assert rate_interval(0, np.zeros(1000), 1, 100) is None


def test_an_eer_with_many_errors_is_known_better_than_a_share_of_genuine_trials():
    low, high = rate_interval(0.07, 0.07 + np.array([-0.004, 0.004]), 250, 1000)
    assert high - low == pytest.approx(2 * 1.96 * 0.004, rel=0.05)
