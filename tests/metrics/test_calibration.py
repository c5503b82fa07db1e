import numpy as np
import pytest

from sweep.metrics.calibration import Calibration, cllr, min_cllr
from tests import plain


@pytest.mark.parametrize(("gap", "decimals"), [(2, 9), (1, 0), (5, 9), (-1, 1)])
def test_calibration_and_its_costs_are_the_plain_ones(gap, decimals):
    genuine = np.arange(3000) < 200
    noise = np.random.default_rng(0).normal(size=(2, 3000))
    dev, test = (noise + gap * genuine).round(decimals) * 1e-3 + 40
    ratios = Calibration.fit(dev, 200)(test)
    expected = plain.log_likelihood_ratios(dev, genuine, test)
    np.testing.assert_allclose(ratios, expected, atol=1e-4)
    assert cllr(ratios, 200) == pytest.approx(plain.cllr(expected, genuine), abs=1e-6)
    assert min_cllr(ratios, 200) == pytest.approx(plain.min_cllr(expected, genuine), abs=1e-12)


@pytest.mark.parametrize("lowest_genuine", [0, 1])
def test_separable_scores_get_moderate_ratios(lowest_genuine):
    scores = np.append(lowest_genuine + np.arange(20), -np.arange(300)) / 7
    ratios = Calibration.fit(scores, 20)(scores)
    assert -100 < ratios[-1] < 0 < ratios[19] < 20
    assert min_cllr(ratios, 20) < cllr(ratios, 20) < 0.3
    assert (min_cllr(ratios, 20) == 0) == lowest_genuine


def test_constant_scores_say_nothing():
    ratios = Calibration.fit(np.full(50, 0.1), 10)(np.full(50, 0.1))
    assert ratios == pytest.approx(0, abs=1e-12)
    assert [cllr(ratios, 10), min_cllr(ratios, 10)] == pytest.approx([1, 1])
