"""PCA from each fold's moments, with its limits scaled down."""

import numpy as np
import pandas as pd
import pytest

from sweep.methods import METHODS, lanczos, moments
from sweep.pipeline import fold_moments
from tests.pipeline.in_process import run_in_process

IMAGES = np.random.default_rng(0).integers(256, size=(200, 8, 7), dtype=np.uint8)
PAIRS = pd.DataFrame(
    {"first": f"row{n + 1}", "second": f"row{n + 2}", "same": n // 2 % 2, "fold": n // 40}
    for n in range(0, 200, 2)
)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(fold_moments, "LARGE", 50)
    monkeypatch.setattr(moments, "STRIP", 16)
    for name, value in {"LEADING": 8, "BLOCK": 4, "SIZES": [48]}.items():
        monkeypatch.setattr(lanczos, name, value)


def run(folder, images=IMAGES, pairs=PAIRS):
    folder.mkdir()
    pairs.to_csv(folder / "pairs.csv", index=False)
    subjects = [n - (n % 4 == 3) for n in range(200)]
    experiment = {
        "name": "folds",
        "data": {"arrays": {"images": images, "subjects": subjects}},
        "protocol": {"pairs": str(folder / "pairs.csv")},
        "methods": {"pca": {"dims": [3, 12], "matchers": ["whitened_cosine"]}},
    }
    results = run_in_process(experiment, folder / "results")
    return results.query("SELECT repeat, part, dim, eer, eer_threshold FROM single ORDER BY ALL")


def test_uneven_subsets_far_from_zero_give_the_basis_of_their_union():
    items, pca = IMAGES / np.arange(1, 8) + np.arange(200)[:, None, None] + 1e4, METHODS["pca"]
    subsets = [moments.Moments.of(some) for some in np.split(items, [1, 70])]
    pooled, whole = pca.fit_moments(subsets, 12), pca.fit(items.copy(), None, 12, {})
    np.testing.assert_allclose(pooled.transform(items), whole.transform(items), atol=1e-7)
    np.testing.assert_allclose(pooled.eigenvalues, whole.eigenvalues, rtol=1e-10)
    assert pooled.most_dims == whole.most_dims == 56


def test_each_fold_is_summed_once_and_the_rows_stay(tmp_path, stages_run, monkeypatch):
    shared = run(tmp_path / "shared")
    assert [stages_run[name] for name in ("moments_of", "fit_folds", "fit")] == [5, 5, 0]
    monkeypatch.setattr(fold_moments, "LARGE", 100)
    pd.testing.assert_frame_equal(shared, run(tmp_path / "apart"), rtol=1e-9)


def test_nothing_of_eval_reaches_the_fit(tmp_path, stages_run):
    """The first fold gets other pixels, and an image of the second."""
    images, pairs = IMAGES.copy(), PAIRS.copy()
    images[:40], pairs.loc[0, "second"] = 255 - images[:40], "row41"
    changed = run(tmp_path / "changed", images, pairs)
    assert stages_run["fit"] == 3  # the repeats that train on both of those folds
    dev = "repeat == 0 and part == 'dev'"
    first = run(tmp_path / "first")
    pd.testing.assert_frame_equal(first.query(dev), changed.query(dev), check_exact=True)
