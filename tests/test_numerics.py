"""Stored numbers change only together with `NUMERICS`, or old and new rows would be mixed.

After raising it, write the new file with `python -m tests.test_numerics`, and delete the old.
"""

import tempfile
from pathlib import Path

import pandas as pd

import sweep
from sweep.features import STEPS
from sweep.matching import MATCHERS, POOLINGS
from sweep.methods import METHODS
from sweep.metrics.norms import NORMS
from sweep.pipeline import NUMERICS

FILE = Path(__file__).with_name("numerics") / f"{NUMERICS}.csv"
SUBSPACE = {"dims": [4], "features": ["plain"]}
EVERYTHING = {
    "name": "numerics",
    "data": {"source": "synthetic", "synthetic": {"subjects": 16, "size": [20, 18]}},
    "protocol": {"enrol": 3, "unenrolled": "impostors", "gallery": "subject <> 's3'"},
    "cohort": {"images": 0.25, "top": [6]},
    "features": {
        "plain": [],
        "light": ["tan_triggs", "standardize"],
        "texture": [{"step": "lbp", "grid": 2}],
        "wavelets": [{"step": "gabor", "scales": 2}, "unit_length"],
        "small": [{"step": "resize", "height": 9, "width": 8}, "equalize"],
    },
    "methods": {name: SUBSPACE for name in METHODS if name != "raw"}
    | {
        "raw": {},
        "matchers": {
            "method": "raw",
            "features": ["texture"],
            "matchers": list(MATCHERS),
            "pooling": list(POOLINGS),
        },
    },
    "svm": {"kernels": ["linear", "rbf"]},
    "fusion": {"methods": ["pca", "csa"], "step": 0.5, "norms": list(NORMS), "members": "best"},
    "metrics": {"fmr": [0.1], "fpir": [0.2]},
    "mlflow": {"max_runs": 0},
}


def numbers(root):
    results = sweep.run(EVERYTHING, root)
    columns = "config_id, eer, eer_threshold, rank1, rank5, fnmr_at_0_1, fnir_at_0_2"
    rows = (f"SELECT {columns} FROM {name} WHERE part = 'dev'" for name in ("single", "fusion"))
    return results.query(f"{' UNION ALL '.join(rows)} ORDER BY ALL")


def test_stored_numbers_are_those_of_this_numerics_version(ray_session, tmp_path):
    chains = EVERYTHING["features"].values()
    assert {s if isinstance(s, str) else s["step"] for c in chains for s in c} == set(STEPS)
    # Another processor rounds differently, and an SVM may then stop a step sooner or later.
    pd.testing.assert_frame_equal(numbers(tmp_path), pd.read_csv(FILE), rtol=1e-3, atol=1e-5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, FILE.open("x") as file:
        numbers(folder).to_csv(file, index=False, float_format="%.7g")
