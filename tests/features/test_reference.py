"""Figures that independent implementations of the steps reach on real faces."""

import numpy as np
import pytest
from PIL import Image

from sweep.features import STEPS
from tests import plain
from tests.real_data import real_data


def read(files):
    return np.array([np.asarray(Image.open(file)) for file in files]) / 255


@pytest.fixture(scope="module")
def orl():
    folder = real_data("orl")
    return read(folder / f"s{s}/{n}.pgm" for s in range(1, 41) for n in range(1, 11))


def euclidean(probes, face):
    return np.linalg.norm(probes - face, axis=1)


def cosine(probes, face):
    return 1 - probes @ face / np.sqrt(np.einsum("ij,ij->i", probes, probes) * (face @ face))


def chi_square(probes, face):
    return ((probes - face) ** 2 / np.maximum(probes + face, 1e-300)).sum(axis=1)


@pytest.mark.parametrize(
    ("name", "params", "distance", "eer", "rank1"),
    [
        ("tan_triggs", {}, cosine, 0.2469, 0.5281),
        ("lbp", {"grid": 4}, euclidean, 0.1125, 0.8781),
        ("lbp", {"grid": 4, "root": False}, chi_square, 0.1168, 0.8812),
    ],
)
def test_nearest_neighbours_on_orl(orl, name, params, distance, eer, rank1):
    features = STEPS[name].apply(orl, **params).reshape(40, 10, -1)
    probes = features[:, 2:].reshape(320, -1)
    nearest = [np.minimum(distance(probes, a), distance(probes, b)) for a, b in features[:, :2]]
    found = plain.metrics(-np.transpose(nearest), np.repeat(np.arange(40), 8))
    assert (found["eer"], found["rank1"]) == pytest.approx((eer, rank1), abs=6e-5)
