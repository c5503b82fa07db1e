import pickle
from functools import cache
from itertools import product

import numpy as np
import pytest

from sweep.matching import COHORT_NORMS, MATCHERS, POOLINGS, STRATEGIES
from sweep.matching.base import Enrolment
from sweep.matching.pairs import tile
from sweep.matching.strategies import Scorer, View
from sweep.matching.svm import SVM
from tests import plain
from tests.faces import random_faces
from tests.orl import orl_faces

DISTANCES = [name for name, kind in MATCHERS.items() if kind.is_distance]
RBF = {"kernel": "rbf", "c": 1, "tolerance": 1e-9}  # only its optimum is the same as SVC's
EVERY_MATCHER = [*((name, {}) for name in MATCHERS), ("svm", RBF)]
EIGENVALUES = np.array([9.0, 4, 2, 1])
WHOLE = View("concat", 1)


def histograms(seed):
    """Read-only features of four columns, with some zeros."""
    features = np.maximum(random_faces(seed, shape=(4, 12))[0] - 2.9, 0)
    features.flags.writeable = False
    return features


def flat(features):
    return features.reshape(len(features), 48)


GALLERY, LABELS = histograms(0)[2:], random_faces(0)[1][2:]  # subjects of unequal size
TRAINING, PROBES, COHORT = histograms(1), histograms(2), histograms(3)
ENROLMENT = Enrolment(flat(GALLERY), LABELS, flat(TRAINING), flat(COHORT))


def every_view(matcher):
    is_distance = matcher in DISTANCES
    norms = [(norm, top) for norm in COHORT_NORMS[1:] for top in (None, 5, 1000)]
    norms = [("none", None), *(norm for norm in norms if is_distance or norm[0] == "z")]
    choices = product(STRATEGIES, (1, 3), POOLINGS if is_distance else ["nearest"], norms)
    return [View(*choice, *norm) for *choice, norm in choices]


def one_view(matcher, enrolment, probes, view=WHOLE):
    scorer = Scorer(matcher, {}, enrolment, [view], probes.shape[1])
    return dict(scorer.scores(probes, [view]))[view]


@pytest.mark.parametrize(("matcher", "options"), EVERY_MATCHER)
def test_every_view_equals_the_plain_one(matcher, options):
    views = every_view(matcher)
    scorer = Scorer(matcher, options, ENROLMENT, views, 12, EIGENVALUES)
    found = dict(pickle.loads(pickle.dumps(scorer)).scores(flat(PROBES), views))
    svm, agreement = ({"kernel": "rbf", "c": 1, "tol": 1e-9}, 1e-5) if options else ({}, 1e-9)

    @cache
    def plain_scores(strategy, d, pooling):
        def score(gallery, labels, probes):
            inputs = TRAINING[:, :d], gallery[:, :d], labels, probes[:, :d], EIGENVALUES[:d]
            return plain.scores(matcher, strategy, *inputs, pooling, **svm)

        against_cohort = matcher in DISTANCES and score(COHORT, np.arange(len(COHORT)), PROBES)
        return score(GALLERY, LABELS, PROBES), against_cohort, score(GALLERY, LABELS, COHORT)

    for view in views:
        matrix, *of_cohort = plain_scores(*view[:3])
        expected = plain.cohort_normalise(matrix, view.cohort_norm, *of_cohort, view.cohort_top)
        np.testing.assert_allclose(found[view], expected, atol=agreement, err_msg=str(view))


@pytest.mark.parametrize(("matcher", "options"), EVERY_MATCHER)
def test_a_view_alone_has_the_same_bits_as_among_others(matcher, options):
    views = every_view(matcher)
    shared = Scorer(matcher, options, ENROLMENT, views, 12, EIGENVALUES)
    for view, together in dict(shared.scores(flat(PROBES), views)).items():
        for scorer in shared, Scorer(matcher, options, ENROLMENT, [view], 12, EIGENVALUES):
            [(_, alone)] = scorer.scores(flat(PROBES), [view])
            assert np.array_equal(alone, together), view


def pair_scorer(matcher, views):
    return Scorer(
        matcher,
        {},
        Enrolment(flat(GALLERY[:0]), LABELS[:0], flat(TRAINING)),
        views,
        12,
        EIGENVALUES,
    )


@pytest.mark.parametrize("matcher", DISTANCES)
def test_pairs_get_the_plain_scores_whatever_else_is_listed(matcher, monkeypatch):
    monkeypatch.setattr("sweep.matching.pairs.BLOCK_ROWS", 3)
    pairs = np.random.default_rng(0).integers(len(PROBES), size=(100 * len(PROBES), 2))
    views = [View(*choice) for choice in product(STRATEGIES, (1, 3))]
    scorer = pair_scorer(matcher, views)
    found = dict(scorer.pair_scores(flat(PROBES), pairs, views))
    for view in views:
        features, each = PROBES[:, : view.columns], np.arange(len(PROBES))
        inputs = TRAINING[:, : view.columns], features, each, features, EIGENVALUES[: view.columns]
        expected = plain.scores(matcher, view.strategy, *inputs)[tuple(pairs.T)]
        np.testing.assert_allclose(found[view], expected, atol=1e-12)
        [(_, some)] = scorer.pair_scores(flat(PROBES), pairs[::-7, ::-1], [view])
        assert np.array_equal(some, found[view][::-7])
        tiled, places = tile(pairs, len(PROBES))
        [(_, reordered)] = scorer.pair_scores(flat(PROBES), tiled, [view])
        assert np.array_equal(reordered[places], found[view])


@pytest.mark.parametrize("row", [-1, len(PROBES)])
def test_a_pair_outside_the_features_is_refused(row):
    with pytest.raises(IndexError, match="outside"):
        list(
            pair_scorer("cosine", [WHOLE]).pair_scores(flat(PROBES), np.array([[0, row]]), [WHOLE])
        )


@pytest.mark.parametrize("norm", COHORT_NORMS[1:])
@pytest.mark.parametrize("matcher", DISTANCES)
def test_a_cohort_without_spread_gives_no_number(matcher, norm):
    copies = ENROLMENT._replace(cohort=flat(COHORT[[0] * 13]))
    view = WHOLE._replace(cohort_norm=norm)
    assert np.isnan(one_view(matcher, copies, flat(PROBES), view)).all()
    assert np.isnan(one_view(matcher, ENROLMENT, flat(PROBES), view._replace(cohort_top=1))).all()


@pytest.mark.parametrize(
    ("matcher", "enrolment", "view", "message"),
    [
        ("svm", ENROLMENT, WHOLE._replace(pooling="average"), "no distance"),
        ("svm", ENROLMENT, WHOLE._replace(cohort_norm="t"), "no distance"),
        ("cosine", ENROLMENT._replace(cohort=None), WHOLE._replace(cohort_norm="z"), "a cohort"),
        ("chi_square", ENROLMENT._replace(gallery=-ENROLMENT.gallery), WHOLE, "negative"),
    ],
)
def test_what_has_no_meaning_is_refused(matcher, enrolment, view, message):
    with pytest.raises(ValueError, match=message):
        one_view(matcher, enrolment, flat(PROBES), view)


@pytest.mark.parametrize("c", [0.01, 10, 100])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("features", [1, 2, 3, 10, 200])
def test_svm_equals_svc_also_where_nothing_can_be_separated(features, kernel, c):
    rng = np.random.default_rng(features)
    labels = np.repeat(np.arange(20), rng.integers(1, 4, 20))
    gallery = rng.normal(size=(20, features))[labels] + rng.normal(size=(len(labels), features))
    probes = rng.normal(size=(30, features))
    # The solver takes SVC's very steps, but RBF kernels tie steps: there the optima are compared.
    tolerance, agreement = (1e-3, 1e-9) if kernel == "linear" else (1e-9, 1e-5)
    svm = SVM(kernel, c, tolerance)
    scores = svm.compare(probes, svm.enrol(gallery, labels))
    expected = plain.svm_scores(gallery, labels, probes, kernel, c, tolerance)
    np.testing.assert_allclose(scores, expected, atol=agreement)


def test_a_probe_equal_to_a_gallery_image_is_at_distance_zero():
    gallery = np.random.default_rng(0).normal(size=(5, 300)) + 100
    scores = one_view("euclidean", Enrolment(gallery, np.arange(5), None), gallery)
    assert not scores.diagonal().any()


def test_whitening_passes_over_a_feature_that_never_varied():
    gallery, probes = np.random.default_rng(0).normal(size=(2, 6, 4))
    gallery[:, 0] = 0.1
    with_it, without = (
        one_view("whitened_cosine", Enrolment(g, np.arange(6), g), p)
        for g, p in [(gallery, probes), (gallery[:, 1:], probes[:, 1:])]
    )
    np.testing.assert_allclose(with_it, without)


@pytest.mark.parametrize(
    ("enrolled", "settings", "expected"),
    [
        (40, {}, {"eer": 0.1031, "rank1": 0.8219}),
        (40, {"pooling": "centroid"}, {"eer": 0.1062, "rank1": 0.8094}),
        (40, {"pooling": "average"}, {"eer": 0.1219, "rank1": 0.7656}),
        (30, {}, {"eer": 0.1042}),
        (30, {"cohort_norm": "t"}, {"eer": 0.0667}),
        (30, {"cohort_norm": "z"}, {"eer": 0.0833}),
        (30, {"cohort_norm": "s"}, {"eer": 0.0583}),
        (30, {"cohort_norm": "s", "cohort_top": 20}, {"eer": 0.0596}),
    ],
)
def test_reference_values_of_raw_pixels_on_orl(enrolled, settings, expected):
    faces, subjects = orl_faces(), np.arange(enrolled)
    gallery, probes, cohort = (
        images.reshape(-1, 112 * 92)
        for images in (faces[:enrolled, :2], faces[:enrolled, 2:], faces[enrolled:])
    )
    enrolment = Enrolment(gallery, subjects.repeat(2), None, cohort)
    scores = one_view("euclidean", enrolment, probes, WHOLE._replace(**settings))
    found = plain.metrics(scores, subjects.repeat(8))
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=5.1e-5)


@pytest.mark.parametrize("pooling", ["nearest", "average"])
@pytest.mark.parametrize("blank", [1, 2, 3])
def test_pooling_does_not_hide_a_gallery_image_that_cannot_be_scored(blank, pooling):
    gallery = ENROLMENT.gallery.copy()
    gallery[blank] = 0
    with np.errstate(invalid="ignore"):
        enrolment, view = ENROLMENT._replace(gallery=gallery), WHOLE._replace(pooling=pooling)
        scores = one_view("cosine", enrolment, flat(PROBES), view)
    assert (np.isnan(scores) == (np.arange(8) == LABELS[blank])).all()
