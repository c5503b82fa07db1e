"""The steps as scikit-learn transformers."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import sweep.features
from sweep.features import LBP, STEPS, Gabor, Resize, Standardize, TanTriggs, UnitLength

IMAGES = np.random.default_rng(0).random((12, 16, 14))


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_a_transformer_is_its_step(step):
    params = {"height": 5, "width": 6} if step.name == "resize" else {}
    made = getattr(sweep.features, step.class_name)(**params)
    copy = pickle.loads(pickle.dumps(clone(made).fit(IMAGES)))
    assert type(copy) is type(made)
    assert copy.get_params() == step.completed(params)
    assert copy.takes_images and copy.takes_batches
    np.testing.assert_array_equal(copy.transform(IMAGES), step.apply(IMAGES, **params))
    np.testing.assert_array_equal(made.transform(IMAGES), step.apply(IMAGES, **params))


@pytest.mark.parametrize("transformer", [Standardize(), UnitLength()], ids=repr)
def test_those_that_take_vectors_pass_every_check(transformer):
    estimator_checks.check_estimator(transformer, on_skip=None)


@pytest.mark.parametrize("transformer", [TanTriggs(), LBP(), Gabor()], ids=repr)
def test_those_that_need_images_pass_the_checks_that_need_no_table(transformer):
    for check in (
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_set_params,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_mixin_order,
        estimator_checks.check_valid_tag_types,
    ):
        check(type(transformer).__name__, transformer)


def test_a_grid_search_finds_the_setting_that_tells_subjects_apart():
    subjects, faces = np.arange(12) % 2, IMAGES.copy()
    faces[subjects == 0, :8], faces[subjects == 1, 8:] = 0.5, 0.5
    chain = make_pipeline(Resize(16, 16), LBP(radius=1), UnitLength(), KNeighborsClassifier(1))
    search = GridSearchCV(chain, {"lbp__grid": np.array([1, 2])}, cv=2).fit(faces, subjects)
    assert (search.best_params_, search.best_score_) == ({"lbp__grid": 2}, 1)


@pytest.mark.parametrize(
    ("transformer", "stack", "message"),
    [
        (make_pipeline(Standardize(), TanTriggs()), IMAGES, "negative pixels"),
        (Gabor(), IMAGES[0], "needs images"),
        (LBP(), IMAGES[..., None], "grey images"),
        (LBP(), IMAGES * np.nan, "NaN"),
        (LBP(grid=0), IMAGES, "grid of lbp"),
    ],
)
def test_bad_input_is_refused(transformer, stack, message):
    with pytest.raises(ValueError, match=message):
        transformer.fit(stack)
