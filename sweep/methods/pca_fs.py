"""PCA with forward selection."""

from typing import Any, Self

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from sweep.arrays import Floats
from sweep.methods.base import VectorSubspace
from sweep.methods.linalg import PrincipalAxes, class_means


class SelectedPCA(VectorSubspace):
    """Principal components picked one by one to maximise `D_G / D_T`.

    D_G is the smallest mean distance from a gallery subject to the others. D_T is the mean
    distance from a training image to its subject's mean.

    Args:
        n_components: how many to pick.
        energy: they come from the fewest leading components that hold this share of the variance.

    Attributes:
        picks_: the components in the order of picking, counted from 0.
        criterion_: `D_G / D_T` after each pick.
    """

    def __init__(self, n_components: int = 10, energy: float = 0.95) -> None:
        super().__init__(n_components)
        self.energy = energy

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        gallery: ArrayLike | None = None,
        gallery_labels: ArrayLike | None = None,
    ) -> Self:
        """Learn from training images and their subjects. The gallery defaults to the same."""
        self._fit(self._centre(X), y, gallery, gallery_labels)
        return self

    def _fit(
        self, centred: Floats, y: ArrayLike | None, gallery: Any = None, gallery_labels: Any = None
    ) -> None:
        if not 0 < self.energy <= 1:
            raise ValueError(f"energy must be above 0 and at most 1, got {self.energy!r}")
        labels, rows = self._subjects(y), centred.reshape(len(centred), -1)
        principal = PrincipalAxes(rows)
        held = np.cumsum(np.append(0, principal.eigenvalues))
        pool = int(np.searchsorted(held, self.energy * held[-1]))
        training = enrolled = principal.coordinates(rows, pool)
        if gallery is not None:
            enrolled = principal.coordinates((gallery - self.mean_).reshape(len(gallery), -1), pool)
        self.picks_, self.criterion_ = select_forward(
            training,
            labels,
            enrolled,
            labels if gallery is None else gallery_labels,
            self._limit(pool),
        )
        self._use(principal.axes(np.eye(pool)[self.picks_]))


def select_forward(
    training: Floats, labels: ArrayLike, gallery: Floats, gallery_labels: ArrayLike, count: int
) -> tuple[NDArray[np.int64], Floats]:
    """Pick `count` columns, starting with the first. Returns them with the criterion's values."""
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
    candidates: NDArray[np.int64],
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
