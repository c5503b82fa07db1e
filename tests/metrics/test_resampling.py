import numpy as np
import pytest

from sweep.metrics.resampling import Resampler, draw_people
from sweep.metrics.trials import Trials
from tests import plain


@pytest.mark.parametrize("decimals", [0, 1, 9])
@pytest.mark.parametrize("sparse", [False, True])
def test_a_resample_equals_the_trials_of_the_people_drawn(decimals, sparse):
    rng = np.random.default_rng(decimals)
    cells = np.sort(rng.choice(360, 250, replace=False)) if sparse else None
    trials = Trials(np.repeat(np.arange(12), 3), 10, np.arange(12) % 2 == 0, cells)
    probing, claimed = (people[trials.eval.span] for people in trials.people())
    own = probing == claimed
    scores = np.round(rng.normal(size=len(own)) + own, decimals)
    resampler = Resampler(draw_people(trials.strata, 0), probing, claimed, own.sum())
    found = np.column_stack(
        [
            resampler.eer(scores),
            resampler.fnmr_at(scores, 0.1),
            resampler.genuine_share(scores[own] > 1),
            resampler.impostor_share(scores[~own] > 1),
        ]
    )
    for rates, copies in zip(found[:40], resampler.copies.T.astype(int), strict=False):
        assert copies[:10:2].sum() == copies[1:10:2].sum() == 5
        genuine = np.repeat(scores[own], copies[claimed[own]])
        impostor = np.repeat(scores[~own], copies[probing[~own]] * copies[claimed[~own]])
        _, fmr, fnmr = plain.operating_points(genuine, impostor)
        shares = np.mean(genuine > 1), np.mean(impostor > 1)
        expected = plain.eer(genuine, impostor)[0], fnmr[fmr <= 0.1].min(), *shares
        assert rates == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("separation", [-1, 1, 3, 5])
def test_sorting_only_the_highest_scores_changes_no_resample(separation, monkeypatch):
    trials = Trials(np.arange(300) % 50, 50, np.zeros(50, bool))
    own = np.arange(len(trials)) < 300
    scores = np.round(np.random.default_rng(0).normal(size=len(own)) + separation * own, 2)
    resampler = Resampler(draw_people(trials.strata, 0), *trials.people(), 300)

    def rates():
        return [resampler.eer(scores), *(resampler.fnmr_at(scores, f) for f in (0.03, 0.5))]

    partly = rates()
    monkeypatch.setattr("sweep.metrics.resampling.SAMPLE_STRIDE", len(own))
    np.testing.assert_array_equal(partly, rates())
