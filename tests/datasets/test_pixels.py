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


@pytest.mark.parametrize("plain", [True, False])
def test_products_of_bytes_keep_double_precision(plain):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 256, (520, 50, 45), dtype=np.uint8)
    codes[0], codes[1], codes[2] = 0, 255, rng.random((50, 45)) < 0.5  # the largest sums
    offset, divisor = 200 * rng.random(520) * (not plain), 1 + rng.random(520) * (not plain)
    pixels = Pixels(codes, offset, divisor, None if plain else rng.random((50, 45)) < 0.7)
    rows, others = np.arange(520)[::-1], np.array([2, 0, 1, 9])
    images = pixels.take(slice(None)).reshape(520, -1)
    expected = images[rows] @ images[others].T
    np.testing.assert_allclose(pixels.products(rows, others), expected, 0, 0 if plain else 1e-6)
