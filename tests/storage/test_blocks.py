from itertools import product

import numpy as np
import pytest

from sweep.storage.blocks import Block


def cells(*blocks):
    return sorted(cell for block in blocks for cell in product(*block.axes.values()))


@pytest.mark.parametrize("seed", range(30))
def test_stored_and_missing_blocks_make_up_the_whole_exactly_once(seed):
    rng = np.random.default_rng(seed)

    def random_block():
        return Block(
            {a: list(rng.permutation(list("abcdefg"))[: rng.integers(2, 8)]) for a in "xyz"}
        )

    earlier, wanted = random_block(), random_block()
    tiles = list(earlier.tiles({"x": 2, "z": int(rng.integers(1, 5))}))
    assert cells(*tiles) == cells(earlier)
    kept = [part for tile in tiles if rng.random() < 0.7 and (part := tile.within(wanted))]
    missing, repeated = wanted.minus(kept)
    assert not repeated
    assert cells(*kept, *missing) == cells(wanted)
