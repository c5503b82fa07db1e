"""One logistic regression over many configurations, with its penalty chosen on dev."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from sweep.arrays import Flags, Floats, Indices
from sweep.datasets.order import natural_key
from sweep.evaluation.fusers import Fuser, Vectors, joined
from sweep.metrics.calibration import cllr
from sweep.metrics.logistic import fit_logistic
from sweep.metrics.norms import fit_norm, normalise
from sweep.metrics.trials import Trials
from sweep.storage.configs import Config

FEWEST_MEMBERS = 24
MOST_MEMBERS = 80
MOST_SCORES = 2**26  # of all members in one repeat, which are in memory together
MOST_PER_CLASS = 2000  # of dev's genuine and of its impostor trials, how many are fitted to
FOLDS = 5
TRIALS_AT_ONCE = 1500  # all members' scores of so many stay in the cache
PENALTIES = 1.0, 0.1, 0.01, 0.001


@dataclass(frozen=True)
class Regression:
    """Its members are too many to save, so its own scores are saved as those of `config`."""

    members: tuple[Config, ...]
    config: Config

    def title(self) -> str:
        methods = ", ".join(dict.fromkeys(member.method for member in self.members))
        return f"logistic regression on {len(self.members)} configurations of {methods}"


def regression_members(
    by_method: Sequence[Sequence[Config]], repeats: Sequence[Trials]
) -> list[Config]:
    """All the configurations or an even spread of each method's, or none if too few would do.

    They are picked without looking at any score, so the pick cannot bias the cross-validation.
    """
    room = min(MOST_MEMBERS, MOST_SCORES // max(map(len, repeats)))
    turns = zip_longest(*([method] * len(own) for method, own in enumerate(by_method)))
    places = [method for turn in turns for method in turn if method is not None][:room]
    if len(places) < FEWEST_MEMBERS or not all(by_method):
        return []
    if any(trials.subjects_in(trials.dev) < FOLDS for trials in repeats):
        return []
    members = []
    for method, own in enumerate(by_method):
        ordered = sorted(own, key=lambda c: (str(c.strategy), natural_key(c.config_id)))
        members += [ordered[i] for i in _spread(len(own), places.count(method))]
    return members


def _spread(count: int, wanted: int) -> list[int]:
    """A position drawn from each of `wanted` equal runs. A stride could miss a value of an axis."""
    ends = np.arange(wanted + 1) * count // wanted
    return np.random.default_rng(0).integers(ends[:-1], ends[1:]).tolist()


def fit_regression(
    members: Sequence[Config], vectors: Vectors, trials: Trials
) -> tuple[Fuser, Floats]:
    """The regression on all of dev, and its score vector.

    It has too many weights to be judged by trials that it has seen. So in that vector, each trial
    of dev is scored by the regression that was fitted without the fold of the probe's subject.
    """
    dev, folds = trials.dev, _folds(trials)
    on_dev = [vectors[member][dev.span] for member in members]
    norms = [fit_norm("zscore", scores) for scores in on_dev]
    sample = _sample(dev.n_genuine, dev.n_impostor)
    inputs = np.array([normalise(s[sample], n) for s, n in zip(on_dev, norms, strict=True)])
    fits = np.array(_cross_validate(inputs, sample < dev.n_genuine, folds[sample]))
    whole = Fuser(tuple(members), norms, fits[0, :-1].tolist(), float(fits[0, -1]))
    vector, rest = np.empty(len(trials)), slice(dev.span.stop, None)
    vector[rest] = whole([vectors[member][rest] for member in members])
    shifts, scales = np.array(norms).T
    slopes, intercepts = fits[1:, :-1] / scales, fits[1:, -1:]
    for start in range(0, len(folds), TRIALS_AT_ONCE):
        run = slice(start, min(start + TRIALS_AT_ONCE, len(folds)))
        shifted = np.array([scores[run] for scores in on_dev])
        shifted -= shifts[:, None]
        vector[run] = (slopes @ shifted + intercepts)[folds[run], np.arange(run.stop - start)]
    return whole, vector


def regression_scores(regression: Regression, trials: Trials, scored: Iterable[Vectors]) -> Vectors:
    """A stage that gives the score vector as that of one configuration."""
    return {regression.config: fit_regression(regression.members, joined(scored), trials)[1]}


def _folds(trials: Trials) -> Indices:
    """Each dev trial's fold. People are dealt in turn, first those who have genuine trials."""
    people = trials.people(trials.dev.span)[0]
    mated = np.flatnonzero(np.bincount(people[: trials.dev.n_genuine]))
    order = np.append(mated, np.setdiff1d(np.flatnonzero(np.bincount(people)), mated))
    fold_of = np.zeros(order.max() + 1, np.int64)
    fold_of[order] = np.arange(len(order)) % FOLDS
    return fold_of[people]


def _sample(n_genuine: int, n_impostor: int) -> Indices:
    rng = np.random.default_rng(0)
    genuine, impostor = (
        np.sort(rng.choice(count, min(count, MOST_PER_CLASS), replace=False))
        for count in (n_genuine, n_impostor)
    )
    return np.append(genuine, n_genuine + impostor)


def _cross_validate(inputs: Floats, genuine: Flags, folds: Indices) -> list[Floats]:
    """The slopes and intercept for all trials, then for all but each fold.

    The penalty is lowered for as long as that lowers the cost of the trials that are left out.
    """

    def fit(used: Flags, penalty: float, start: Floats) -> Floats:
        if genuine[used].all() or not genuine[used].any():  # one fold has a whole class
            return np.zeros_like(start)
        return np.append(*fit_logistic(inputs[:, used], int(genuine[used].sum()), penalty, start))

    least, chosen, fits = np.inf, PENALTIES[0], np.zeros((FOLDS, len(inputs) + 1))
    for penalty in PENALTIES:
        tried = np.array([fit(folds != fold, penalty, fits[fold]) for fold in range(FOLDS)])
        left_out = (tried[:, :-1] @ inputs + tried[:, -1:])[folds, np.arange(len(folds))]
        if (cost := cllr(left_out, int(genuine.sum()))) >= least:
            break
        least, chosen, fits = cost, penalty, tried
    return [fit(np.ones_like(genuine), chosen, fits.mean(axis=0)), *fits]
