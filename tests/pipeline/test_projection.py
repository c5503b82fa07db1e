import numpy as np
import pytest

from sweep.datasets.pixels import Pixels
from sweep.methods import METHODS
from sweep.pipeline.image_products import fit_products
from sweep.pipeline.projection import project
from sweep.pipeline.selection import Selection
from tests.pipeline.in_process import run_in_process
from tests.sweeps import SMALL, assert_same_rows


@pytest.mark.parametrize("name", ["pca", "pca_fs", "lda", "2dpca", "2dlda", "csa"])
@pytest.mark.parametrize("kind", [np.uint8, np.uint16, np.float32])
def test_every_route_gives_the_bases_own_features(name, kind):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 256, (90, 12, 10)).astype(kind)
    pixels = Pixels(codes, 128 * rng.random(90), 50 + rng.random(90), rng.random((12, 10)) < 0.9)
    training, probes, nobody = (
        Selection.of(pixels, np.arange(*span)) for span in ((80,), (70, 90), (0,))
    )

    def features(dim):
        basis = METHODS[name].fit(training.take(), np.arange(80) // 2, dim, {})
        return basis, *(own for [own] in project([basis], [probes, nobody], training))

    basis, found, empty = features(36)
    np.testing.assert_allclose(found, basis.transform(probes.take()), rtol=0, atol=1e-11)
    assert empty.shape == (0, found.shape[1])
    if METHODS[name].nested:
        fewer = features(3)[1]
        np.testing.assert_array_equal(fewer, found[:, : fewer.shape[1]])


@pytest.mark.parametrize("copies", [1, 63, 65, 198])
def test_equal_vectors_get_equal_features_wherever_they_lie(copies):
    vectors = np.random.default_rng(0).random((81, 1000))
    basis = METHODS["pca"].fit(vectors[1:], np.arange(80), 70, {})
    features = basis.transform(np.tile(vectors[0], (copies, 1)))
    assert (features == basis.transform(vectors[:64])[0]).all()


@pytest.mark.parametrize("contrast", [2, 256])
def test_pca_from_products_is_pca_but_for_its_signs(contrast):
    rng = np.random.default_rng(0)
    codes = (255 - rng.integers(0, contrast, (90, 12, 10))).astype(np.uint8)
    codes[1] = codes[0]
    pixels = Pixels(codes, np.zeros(90), np.full(90, 255.0), rng.random((12, 10)) < 0.9)
    training, probes = (Selection.of(pixels, np.arange(*span)) for span in ((80,), (70, 90)))
    [basis] = fit_products(METHODS["pca"], 100, training)
    whole = METHODS["pca"].fit(training.take(), np.arange(80), 100, {})
    assert basis.most_dims == whole.most_dims == 78
    [[found]], expected = project([basis], [probes], training), whole.transform(probes.take())
    np.testing.assert_allclose(found * np.sign(found[0] * expected[0]), expected, atol=1e-9)


def test_repeats_share_a_table_of_products_and_keep_their_bits(tmp_path, monkeypatch):
    experiment = SMALL | {
        "protocol": SMALL["protocol"] | {"order": "random", "repeats": 5},
        "methods": {"pca": {"dims": [5, 10]}, "lda": {"dims": [5]}},
        "fusion": {"methods": []},
    }
    calls, products = [], Pixels.products
    monkeypatch.setattr(Pixels, "products", lambda *own: calls.append(1) or products(*own))
    shared = run_in_process(experiment, tmp_path / "shared")
    assert len(calls) == 6  # each repeat's fit, and the table
    monkeypatch.setattr("sweep.pipeline.image_products.MOST_TABLE_BYTES", 0)
    assert_same_rows(run_in_process(experiment, tmp_path / "apart").folder, shared.folder)
    assert len(calls) > 18
