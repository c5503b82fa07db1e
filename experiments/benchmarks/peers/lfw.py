"""LFW's ten folds with LBP and whitened PCA, as a careful scikit-learn script.

The histograms are computed once, each fold fits one PCA for all dimensions, and joblib spreads the
folds over the cores. `covariance_eigh` is the fastest of the solvers that find the true axes.
"""

import argparse
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed, parallel_config
from PIL import Image

from . import sorted_loop
from .workload import write_rows

DIMS = range(10, 201, 10)
FOLDS = 10


def read_pairs(file: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The images' names, each pair's two positions among them, and whether it is genuine."""
    lines = [line.split() for line in file.read_text().splitlines()[1:]]
    sides = [(x[:2], x[2:] if len(x) == 4 else x[::2]) for x in lines]
    named = [[f"{person}_{int(shot):04}.pgm" for person, shot in pair] for pair in sides]
    return *np.unique(named, return_inverse=True), np.array([len(x) == 3 for x in lines])


def histograms(files: list[Path]) -> np.ndarray:
    from tests.plain_features import lbp

    return np.array([lbp(np.asarray(Image.open(file)) / 255) for file in files])


def run_fold(features: np.ndarray, pairs: np.ndarray, genuine: np.ndarray, fold: int) -> list[dict]:
    from sklearn import config_context  # only the workers pay for importing scikit-learn
    from sklearn.decomposition import PCA

    in_eval = np.arange(len(pairs)) * FOLDS // len(pairs) == fold
    with config_context(assume_finite=True):
        pca = PCA(max(DIMS), whiten=True, svd_solver="covariance_eigh", copy=False)
        whitened = pca.fit(features[np.unique(pairs[~in_eval])]).transform(features)
    products = np.cumsum(whitened[pairs[:, 0]] * whitened[pairs[:, 1]], axis=1)
    lengths = np.sqrt(np.cumsum(whitened**2, axis=1))
    cosines = products / (lengths[pairs[:, 0]] * lengths[pairs[:, 1]])
    rows = []
    for dim in DIMS:
        scores = cosines[:, dim - 1]
        for part, own in (("dev", ~in_eval), ("eval", in_eval)):
            eer = sorted_loop.eer_by_sort(scores[own & genuine], scores[own & ~genuine])
            rows.append({"repeat": fold, "part": part, "dim": dim, "eer": eer})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="LFWcrop: pairs.txt, and the images in faces/")
    parser.add_argument("out", type=Path, help="the CSV file to write")
    parser.add_argument("--cpus", type=int, default=2)
    arguments = parser.parse_args()

    names, pairs, genuine = read_pairs(arguments.folder / "pairs.txt")
    with (
        parallel_config("loky", n_jobs=arguments.cpus, inner_max_num_threads=1),
        Parallel() as parallel,
    ):
        features = np.concatenate(
            parallel(
                delayed(histograms)([arguments.folder / "faces" / name for name in share])
                for share in np.array_split(names, 8 * arguments.cpus)
            )
        )
        folds = parallel(delayed(run_fold)(features, pairs, genuine, n) for n in range(FOLDS))
    write_rows((row for rows in folds for row in rows), arguments.out, list(folds[0][0]))


if __name__ == "__main__":
    main()
