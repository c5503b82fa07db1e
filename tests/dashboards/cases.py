"""A small sweep for each axis and protocol that the dashboards and `compare` must handle."""

import numpy as np
import pandas as pd

from experiments.benchmarks.harness import write_faces
from tests.sweeps import SMALL

QUIET = {"mlflow": {"max_runs": 0}}


def sizes(_):
    """Two enrolment sizes, repeats, features, and a target FMR that only one probe set reaches."""
    return (SMALL | QUIET) | {
        "name": "sizes",
        "features": {"plain": [], "texture": [{"step": "lbp", "grid": [2, 3]}]},
        "protocol": SMALL["protocol"] | {"enrol": [2, 3], "order": "random", "repeats": 2},
        "methods": {
            "pca": {"dims": [3, 6], "matchers": ["euclidean"], "features": ["plain"]},
            "raw": {"matchers": ["cosine"], "pooling": ["nearest", "centroid"]},
        },
        "fusion": {"methods": ["pca", "raw"], "step": 0.125},
        "metrics": {"fmr": [0.002]},
    }


def folds(folder):
    """A pair list with three folds of five people."""
    faces = write_faces(folder / "faces", subjects=15, size=(20, 18))
    people = [sorted(own.rglob("*.pgm")) for own in sorted(faces.iterdir())]
    random, pairs = np.random.default_rng(0), []
    for person in np.arange(15).repeat(12):
        for other in (person, person // 5 * 5 + (person + random.integers(1, 5)) % 5):
            first, second = random.choice(len(people[0]), 2, replace=False)
            paths = (
                path.relative_to(faces) for path in (people[person][first], people[other][second])
            )
            pairs.append((*paths, int(person == other), person // 5))
    listed = pd.DataFrame(pairs, columns=["path1", "path2", "label", "fold"])
    listed.to_csv(folder / "pairs.csv", index=False)
    return QUIET | {
        "name": "folds",
        "data": {"path": faces},
        "protocol": {"pairs": folder / "pairs.csv"},
        "methods": {
            "pca": {"dims": [4, 8, 12, 16], "matchers": ["cosine", "whitened_cosine"]},
            "2dpca": {"dims": [1, 2, 3], "matchers": ["cosine"], "strategies": ["concat"]},
        },
        "fusion": {"methods": ["pca", "2dpca"], "step": 0.25},
    }


def twelve(folder):
    """Twelve score files, fused."""
    random, methods = np.random.default_rng(0), {}
    probe, claimed = np.arange(60).repeat(12), np.tile(np.arange(12), 60)
    trials = {"probe_key": probe, "probe_subject_id": probe // 5, "bio_ref_subject_id": claimed}
    for name in (f"system_{letter}" for letter in "abcdefghijkl"):
        scores = random.normal(probe // 5 == claimed)
        pd.DataFrame(trials | {"score": scores}).to_csv(folder / f"{name}.csv", index=False)
        methods[name] = {"scores": folder / f"{name}.csv"}
    fusion = {"methods": list(methods), "step": 0.5}
    return QUIET | {"name": "twelve", "methods": methods, "fusion": fusion}


def unfused(_):
    """The small sweep's trials, with other preprocessing and no fusion."""
    return (SMALL | QUIET) | {
        "name": "a'b 50%_",
        "preprocess": {"equalize": True},
        "methods": {"pca": {"dims": [5, 10]}, "lda": {"dims": [4, 8]}},
        "fusion": {"methods": []},
    }
