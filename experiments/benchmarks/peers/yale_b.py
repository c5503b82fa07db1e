"""The single rows of the grid that `sweep init` writes for Yale B, as a careful one-off script.

Each image is read once and goes through every chain while it is in the cache. Chains share their
steps, LBP's grids share their codes, and only the products with the gallery are kept, which are the
SVMs' Gram matrices. Gabor wavelets come from SciPy's FFT, as scikit-image's take seconds an image.
"""

import argparse
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed, parallel_config
from PIL import Image

from . import sorted_loop
from .workload import write_rows

PCA_DIMS = (10, 20, 40, 60)
COLUMNS = (2, 4, 8, 16, 32)
SUBSET_ANGLES = (12.5, 25.5, 51, 77.5)
IMAGES_AT_ONCE = 32
KEY = ("probe_set", "part", "method", "features", "grid", "dim")

Key = tuple[str, str, int, int]  # method, chain, LBP's grid and dimension; 0 where there is none


def chains(files: list[Path]) -> dict[Key, np.ndarray]:
    """Each chain's output, under the method that takes it besides PCA."""
    from tests.plain_features import cell_histograms, lbp_bins, tan_triggs

    from .fft_gabor import gabor

    plain = np.array([np.asarray(Image.open(file)) for file in files]) / 255
    light = np.array([tan_triggs(image) for image in plain])
    wavelets = gabor(plain)
    found = {
        ("2dpca", "plain", 0, 0): plain,
        ("2dpca", "light", 0, 0): light,
        ("gabor", "wavelets", 0, 0): wavelets / np.linalg.norm(wavelets, axis=1, keepdims=True),
        ("gabor", "light_wavelets", 0, 0): gabor(light),
    }
    for chain, images, grids in (("texture", plain, (4, 8)), ("light_texture", light, (8, 16))):
        bins = [lbp_bins(image) for image in images]
        for grid in grids:
            found["histograms", chain, grid, 0] = np.array([cell_histograms(b, grid) for b in bins])
    return found


def score_matrices(
    gallery: list[Path], labels: np.ndarray, probes: list[Path]
) -> dict[Key, np.ndarray]:
    from . import plain  # only the workers pay for importing scikit-learn

    enrolled, axes, columns = chains(gallery), {}, {}
    for key, items in enrolled.items():
        centred = items - items.mean(axis=0)
        axes[key] = plain.pca(centred, max(PCA_DIMS))
        if key[0] == "2dpca":
            columns[key] = plain.two_d_pca(centred)[1][:, : max(COLUMNS)].T.copy()

    def projected(found: dict[Key, np.ndarray]) -> Iterator[tuple[Key, np.ndarray]]:
        """For 2dpca, only the columns that each dimension adds."""
        for key, items in found.items():
            yield ("pca", *key[1:]), items.reshape(len(items), -1) @ axes[key]
            if key not in columns:
                yield key, items
                continue
            every = columns[key] @ items.transpose(0, 2, 1)
            for start, dim in pairwise((0, *COLUMNS)):
                yield (*key[:3], dim), every[:, start:dim].reshape(len(items), -1)

    templates = {key: own - own.mean(axis=0) for key, own in projected(enrolled)}
    pieces = defaultdict(list)

    def keep(found: dict[Key, np.ndarray]) -> None:
        for key, own in projected(found):
            pieces[key].append(own if key[0] == "pca" else own @ templates[key].T)

    keep(enrolled)
    for start in range(0, len(probes), IMAGES_AT_ONCE):
        keep(chains(probes[start : start + IMAGES_AT_ONCE]))

    scores, kernels, size = {}, defaultdict(float), len(gallery)
    for key, some in pieces.items():
        centred = np.concatenate(some) - some[0].mean(axis=0)
        if key[0] == "pca":
            for dim in PCA_DIMS:
                unit = centred[:, :dim] / centred[:size, :dim].std(axis=0)
                unit /= np.linalg.norm(unit, axis=1, keepdims=True)
                cosines = unit[size:] @ unit[:size].T
                scores[*key[:3], dim] = np.maximum(cosines[:, ::2], cosines[:, 1::2])
        else:
            kernels[key[:3]] += centred
            scores[key] = plain.svm_scores(kernels[key[:3]], np.arange(size), labels)[size:]
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the cropped Extended Yale B")
    parser.add_argument("out", type=Path, help="the CSV file to write")
    parser.add_argument("held_out", nargs="+", help="the subjects whose probes are eval")
    parser.add_argument("--cpus", type=int, default=2)
    arguments = parser.parse_args()

    files = np.array(sorted(arguments.folder.glob("*/*_P00A[+-]*.pgm")))
    subjects, labels = np.unique([file.parent.name for file in files], return_inverse=True)
    lights = np.radians([list(map(int, re.findall(r"[+-]\d+", file.name))) for file in files])
    subsets = 1 + np.digitize(np.degrees(np.arccos(np.cos(lights).prod(axis=1))), SUBSET_ANGLES)
    gallery = np.ravel(
        [np.flatnonzero((labels == s) & (subsets == 1))[:2] for s in np.unique(labels)]
    )
    probes = np.setdiff1d(np.arange(len(files)), gallery)
    with parallel_config("loky", n_jobs=arguments.cpus, inner_max_num_threads=1):
        shares = Parallel()(
            delayed(score_matrices)(list(files[gallery]), labels[gallery], list(files[share]))
            for share in np.array_split(probes, arguments.cpus)
        )
    labels, subsets = labels[probes], subsets[probes]
    parts = np.where(np.isin(subjects[labels], arguments.held_out), "eval", "dev")
    rows = []
    for key in shares[0]:
        scores = np.concatenate([share[key] for share in shares])
        for subset in range(1, 6):
            for part in ("dev", "eval"):
                own = (subsets == subset) & (parts == part)
                trials = sorted_loop.genuine_and_impostor(scores[own], labels[own])
                eer, rank1, _ = sorted_loop.measure(*trials)
                where = dict(zip(KEY, (f"subset{subset}", part, *key), strict=True))
                rows.append(where | {"eer": eer, "rank1": rank1})
    write_rows(rows, arguments.out, list(rows[0]))


if __name__ == "__main__":
    main()
