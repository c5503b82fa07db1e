import subprocess
import sys

import numpy as np
import pytest

from sweep.methods import METHODS, Training
from sweep.methods.pca_fs import select_forward
from tests import plain
from tests.faces import random_faces
from tests.orl import orl_faces

LEARNING = [name for name in METHODS if METHODS[name].learns]


def fit(name, dim, items, labels, gallery=None):
    return METHODS[name].fit(items.copy(), labels, dim, {}, gallery)


@pytest.mark.parametrize("shape", [(9, 7), (4, 5)], ids=["more pixels", "more images"])
@pytest.mark.parametrize("dim", [1, 4])
@pytest.mark.parametrize("name", METHODS)
def test_features_equal_the_plain_ones_up_to_sign(name, dim, shape):
    images, labels = random_faces(1, shape=shape)
    images, labels = images[1:], labels[1:]  # subjects of unequal size
    new = random_faces(2, shape=shape)[0]
    expected = plain.features(name, dim, images, labels, new, images, labels)[0].reshape(
        len(new), -1
    )
    actual = fit(name, dim, images, labels).transform(new)
    np.testing.assert_allclose(
        actual * np.sign((actual * expected).sum(axis=0)), expected, atol=1e-7
    )


@pytest.mark.parametrize("name", [name for name in METHODS if METHODS[name].nested])
def test_smaller_dimensions_are_prefixes_to_the_last_bit(name):
    images, labels = random_faces(3, subjects=50, shape=(20, 19))
    largest = fit(name, 45, images, labels).transform(images)
    for dim in (1, 2, 13):
        features = fit(name, dim, images, labels).transform(images)
        assert np.array_equal(features, largest[:, : features.shape[1]])


def test_sizes_fitted_together_have_the_same_bits_as_alone():
    images, labels = random_faces(3)
    together = METHODS["csa"].fit_each(images.copy(), labels, [5, 2], {})
    for dim, basis in zip([5, 2], together, strict=True):
        alone = fit("csa", dim, images, labels)
        assert np.array_equal(basis.transform(images), alone.transform(images))


@pytest.mark.parametrize("name", LEARNING)
def test_reconstruction_keeps_the_features_and_improves_with_dimension(name):
    images, labels = random_faces(4)
    errors = []
    for dim in (1, 3, 6):
        method = fit(name, dim, images, labels)
        features = method.transform(images)
        rebuilt = method.inverse_transform(features)
        np.testing.assert_allclose(method.transform(rebuilt), features, atol=1e-9)
        errors.append(np.linalg.norm(rebuilt - images))
    assert errors[0] > errors[1] > errors[2]


@pytest.mark.parametrize("name", METHODS)
def test_vectors_are_taken_like_images_or_refused(name):
    images, labels = random_faces(5)
    vectors = images.reshape(len(images), -1)
    if METHODS[name].needs_images:
        with pytest.raises(ValueError, match="needs images"):
            fit(name, 4, vectors, labels)
        return
    basis = fit(name, 4, vectors, labels)
    features = basis.transform(vectors)
    np.testing.assert_allclose(features, fit(name, 4, images, labels).transform(images), atol=1e-10)
    assert basis.inverse_transform(features).shape == vectors.shape


@pytest.mark.parametrize("shape", [(9, 7), (2, 2)])
@pytest.mark.parametrize("name", LEARNING)
def test_the_planned_bound_is_what_general_data_gives(name, shape):
    images, labels = random_faces(6, shape=shape)
    params = dict.fromkeys(METHODS[name].params.keys() & {"energy"}, 1.0)
    basis = METHODS[name].fit(images, labels, 1000, params)
    assert basis.dim == basis.most_dims == METHODS[name].most_dims(Training(24, 8, shape))


def test_planning_and_fitting_leave_the_heavy_libraries_alone():
    program = """
import sys, numpy as np, sweep.matching, sweep.methods
assert not {"numba", "scipy", "sklearn"} & sys.modules.keys()
for method in sweep.methods.METHODS.values():
    images = np.random.default_rng(0).random((6, 3, 3))
    method.fit(images, np.arange(6) // 2, 2, {}).transform(images)
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(("name", "most"), [("pca", 23), ("lda", 7), ("2dpca", 6), ("2dlda", 6)])
def test_no_more_axes_are_kept_than_the_data_has(name, most):
    images, labels = random_faces(6)
    images[:, :, 0] = 0
    assert fit(name, 1000, images, labels).dim == most


@pytest.mark.parametrize("name", [name for name in METHODS if METHODS[name].supervised])
def test_supervised_methods_need_two_images_of_someone(name):
    with pytest.raises(ValueError, match="two images"):
        fit(name, 2, *random_faces(7, each=1))


@pytest.mark.parametrize("seed", range(10))
def test_picks_equal_the_literal_equations_on_random_data(seed):
    training, labels = random_faces(seed, subjects=12, shape=(5, 5))
    gallery, gallery_labels = random_faces(seed + 100, subjects=15, each=1 + seed % 2, shape=(5, 5))
    data = training.reshape(-1, 25), labels, gallery.reshape(-1, 25), gallery_labels
    picks, values = select_forward(*data, 25)
    expected_picks, expected_values = plain.select_forward(*data, 25)
    assert picks.tolist() == expected_picks
    np.testing.assert_allclose(values, expected_values, rtol=1e-12)


def test_the_earlier_component_wins_a_tie():
    rows, labels = random_faces(0, shape=(2, 1))
    rows = rows[:, [0, 1, 1, 1], 0]
    assert select_forward(rows, labels, rows, labels, 4)[0].tolist() == [0, 1, 2, 3]


def test_picks_equal_the_literal_equations_on_orl():
    training, labels = orl_faces()[:20, :3].reshape(60, 112, 92), np.repeat(np.arange(20), 3)
    gallery, people = orl_faces()[20:, 0], np.arange(20)
    method = fit("pca_fs", 30, training, labels, (gallery, people))
    expected = plain.features("pca_fs", 30, training, labels, gallery, gallery, people)[0][:, 0]
    np.testing.assert_allclose(abs(method.transform(gallery)), abs(expected), atol=1e-8)
    assert method.picks.tolist() != sorted(method.picks)
