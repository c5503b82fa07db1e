from collections import Counter

import numpy as np
import pytest
from pydantic import ValidationError

from sweep.datasets.order import natural_key
from sweep.datasets.readers.synthetic import Synthetic, generate


def test_the_table_describes_the_images_in_natural_order():
    table, images = generate(Synthetic(subjects=11, size=(20, 18), rotation=0, occlusion=2))
    paths = table["path"].to_pylist()
    assert (images.shape, images.dtype) == ((11 * 22, 20, 18), np.uint8)
    assert paths == sorted(set(paths), key=natural_key)
    counts = {"frontal": 12, "illumination": 4, "expression": 4, "occlusion": 2}
    assert Counter(table["condition"].to_pylist()) == {k: 11 * n for k, n in counts.items()}
    assert paths == ["{subject}/{condition}_{shot}.pgm".format(**row) for row in table.to_pylist()]
    assert len({image.tobytes() for image in images}) == len(images)


def test_the_seed_decides_and_a_larger_set_contains_a_smaller_one():
    small_table, small = generate(Synthetic(subjects=2, frontal=3))
    large_table, large = generate(Synthetic(subjects=3))
    rows = [large_table["path"].to_pylist().index(p) for p in small_table["path"].to_pylist()]
    np.testing.assert_array_equal(large[rows], small)
    assert (generate(Synthetic(subjects=2, frontal=3, seed=1))[1] != small).mean() > 0.5


def test_frontal_faces_are_easy_to_recognise_and_occluded_ones_hard():
    table, images = generate(Synthetic())
    faces = images.reshape(40, 28, -1).astype(float)
    conditions = np.array(table["condition"].to_pylist()[:28])
    first, *others = np.flatnonzero(conditions == "frontal")

    def rank1(shots):
        likeness = faces[:, shots] @ faces[:, first].T - (faces[:, first] ** 2).sum(axis=1) / 2
        return np.mean(likeness.argmax(axis=2) == np.arange(40)[:, None])

    assert 1 > rank1(others) > 0.6 > rank1(conditions == "occlusion") > 0.1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"subjects": 10**9}, "less than or equal"),
        ({"subjects": 30_000, "size": (1000, 1000)}, "past the limit"),
        (
            dict.fromkeys(["frontal", "illumination", "rotation", "expression", "occlusion"], 0),
            "every condition has 0 images",
        ),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        Synthetic(**settings)
