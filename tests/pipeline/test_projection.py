import numpy as np
import pytest

from sweep.datasets.pixels import Pixels
from sweep.methods import METHODS
from sweep.pipeline.projection import project
from sweep.pipeline.selection import Selection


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
