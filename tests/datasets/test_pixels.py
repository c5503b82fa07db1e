import numpy as np
import pytest

from sweep.datasets.pixels import Pixels


@pytest.mark.parametrize("indices", [[4, 0, 4], [], np.arange(40)[::-1], slice(3, 30)])
@pytest.mark.parametrize("plain", [True, False])
def test_take_follows_the_formula(indices, plain):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 256, (40, 70, 60), dtype=np.uint8)
    offset, divisor = rng.random(40) * (not plain), 1 + rng.random(40)
    mask = None if plain else rng.random((70, 60)) < 0.7
    expected = (codes - offset[:, None, None]) / divisor[:, None, None]
    taken = Pixels(codes, offset, divisor, mask).take(indices)
    assert taken.dtype == np.float64
    np.testing.assert_array_equal(taken, np.where(plain or mask, expected, 0)[indices])
