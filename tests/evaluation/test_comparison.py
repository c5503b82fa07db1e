from dataclasses import replace

import numpy as np
import pytest

from sweep.errors import SweepError
from sweep.evaluation.comparison import Entry, compare
from sweep.metrics.trials import Trials
from sweep.protocol.named_trials import NamedTrials
from sweep.protocol.scenario import Case
from tests.evaluation.sweeps import (
    CASE,
    A,
    B,
    fusion,
    gallery,
    outcome_of,
    pair_folds,
    random_scores,
    single,
    summarise,
)


def entry(name, config, repeats, cases=(CASE,), **settings):
    """A sweep of one method."""
    rows = [single(config, 0.1)]
    summary = summarise(dict.fromkeys(cases, repeats), lambda *_: rows, members=[], **settings)
    return Entry(name, summary, lambda _, r: repeats[r][0], lambda _, r: repeats[r][1][config])


def reversed_probes(named, scores):
    """The same trials and scores, with the probes listed backwards."""
    trials = named.trials
    backwards = Trials(trials.probe_subjects[::-1], trials.n_subjects, trials.held_out)
    matrices = {
        c: v[np.argsort(trials.order)].reshape(len(named.probes), -1) for c, v in scores.items()
    }
    vectors = {c: matrix[::-1].ravel()[backwards.order] for c, matrix in matrices.items()}
    return NamedTrials(backwards, named.probes[::-1], named.people), vectors


@pytest.mark.parametrize("metric", ["eer", "rank1", "fnmr_at_0_01", "fnir_at_0_1"])
def test_the_same_trials_in_another_order_get_the_interval_that_one_sweep_would_give(metric):
    named = gallery(40, 20)
    repeats = [(named, random_scores(named, seed, (4, 1))) for seed in range(2)]
    table = compare(
        [entry("old", B, repeats), entry("new", A, [reversed_probes(*one) for one in repeats])],
        metric,
    )
    rows = [single(B, 0.1), single(A, 0.2), fusion(0, alpha=1.0)]
    together = outcome_of(repeats, rows=lambda *_: rows, select=metric).comparison
    (pairing,) = table.pairings
    assert pairing.difference.model_dump() == together.model_dump(exclude={"single"})
    assert pairing.sentence().startswith("new is ")
    assert " points better in " in pairing.sentence()
    assert [(row["winner"], row["sweep"], row["verdict"]) for row in table.rows()] == [
        ("b", "old", None),
        ("a", "new", None),
        ("overall", "old", None),
        ("overall", "new", "better"),
    ]


def test_accuracy_over_folds_is_paired():
    folds = [(named, random_scores(named, fold, (4, 0))) for fold, named in enumerate(pair_folds())]
    entries = [entry(c.method, c, folds, chooses_each_repeat=True) for c in (A, B)]
    good, useless = compare(entries, "accuracy").rows()[-2:]
    assert useless["difference"] == pytest.approx(useless["accuracy"] - good["accuracy"])
    assert useless["verdict"] == "worse"
    assert good["accuracy_se"] > 0


def test_other_trials_stand_side_by_side_with_no_verdict():
    named = gallery()
    scores = random_scores(named)
    others = {
        "probes": [(gallery(prefix="q"), scores)],
        "people": [(replace(named, people=named.people[::-1]), scores)],
        "repeats": [(named, scores)] * 2,
    }
    first = entry("first", A, [(named, scores)])
    table = compare([first, *(entry(n, A, own, [Case("test", 5)]) for n, own in others.items())])
    assert [(line.case, all(line.cells)) for line in table.lines] == [("probes / test", True)] * 2
    assert [pairing.difference for pairing in table.pairings] == [None] * 3
    assert table.pairings[0].sentence() == (
        "probes and first get no paired interval: their eval trials differ."
    )
    with pytest.raises(SweepError, match="None of the sweeps measured 'rank2'"):
        compare([first], "rank2")


def test_enrolment_sizes_are_matched_where_a_sweep_has_several():
    repeats = [(gallery(), random_scores(gallery()))]
    both = entry("both", A, repeats, [Case("probes", 1), CASE])
    table = compare([both, entry("one", A, repeats)])
    assert [bool(line.cells[1]) for line in table.lines] == [False, False, True, True]
    assert [(p.case, p.difference.verdict()) for p in table.pairings] == [
        ("probes, enrol 2", "same")
    ]


def test_a_method_named_overall_is_not_taken_for_the_overall_winner():
    named, config = gallery(40, 0), replace(A, method="overall")
    repeats = [(named, {config: random_scores(named)[A]})]
    rows = compare([entry(name, config, repeats) for name in "ab"]).rows()
    assert [row["difference"] for row in rows] == [None, None, None, 0]
