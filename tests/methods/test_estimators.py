import numpy as np
import pytest
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from sweep.methods import CSA, LDA, LDA2D, PCA, PCA2D, SelectedPCA
from tests import plain
from tests.faces import random_faces

ESTIMATORS = {
    "pca": PCA,
    "pca_fs": SelectedPCA,
    "lda": LDA,
    "2dpca": PCA2D,
    "2dlda": LDA2D,
    "csa": CSA,
}


@pytest.mark.parametrize("estimator", [PCA, SelectedPCA, LDA])
def test_estimators_of_vectors_pass_scikit_learns_checks(estimator):
    check_estimator(estimator(), on_skip=None)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimators_give_the_plain_features_and_leave_their_input_alone(name):
    images, labels = random_faces(1)
    estimator = ESTIMATORS[name](3)
    found = estimator.fit_transform(images, labels.astype(str))
    expected = plain.features(name, 3, images, labels, images, images, labels)[0]
    np.testing.assert_allclose(abs(found), abs(expected.reshape(24, -1)), atol=1e-7)
    assert np.array_equal(images, random_faces(1)[0])
    assert estimator.inverse_transform(found).shape == images.shape
    assert len(estimator.get_feature_names_out()) == found.shape[1]


@pytest.mark.parametrize("estimator", ESTIMATORS.values())
def test_estimators_compose_in_a_pipeline(estimator):
    images, labels = random_faces(5, each=6)
    model = clone(make_pipeline(estimator(5), PCA(5), KNeighborsClassifier(1)))
    assert model.fit(images[::2], labels[::2]).score(images[1::2], labels[1::2]) > 0.3


def test_selection_takes_a_gallery_and_an_energy():
    (images, labels), (gallery, people) = random_faces(1), random_faces(2)
    found = SelectedPCA(5, energy=0.8).fit(images, labels, gallery, people).transform(images)
    expected = plain.features("pca_fs", 5, images, labels, images, gallery, people, energy=0.8)[0]
    np.testing.assert_allclose(abs(found), abs(expected[:, 0]), atol=1e-9)
