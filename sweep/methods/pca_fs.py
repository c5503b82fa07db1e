"""PCA with forward selection: principal components picked one by one to maximise `D_G / D_T`.

D_G is the smallest mean distance from a gallery subject to the others. D_T is the mean distance
from a training image to its subject's mean.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from sweep.arrays import Floats, Indices
from sweep.methods.basis import Basis, VectorBasis
from sweep.methods.linalg import PrincipalAxes, class_means


def fit(
    centred: Floats,
    mean: Floats,
    labels: Indices,
    dim: int,
    energy: float,
    gallery: tuple[Floats, Indices] | None,
) -> Basis:
    """The pool is the fewest leading components that hold the share `energy` of the variance."""
    if not 0 < energy <= 1:
        raise ValueError(f"energy must be above 0 and at most 1, got {energy!r}")
    rows = centred.reshape(len(centred), -1)
    principal = PrincipalAxes(rows)
    held = np.cumsum(np.append(0, principal.eigenvalues))
    pool = int(np.searchsorted(held, energy * held[-1]))
    training = enrolled = principal.coordinates(rows, pool), labels
    if gallery is not None:
        items, subjects = gallery
        enrolled = principal.coordinates((items - mean).reshape(len(items), -1), pool), subjects
    picks, criterion = select_forward(*training, *enrolled, min(dim, pool))
    basis = VectorBasis(mean, principal.chosen(picks), pool)
    basis.picks, basis.criterion = picks, criterion
    return basis


def select_forward(
    training: Floats, labels: Indices, gallery: Floats, gallery_labels: Indices, count: int
) -> tuple[Indices, Floats]:
    """Pick `count` columns, starting with the first. Returns them with `D_G / D_T` after each."""
    means, classes = class_means(training, labels)
    residuals = np.ascontiguousarray((training - means[classes]).T)
    subjects = np.ascontiguousarray(class_means(gallery, gallery_labels)[0].T)
    squares = np.zeros((subjects.shape[1],) * 2)
    spread = np.zeros(len(training))
    picks, values = np.zeros(count, np.int64), np.zeros(count)
    candidates = np.zeros(1, np.int64)
    for step in range(count):
        sums = np.sqrt(squares).sum(axis=1)
        pick, values[step] = _best_candidate(
            candidates, subjects, squares, sums, np.argsort(sums), residuals, spread
        )
        picks[step] = pick
        squares += np.subtract.outer(subjects[pick], subjects[pick]) ** 2
        spread += residuals[pick] ** 2
        candidates = np.delete(np.arange(len(subjects)), picks[: step + 1])
    return picks, values


@njit(cache=True, fastmath={"reassoc"})
def _distance_sum(squares: Floats, added: Floats, origin: float) -> float:
    total = 0.0
    for i in range(len(squares)):
        total += np.sqrt(squares[i] + (added[i] - origin) ** 2)
    return total


@njit(cache=True, error_model="numpy")
def _best_candidate(
    candidates: Indices,
    subjects: Floats,
    squares: Floats,
    sums: Floats,
    closest_first: NDArray[np.intp],
    residuals: Floats,
    spread: Floats,
) -> tuple[int, float]:
    """A new component only lengthens distances, so few subjects need to be looked at."""
    best, best_value = candidates[0], 0.0
    for candidate in candidates:
        within = _distance_sum(spread, residuals[candidate], 0.0) / len(spread)
        added, least, value = subjects[candidate], np.inf, 0.0
        for subject in closest_first:
            if sums[subject] >= least:
                break
            least = min(least, _distance_sum(squares[subject], added, added[subject]))
            value = least / (len(sums) - 1) / within
            if value <= best_value:
                break
        if value > best_value:
            best, best_value = candidate, value
    return best, best_value
