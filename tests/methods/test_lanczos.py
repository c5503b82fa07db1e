"""PCA of many long vectors, with its limits scaled down."""

import numpy as np
import pytest

from sweep.methods import METHODS, lanczos
from tests import plain

FALLING = 1 / np.arange(1, 251) ** 0.5


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr("sweep.methods.pca.LARGE", 250)
    for name, value in {"LEADING": 20, "BLOCK": 4, "SIZES": range(80, 201, 40)}.items():
        monkeypatch.setattr(lanczos, name, value)


def vectors_with(singular_values, count=300, length=260):
    left, right = (
        np.random.default_rng(n).normal(size=(n, len(singular_values))) for n in (count, length)
    )
    return np.linalg.qr(left - left.mean(axis=0)).Q * singular_values @ np.linalg.qr(right).Q.T + 1


def fit(vectors, dim):
    return METHODS["pca"].fit(vectors.copy(), None, dim, {})


@pytest.mark.parametrize("shape", [(300, 260), (260, 300)])
def test_leading_axes_equal_the_plain_ones_and_are_prefixes(shape, monkeypatch):
    vectors = vectors_with(FALLING, *shape)
    largest = fit(vectors, 30).transform(vectors)
    expected = plain.features("pca", 30, vectors, None, vectors)[0][:, 0]
    np.testing.assert_allclose(abs(largest), abs(expected), atol=1e-11)
    monkeypatch.delattr(lanczos, "whole_spectrum")
    for dim in (3, 20):
        basis = fit(vectors, dim)
        assert np.array_equal(basis.transform(vectors), largest[:, :dim])
        assert basis.most_dims == 250


@pytest.mark.parametrize(
    "singular_values",
    [np.r_[[2.0] * 9, FALLING[:200]], FALLING[:10], FALLING[:50], np.linspace(1, 0.99, 250), []],
    ids=["repeated", "rank below the axes", "rank below the search", "flat", "constant"],
)
def test_hard_spectra_still_give_the_leading_axes(singular_values):
    vectors = vectors_with(singular_values)
    basis, expected = fit(vectors, 20), np.square(singular_values[:20])
    assert basis.most_dims == len(singular_values)
    np.testing.assert_allclose(basis.eigenvalues, expected, rtol=1e-10)
    features = basis.transform(vectors)
    np.testing.assert_allclose(features.T @ features, np.diag(expected), atol=1e-10)


def test_eigenvalues_are_counted_through_two_by_two_pivots():
    matrix = np.random.default_rng(0).normal(size=(40, 40))
    matrix += matrix.T
    assert lanczos._count_above(matrix, 1.0) == (np.linalg.eigvalsh(matrix) > 1).sum()
