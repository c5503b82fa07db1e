"""The verification paper's methods and SVMs in NumPy, SciPy and scikit-learn."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.linalg import eigh
from sklearn import config_context
from sklearn.svm import SVC

DIMS = {
    "pca": range(30, 211, 30),
    "2dpca": range(1, 11),
    "2dlda": range(1, 11),
    "csa": range(3, 25, 3),
}
COLUMN_STRATEGIES = ("concat", "mean", "weighted")
STRATEGIES = {
    "pca": ("concat",),
    "2dpca": COLUMN_STRATEGIES,
    "2dlda": COLUMN_STRATEGIES,
    "csa": ("concat",),
}
IMAGES_AT_ONCE = 64
TOLERANCE = 1e-3


def possible_dims(method: str, images: np.ndarray, gallery: np.ndarray) -> list[int]:
    most = len(gallery) - 1 if method == "pca" else min(images.shape[1:])
    return [dim for dim in DIMS[method] if dim <= most]


def score_matrices(
    images: np.ndarray,
    labels: np.ndarray,
    gallery: np.ndarray,
    method: str,
    dims: Sequence[int],
    strategies: Sequence[str],
    tolerance: float = TOLERANCE,
) -> Iterator[tuple[int, str, np.ndarray]]:
    """Yield dim, strategy and the images x subjects scores, sharing all that the dims allow."""
    training = images[gallery].astype(float)
    training -= training.mean(axis=0)

    def match(kernel: np.ndarray) -> np.ndarray:
        return svm_scores(kernel, gallery, labels[gallery], tolerance)

    def gram(features: np.ndarray) -> np.ndarray:
        centred = features - features[gallery].mean(axis=0)
        return centred @ centred[gallery].T

    if method == "pca":
        axes = pca(training, max(dims))
        features = _project(images, lambda some: some.reshape(len(some), -1) @ axes)
        for dim in dims:
            yield dim, "concat", match(gram(features[:, :dim]))
    elif method == "csa":
        for dim in dims:
            left, right = csa(training, dim)
            features = _project(images, lambda some, b=left, c=right: b.T @ _times(some, c))
            yield dim, "concat", match(gram(features.reshape(len(images), -1)))
    else:
        fit = two_d_lda(training, labels[gallery]) if method == "2dlda" else two_d_pca(training)
        values, axes = fit[0], fit[1][:, : max(dims)].copy()
        columns = _project(images, lambda some: _times(some, axes))
        joined = total = weighted = 0
        for dim in range(1, max(dims) + 1):
            kernel = gram(columns[:, :, dim - 1])
            joined = joined + kernel
            if set(strategies) != {"concat"}:
                scores = match(kernel)
                total, weighted = total + scores, weighted + values[dim - 1] * scores
            for strategy in strategies if dim in dims else ():
                if strategy == "concat":
                    yield dim, strategy, match(joined)
                elif strategy == "mean":
                    yield dim, strategy, total / dim
                else:
                    yield dim, strategy, weighted / values[:dim].sum()


def svm_scores(
    kernel: np.ndarray, gallery: np.ndarray, labels: np.ndarray, tolerance: float = TOLERANCE
) -> np.ndarray:
    """One SVM per subject, from the images x gallery products of centred features."""
    square = kernel[gallery]
    scale = square.trace() / len(gallery)
    square /= scale
    weights = np.zeros((len(gallery), labels.max() + 1))
    biases = np.zeros(labels.max() + 1)
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for subject in range(len(biases)):
            svm = SVC(C=10, kernel="precomputed", tol=tolerance).fit(square, labels == subject)
            weights[svm.support_, subject], biases[subject] = svm.dual_coef_[0], svm.intercept_[0]
    return kernel @ (weights / scale) + biases


def pca(centred: np.ndarray, dim: int) -> np.ndarray:
    flat = centred.reshape(len(centred), -1)
    values, vectors = _falling(flat @ flat.T)
    return flat.T @ (vectors[:, :dim] / np.sqrt(values[:dim]))


def two_d_pca(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return _falling(_scatter(centred))


def two_d_lda(centred: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means = np.array([centred[labels == one].mean(axis=0) for one in range(labels.max() + 1)])
    between, within = _scatter(means[labels]), _scatter(centred - means[labels])
    within += 1e-6 * within.trace() / len(within) * np.eye(len(within))
    values, vectors = _falling(between, within)
    return values, vectors / np.linalg.norm(vectors, axis=0)


def csa(centred: np.ndarray, dim: int) -> tuple[np.ndarray, np.ndarray]:
    reduced, kept = centred, 0.0
    while True:
        right = _falling(_scatter(reduced))[1][:, :dim].copy()
        values, vectors = _falling(_scatter(_times(centred, right).transpose(0, 2, 1)))
        left, before, kept = vectors[:, :dim].copy(), kept, values[:dim].sum()
        if kept - before < 1e-8 * kept:
            return left, right
        reduced = left.T @ centred


def _project(images: np.ndarray, transform: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Features of all images, a cache-sized batch at a time. The SVM centres and scales them."""
    starts = range(0, len(images), IMAGES_AT_ONCE)
    return np.concatenate([transform(images[i : i + IMAGES_AT_ONCE].astype(float)) for i in starts])


def _times(images: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return (images.reshape(-1, len(axes)) @ axes).reshape(*images.shape[:2], -1)


def _scatter(images: np.ndarray) -> np.ndarray:
    rows = images.reshape(-1, images.shape[2])
    return rows.T @ rows


def _falling(a: np.ndarray, b: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = eigh(a, b, check_finite=False)
    return values[::-1], vectors[:, ::-1]
