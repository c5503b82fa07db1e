"""Slow, literal implementations of the manual's definitions. They use none of the package."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logit
from scipy.stats import rankdata
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC


def operating_points(genuine, impostor):
    thresholds = [np.inf, *np.unique(np.concatenate([genuine, impostor]))[::-1]]
    matched = len(impostor) - np.searchsorted(np.sort(impostor), thresholds)
    missed = np.searchsorted(np.sort(genuine), thresholds)
    return thresholds, matched / len(impostor), missed / len(genuine)


def eer(genuine, impostor):
    thresholds, fmr, fnmr = operating_points(genuine, impostor)
    i = np.argmax(fmr >= fnmr)
    before, after = fnmr[i - 1] - fmr[i - 1], fmr[i] - fnmr[i]
    return fmr[i - 1] + (fmr[i] - fmr[i - 1]) * before / (before + after), thresholds[i]


def metrics(matrix, owners, ranks=(1, 5), fmr=()):
    """Of a probes x subjects matrix; an owner past the last column is not enrolled."""
    own = np.arange(matrix.shape[1]) == np.asarray(owners)[:, None]
    genuine, impostor = matrix[own], matrix[~own]
    found = dict(zip(["eer", "eer_threshold"], eer(genuine, impostor), strict=True))
    place = (matrix[own.any(axis=1)] >= genuine[:, None]).sum(axis=1)
    found |= {f"rank{rank}": np.mean(place <= rank) for rank in ranks}
    _, fmrs, fnmrs = operating_points(genuine, impostor)
    for target in fmr:
        value = fnmrs[fmrs <= target].min() if len(impostor) * target >= 1 else np.nan
        found[f"fnmr_at_{target}".replace(".", "_")] = value
    return found


def normalise(matrix, norm, reference):
    if norm == "zscore":
        return (matrix - reference.mean()) / reference.std()
    if norm == "minmax":
        return (matrix - reference.min()) / (reference.max() - reference.min())
    return matrix


def fuse(matrices, weights):
    total = weights[0] * matrices[0]
    for weight, matrix in zip(weights[1:], matrices[1:], strict=True):
        total = total + weight * matrix
    return total


def leading(matrix):
    values, vectors = np.linalg.eig(matrix)
    order = np.argsort(-values.real)
    vectors = vectors.real[:, order]
    return values.real[order], vectors / np.linalg.norm(vectors, axis=0)


def scatters(items, labels):
    """Between- and within-class scatter of matrices, summed as `X' X`."""
    between = within = 0
    for label in np.unique(labels):
        group = items[labels == label]
        offset = group.mean(axis=0) - items.mean(axis=0)
        between = between + len(group) * offset.T @ offset
        within = within + sum(item.T @ item for item in group - group.mean(axis=0))
    return between, within


def select_forward(training, labels, gallery, gallery_labels, count):
    """Equations 1 to 3 of the identification paper, on principal components."""
    people = np.array(
        [gallery[gallery_labels == s].mean(axis=0) for s in np.unique(gallery_labels)]
    )
    centres = np.array([training[labels == label].mean(axis=0) for label in labels])

    def criterion(picks):
        between = cdist(people[:, picks], people[:, picks]).sum(axis=1) / (len(people) - 1)
        within = np.linalg.norm(training[:, picks] - centres[:, picks], axis=1).mean()
        return between.min() / within

    picks, values = [0], [criterion([0])]
    while len(picks) < count:
        rest = [c for c in range(training.shape[1]) if c not in picks]
        tried = [criterion([*picks, c]) for c in rest]
        picks.append(rest[int(np.argmax(tried))])
        values.append(max(tried))
    return picks, values


def features(method, dim, training, labels, images, gallery=None, gallery_labels=None, energy=0.95):
    """Features (images, columns, length), and the columns' eigenvalues."""
    if method == "raw":
        return images.reshape(len(images), 1, -1), np.ones(1)
    mean = training.mean(axis=0)
    training, images = training - mean, images - mean
    if method in ("2dpca", "2dlda"):
        if method == "2dpca":
            values, axes = leading(sum(image.T @ image for image in training))
        else:
            between, within = scatters(training, labels)
            within = within + 1e-6 * np.trace(within) / len(within) * np.eye(len(within))
            values, axes = leading(np.linalg.solve(within, between))
        return (images @ axes[:, :dim]).transpose(0, 2, 1), values[:dim]
    if method == "csa":
        rows, kept = np.eye(training.shape[1]), 0
        while True:
            columns = leading(sum(i.T @ rows @ rows.T @ i for i in training))[1][:, :dim]
            rows = leading(sum(i @ columns @ columns.T @ i.T for i in training))[1][:, :dim]
            previous, kept = kept, ((rows.T @ training @ columns) ** 2).sum()
            if kept - previous < 1e-8 * previous:
                return (rows.T @ images @ columns).reshape(len(images), 1, -1), np.ones(1)
    flat = training.reshape(len(training), -1)
    _, singular, axes = np.linalg.svd(flat, full_matrices=False)
    axes = axes.T
    if method == "lda":
        axes = axes[:, : len(flat) - len(np.unique(labels))]
        between, within = scatters((flat @ axes)[:, None], labels)
        axes = axes @ leading(np.linalg.solve(within, between))[1]
    if method == "pca_fs":
        pool = axes[:, : np.argmax(np.cumsum(singular**2) >= energy * np.sum(singular**2)) + 1]
        enrolled = (gallery - mean).reshape(len(gallery), -1) @ pool
        axes = pool[:, select_forward(flat @ pool, labels, enrolled, gallery_labels, dim)[0]]
    return (images.reshape(len(images), -1) @ axes[:, :dim])[:, None], np.ones(1)


def svm_scores(gallery, labels, probes, kernel="linear", c=10.0, tol=1e-3):
    centre = gallery.mean(axis=0)
    scale = np.sqrt(((gallery - centre) ** 2).sum(axis=1).mean())
    gallery, probes = (gallery - centre) / scale, (probes - centre) / scale
    machine = SVC(kernel=kernel, C=c, gamma=1.0, tol=tol, shrinking=False)
    subjects = np.unique(labels)
    return np.array(
        [machine.fit(gallery, labels == s).decision_function(probes) for s in subjects]
    ).T


def chi_square(a, b):
    return np.sum((a - b)[a + b > 0] ** 2 / (a + b)[a + b > 0])


def scores(
    matcher, strategy, training, gallery, labels, probes, eigenvalues, pooling="nearest", **svm
):
    """Probes x subjects, from features (images, columns, length)."""
    if strategy == "concat":
        training, gallery, probes = (x.reshape(len(x), 1, -1) for x in (training, gallery, probes))
    if pooling == "centroid":
        gallery = np.array([gallery[labels == s].mean(axis=0) for s in np.unique(labels)])
        labels = np.unique(labels)
    shares = eigenvalues if strategy == "weighted" else np.ones(gallery.shape[1])
    total = 0
    for column, share in enumerate(shares / shares.sum()):
        enrolled, probing = gallery[:, column], probes[:, column]
        if matcher == "svm":
            total = total + share * svm_scores(enrolled, labels, probing, **svm)
        else:
            spread = training[:, column].std(axis=0) if matcher == "whitened_cosine" else 1
            distance = chi_square if matcher == "chi_square" else matcher.removeprefix("whitened_")
            total = total - share * cdist(probing / spread, enrolled / spread, distance)
    if matcher == "svm":
        return total
    pool = np.mean if pooling == "average" else np.max
    return np.array([pool(total[:, labels == s], axis=1) for s in np.unique(labels)]).T


def cohort_normalise(matrix, norm, probes_by_cohort, cohort_by_subjects, top=None):
    """Of a probes x subjects matrix, given the scores that the norm needs."""
    if norm == "s":
        inputs = probes_by_cohort, cohort_by_subjects, top
        return (cohort_normalise(matrix, "t", *inputs) + cohort_normalise(matrix, "z", *inputs)) / 2
    if norm == "z":
        return cohort_normalise(matrix.T, "t", cohort_by_subjects.T, None, top).T
    if norm == "t":
        highest = [sorted(row, reverse=True)[:top] for row in probes_by_cohort]
        return (matrix - np.mean(highest, axis=1)[:, None]) / np.std(highest, axis=1)[:, None]
    return matrix


def log_likelihood_ratios(dev, genuine, scores):
    dev, scores = (normalise(x, "zscore", dev)[:, None] for x in (dev, scores))
    model = LogisticRegression(C=1e15, class_weight="balanced", solver="newton-cg", tol=1e-12)
    return model.fit(dev, genuine).decision_function(scores)


def cllr(ratios, genuine):
    costs = np.log2(1 + np.exp(np.where(genuine, -ratios, ratios)))
    return (costs[genuine].mean() + costs[~genuine].mean()) / 2


def min_cllr(scores, genuine):
    posterior = IsotonicRegression().fit_transform(rankdata(scores), genuine)
    with np.errstate(divide="ignore"):
        return cllr(logit(posterior) - logit(genuine.mean()), genuine)
