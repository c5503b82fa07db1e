from pathlib import Path

import numpy as np
import pytest

from sweep.evaluation.fusers import LogisticBaseline, system_scores
from sweep.metrics.names import Measures
from sweep.metrics.trials import DisjointTrials
from sweep.protocol.scenario import Case
from sweep.storage.configs import Config
from sweep.storage.stored import Stored
from sweep.storage.summary import Comparison, format_estimate
from tests import plain
from tests.evaluation.sweeps import (
    CASE,
    MEASURES,
    A,
    B,
    fusion,
    gallery,
    labels,
    outcome_of,
    pair_folds,
    random_scores,
    single,
    summarise,
)
from tests.metrics.plain_open_set import plain_fnir, plain_open_set


def classes(named, vector, part):
    return np.split(vector[part.span], [part.n_genuine])


def matrix_of(named, vector, in_eval):
    """One part's probes x subjects, and each probe's person."""
    trials = named.trials
    matrix = np.empty(len(vector))
    matrix[trials.order] = vector
    probes = trials.held_out[trials.probe_subjects] == in_eval
    return matrix.reshape(-1, trials.n_subjects)[probes], trials.probe_subjects[probes]


def lowest_within(candidates, negatives, target):
    return min(t for t in candidates if np.mean(negatives >= t) <= target)


@pytest.mark.parametrize("seed", range(4))
def test_rates_at_devs_thresholds_equal_brute_force(seed):
    named = gallery()
    scores = random_scores(named, seed)
    outcome = outcome_of([(named, scores)])
    winner, vector = outcome.winners[0], scores[A]
    dev, held_out = (classes(named, vector, part) for part in named.trials.parts)
    at_eer, at_fmr = plain.eer(*dev)[1], lowest_within(np.concatenate(dev), dev[1], 0.01)
    matrix, people = matrix_of(named, vector, False)
    best = matrix.max(axis=1)
    own_alone = [
        row.max()
        for row, person in zip(matrix, people, strict=True)
        if np.flatnonzero(row == row.max()).tolist() == [person]
    ]
    at_fpir = lowest_within([*best[people >= 20], *own_alone], best[people >= 20], 0.1)
    matrix, people = matrix_of(named, vector, True)
    fpir, fnir = plain_open_set(matrix, people, at_fpir)
    expected = {
        "fmr": np.mean(held_out[1] >= at_eer),
        "fnmr": np.mean(held_out[0] < at_eer),
        "actual_fmr_0_01": np.mean(held_out[1] >= at_fmr),
        "actual_fnmr_0_01": np.mean(held_out[0] < at_fmr),
        "actual_fpir_0_1": fpir,
        "actual_fnir_0_1": fnir,
        "fnir_at_0_1": plain_fnir(matrix, people, 0.1),
    }
    assert {name: winner.metrics[name] for name in expected} == pytest.approx(expected)
    for name in [*expected, *MEASURES.rates]:
        assert winner.intervals[name][0] <= winner.metrics[name] <= winner.intervals[name][1]

    fpirs, fnirs = plain_open_set(matrix, people, np.append(vector, np.inf))
    assert winner.open_set == pytest.approx(
        [fnirs[fpirs <= x].min() for x in outcome.open_set_fpir]
    )

    sides = np.array(named.groups["side"])[named.trials.pairs()[0]]
    assert [group.value for group in winner.groups] == ["left", "right", None]
    for group in winner.groups:
        inside = classes(named, sides == group.value, named.trials.eval)
        genuine, impostor = (both[own] for both, own in zip(held_out, inside, strict=True))
        assert group.counts.model_dump() == {"subjects": 15, "n_genuine": 20, "n_impostor": 580}
        assert group.metrics == {
            "fmr": np.mean(impostor >= at_eer),
            "fnmr": np.mean(genuine < at_eer),
            "actual_fmr_0_01": np.mean(impostor >= at_fmr),
            "actual_fnmr_0_01": np.mean(genuine < at_fmr),
        }
        assert all(low < high for low, high in group.intervals.values())


@pytest.mark.parametrize(
    "named",
    [gallery(), gallery(kind=DisjointTrials), pair_folds()[0]],
    ids=["gallery", "disjoint", "pairs"],
)
def test_evals_scores_change_no_threshold(named):
    scores, other = random_scores(named), random_scores(named, 1)
    for config, vector in other.items():
        vector[named.trials.dev.span] = scores[config][named.trials.dev.span]
    before, after = (outcome_of([(named, own)]) for own in (scores, other))
    for one, two in zip(before.winners, after.winners, strict=True):
        assert (one.thresholds, one.chosen_on) == (two.thresholds, two.chosen_on)
        assert one.metrics != two.metrics


def test_across_probe_sets_one_threshold_comes_from_their_pooled_dev_scores():
    named, asked = gallery(), []
    cases = {
        Case(name, enrol): [(named, random_scores(named, r + enrol, (gap, 2))) for r in range(2)]
        for name, gap in (("easy", 5), ("hard", 1))
        for enrol in (2, 3)
    }
    summary = summarise(cases, across=True, asked=asked)
    assert asked == [(Case(n, e), r) for e in (2, 3) for r in (0, 1) for n in ("easy", "hard")]
    for (name, enrol), repeats in cases.items():
        winner, fnmr = summary.probe_sets[f"{name} {enrol}"].winners[0], []
        for r, (_, scores) in enumerate(repeats):
            vectors = [cases[Case(n, enrol)][r][1][A] for n in ("easy", "hard")]
            dev = (classes(named, vector, named.trials.dev) for vector in vectors)
            threshold = plain.eer(*map(np.concatenate, zip(*dev, strict=True)))[1]
            assert winner.thresholds["eer"][r] == threshold
            fnmr.append(np.mean(classes(named, scores[A], named.trials.eval)[0] < threshold))
        assert winner.metrics["fnmr"] == pytest.approx(np.mean(fnmr))
    assert {(row["probe_set"], row["enrol"]) for row in summary.rows()} == set(cases)
    of_groups = {(row["probe_set"], row["enrol"], row["value"]) for row in summary.group_rows()}
    assert of_groups == {(*case, side) for case in cases for side in ("left", "right", None)}


def plain_accuracy(named, vector):
    genuine, (dev, held_out) = labels(named), (part.span for part in named.trials.parts)
    distinct = np.unique(vector[dev])
    middles = (distinct[1:] + distinct[:-1]) / 2
    best = max(middles, key=lambda t: np.sum((vector[dev] >= t) == genuine[dev]))
    return np.mean((vector[held_out] >= best) == genuine[held_out])


def test_each_fold_of_pairs_keeps_its_own_choices():
    other = Config("a", 2)
    repeats = [(named, random_scores(named, fold)) for fold, named in enumerate(pair_folds())]
    for _, scores in repeats:
        scores[other] = scores[A] - scores[B]
    rows = [
        [single(other, 0.01), single(B, 0.3), fusion(0.01)],
        [single(B, 0.2), single(A, 0.3), fusion(0.0)],  # the best on a mean over folds
        [single(A, 0.2), single(B, 0.3), fusion(0.25, alpha=0.25)],  # the baseline does better
    ]
    summary = summarise(
        {CASE: repeats},
        lambda case, fold: rows[fold],
        chooses_each_repeat=True,
        measures=Measures(),
    )
    outcome = summary.probe_sets["probes 2"]
    assert [w.name for w in outcome.winners] == ["a", "b", "fusion", "logistic", "overall"]
    a = outcome.winners[0]
    assert (a.title, a.config["dim"]) == ("a 1 (in 2 of 3 folds)", 1)
    assert [a.config_in(fold)["dim"] for fold in range(3)] == [2, 1, 1]

    vectors = [own for _, own in repeats]
    assert [outcome.winner(None, fold).name for fold in range(3)] == ["a", "fusion", "logistic"]
    baseline = system_scores(LogisticBaseline((A, B)), vectors[2], repeats[2][0].trials.dev)
    chosen = vectors[0][other], (vectors[1][A] + vectors[1][B]) / 2, baseline
    accuracy = [plain_accuracy(named, v) for (named, _), v in zip(repeats, chosen, strict=True)]
    (row,) = (row for row in summary.rows() if row["overall"])
    assert row["winner"] == "overall"
    assert row["accuracy"] == pytest.approx(np.mean(accuracy))
    assert row["accuracy_se"] == pytest.approx(np.std(accuracy, ddof=1) / 3**0.5)

    singles = vectors[0][other], vectors[1][B], vectors[2][A]
    eers = [
        plain.eer(*classes(named, vector, named.trials.eval))[0]
        for (named, _), vector in zip(repeats, singles, strict=True)
    ]
    fused = outcome.winners[2].metrics["eer"]
    assert outcome.comparison.difference == pytest.approx(fused - np.mean(eers))
    assert (outcome.counts.n_genuine, outcome.counts.n_impostor) == (120, 120)


@pytest.mark.parametrize(("prefixes", "distinct"), [("abcdefghijk", 165), ("a" * 11, 15)])
def test_the_floor_counts_distinct_probes(prefixes, distinct):
    folds = [gallery(30, 0, 1, prefix) for prefix in prefixes]
    outcome = outcome_of([(named, random_scores(named, 0, (50, 50))) for named in folds])
    assert outcome.counts.n_genuine == distinct
    assert outcome.overall.intervals["fnmr_at_0_01"] == pytest.approx(
        [0, 1 - 0.025 ** (1 / distinct)]
    )
    assert outcome.comparison.interval == pytest.approx([-1 / distinct, 1 / distinct])


@pytest.mark.parametrize("select", MEASURES.rates)
def test_whatever_select_names_gets_the_verdict_with_the_right_sign(select):
    named = gallery(60, 20)
    good_and_useless = random_scores(named, 0, (5, 0))

    def verdict(best, other, alpha):
        rows = [single(best, 0.1), single(other, 0.2), fusion(0.05, alpha)]
        found = outcome_of([(named, good_and_useless)], rows=lambda *_: rows, select=select)
        assert found.comparison.metric == select
        return found.comparison.verdict()

    assert [verdict(B, A, 1.0), verdict(A, B, 0.0), verdict(A, B, 1.0)] == [
        "better",
        "worse",
        "same",
    ]


@pytest.mark.parametrize(
    ("metric", "difference", "interval", "sentence"),
    [
        (
            *("fnir_at_0_1", -0.02, [-0.03, -0.01]),
            "is 2.00 points better in FNIR at 10% FPIR than the best single method, a (95% interval"
            ": 1.00 better to 3.00 better), so the difference is unlikely to be chance.",
        ),
        (
            *("rank1", -0.02, [-0.05, 1e-17]),
            "is 2.00 points worse in rank-1 than the best single method, a (95% interval: "
            "0.00 to 5.00 worse), so the difference may be chance.",
        ),
        (
            *("eer", -1e-17, [-0.01, -1e-18]),
            "has the same EER as the best single method, a (95% interval: 0.00 to 1.00 better).",
        ),
        (
            *("eer", 0.05, [-0.04, 0.15]),
            "is 5.00 points worse in EER than the best single method, a (95% interval: 4.00 better "
            "to 15.00 worse), so the difference may be chance.",
        ),
    ],
)
def test_the_verdicts_wording(metric, difference, interval, sentence):
    comparison = Comparison(metric=metric, single="a", difference=difference, interval=interval)
    assert comparison.sentence() == f"Fusion {sentence}"


def test_a_target_that_the_trials_cannot_give_is_null_and_gets_no_verdict():
    named = gallery(4, 2, 2)
    outcome = outcome_of([(named, random_scores(named))], select="fnmr_at_0_01")
    for name in ("fnmr_at_0_01", "actual_fmr_0_01", "fnir_at_0_1", "actual_fnir_0_1"):
        assert (outcome.overall.metrics[name], outcome.overall.intervals[name]) == (None, None)
    assert outcome.comparison is None


def test_a_summary_of_format_1_opens():
    summary = Stored.open(Path(__file__).parents[1] / "formats/1").answer
    winner = summary.probe_sets["probes"].winners[0]
    assert winner.config_in(1) == winner.config
    assert winner.text("eer") == "16.67 ±2.36 [0.0, 62.5]"
    assert summary.rows()[0]["probe_set"] == "probes"


def test_a_narrow_interval_keeps_its_digits():
    assert format_estimate(0.0011, None, [0.0006, 0.0014]) == "0.11 [0.06, 0.14]"
