import numpy as np
import pytest

from sweep.metrics.names import FNIR_AT, Measures, higher_is_better, metric_title
from sweep.metrics.norms import fit_norm
from sweep.metrics.search import measure, search
from sweep.metrics.simplex import simplex, simplex_size
from sweep.metrics.trials import Part, Trials
from tests import plain
from tests.metrics.plain_open_set import plain_fnir

SHAPES = {
    "overlapping": lambda noise, own, rng: noise + 2 * own,
    "chance": lambda noise, own, rng: noise,
    "tied": lambda noise, own, rng: np.round(noise + own),
    "tenths": lambda noise, own, rng: np.round(noise + own, 1),
    "constant": lambda noise, own, rng: np.full_like(noise, rng.choice([0, 0.1, -7])),
    "perfect": lambda noise, own, rng: noise + 100 * own,
    "inverted": lambda noise, own, rng: noise - 100 * own,
    "close": lambda noise, own, rng: -1 + 1e-15 * (noise + own),
    "outliers": lambda noise, own, rng: noise**15 + own,
    "scales": lambda noise, own, rng: (noise + own + 5) * 10.0 ** rng.integers(-60, 60),
    "subnormal": lambda noise, own, rng: (noise + own) * 1e-321,
}


def some_weights(rng, members, steps):
    """Points inside the simplex, where every member counts, and some on its faces."""
    even = np.full(members, 1 / members)
    inside = 1 + rng.multinomial(steps - members, even, 15)
    return np.vstack([inside, rng.multinomial(steps, even, 5)]) / steps


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("shape", [*SHAPES, "mixed"])
def test_every_fusion_equals_brute_force(shape, seed):
    rng = np.random.default_rng([seed, len(shape)])
    members, steps = [(1, 1), (2, 60), (3, 5), (4, 4), (6, 8), (12, 13)][seed]
    n_subjects, n_probes = rng.integers(2, 70), rng.integers(1, 150)
    owners = np.append(0, rng.integers(0, 2 * n_subjects, n_probes))
    own = np.arange(n_subjects) == owners[:, None]
    choices = [int(rng.integers(1, 3)) if member < 3 else 1 for member in range(members)]
    common = rng.normal(size=own.shape)
    names = rng.choice(list(SHAPES), sum(choices)) if shape == "mixed" else [shape] * sum(choices)
    matrices = [SHAPES[n](common + rng.normal(size=own.shape), own, rng) for n in names]
    trials = Trials(owners, n_subjects, np.zeros(2 * n_subjects, bool))
    measures = Measures((1, 2, 20), (0.3, 0.01, 0.001), (0.5, 0.1, 0.001))
    weights = simplex(members, steps) if members < 5 else some_weights(rng, members, steps)

    vectors = np.array([matrix.ravel()[trials.order] for matrix in matrices])
    found = search(vectors, choices, weights, trials.parts[0], measures)

    first_rows = np.cumsum([0, *choices[:-1]])
    for *picks, w in np.ndindex(*choices, len(weights)):
        fused = plain.fuse([matrices[row] for row in first_rows + picks], weights[w])
        expected = plain.metrics(fused, owners, measures.ranks, measures.fmr)
        expected |= {FNIR_AT.name(t): plain_fnir(fused, owners, t) for t in measures.fpir}
        actual = {name: values[*picks, w] for name, values in found.items()}
        assert actual == pytest.approx(expected, abs=1e-12, rel=0, nan_ok=True)
        assert actual["eer_threshold"] == expected["eer_threshold"]


def test_large_sets_with_fine_weights_equal_brute_force():
    rng = np.random.default_rng(0)
    owners = np.arange(600) % 100
    own = np.arange(100) == owners[:, None]
    matrices = [scale * (rng.normal(size=own.shape) + own) for scale in (1, 0.1, 3)]
    trials = Trials(owners, 100, np.zeros(100, bool))
    weights = simplex(3, 50)
    vectors = np.array([matrix.ravel()[trials.order] for matrix in matrices])
    found = search(vectors, [1, 1, 1], weights, trials.parts[0], Measures(fmr=(0.001,)))
    for w in rng.choice(len(weights), 40):
        expected = plain.metrics(plain.fuse(matrices, weights[w]), owners, fmr=(0.001,))
        actual = {name: values[0, 0, 0, w] for name, values in found.items()}
        assert actual == pytest.approx(expected, abs=1e-12, rel=0)


@pytest.mark.parametrize(
    ("genuine", "impostor", "eer"),
    [([1, 1, 1, 1], [0, 0, 0, 1], 0.2), ([3, 3], [3], 0.5), ([2], [1], 0), ([1], [2], 1)],
)
def test_cases_that_can_be_checked_by_hand(genuine, impostor, eer):
    part = Part("all", slice(0, len(genuine + impostor)), len(genuine), None)
    found = measure(np.array([genuine + impostor], float), part, Measures())
    assert found["eer"][0] == eer
    assert np.isnan(found["rank1"][0])


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_score_that_is_not_finite_is_refused(bad):
    with pytest.raises(ValueError, match="NaN or infinite"):
        measure(np.array([[1.0, bad]]), Part("all", slice(0, 2), 1, None), Measures())


@pytest.mark.parametrize("sparse", [False, True])
def test_trials_are_ordered_by_part_then_genuine_first(sparse):
    owners, held_out = np.array([3, 0, 1, 2, 4, 1]), np.array([0, 1, 0, 0, 1], bool)
    trials = Trials(owners, 3, held_out, np.delete(np.arange(18), [3, 5, 8]) if sparse else None)
    probes, claimed = trials.pairs()
    assert sorted(trials.order) == list(range(len(trials)))
    assert [part.name for part in trials.parts] == ["dev", "eval"]
    for part in trials.parts:
        people = owners[probes[part.span]]
        assert (held_out[people] == (part.name == "eval")).all()
        genuine = list(people == claimed[part.span])
        assert genuine == [True] * part.n_genuine + [False] * part.n_impostor


def test_simplex_holds_the_numbers_that_people_type():
    weights = simplex(3, 10)
    assert len(weights) == simplex_size(3, 10) == len(np.unique(weights, axis=0)) == 66
    assert [0.3, 0.7, 0.0] in weights.tolist()


def test_constant_scores_are_not_blown_up_by_a_norm():
    assert fit_norm("zscore", np.full(1000, 0.1))[1] == 1


@pytest.mark.parametrize(
    ("metric", "title", "higher"),
    [
        ("eer", "EER", False),
        ("rank15", "rank-15", True),
        ("fnmr_at_0_00001", "FNMR at 0.001% FMR", False),
        ("fnir_at_0_1", "FNIR at 10% FPIR", False),
    ],
)
def test_a_name_tells_its_title_and_direction(metric, title, higher):
    assert metric in Measures((1, 15), (1e-5,), (0.1,)).rates
    assert (metric_title(metric), higher_is_better(metric)) == (title, higher)


@pytest.mark.parametrize("non_mated", [0, 9, 10])
@pytest.mark.parametrize("sparse", [False, True])
def test_a_reason_is_given_for_just_the_metrics_that_are_null(non_mated, sparse):
    subjects = np.append(np.arange(5), np.full(non_mated, 5))
    cells = np.arange(1, 5 * len(subjects)) if sparse else None
    trials = Trials(subjects, 5, np.zeros(6, bool), cells)
    measures = Measures((1,), (0.05, 0.001), (0.1,))
    found = measure(np.arange(len(trials), dtype=float)[None], trials.dev, measures)
    for metric in measures.rates:
        assert bool(measures.why_null(metric, trials.dev)) == np.isnan(found[metric][0])
    if not sparse and not non_mated:
        assert 'unenrolled = "impostors"' in measures.why_null("fnir_at_0_1", trials.dev)
