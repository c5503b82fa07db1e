"""From the members' scores to a system's, by what was fitted on dev."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sweep.arrays import Floats
from sweep.metrics.logistic import fit_logistic
from sweep.metrics.norms import fit_norm, fuse, normalise
from sweep.metrics.trials import Part
from sweep.storage.configs import Config, System

Vectors = Mapping[Config, Floats]


@dataclass(frozen=True)
class LogisticBaseline:
    """The usual alternative to searching for weights: a regression on dev."""

    members: tuple[Config, ...]

    def title(self) -> str:
        return f"logistic regression on the best {', '.join(m.method for m in self.members)}"


@dataclass(frozen=True)
class Fuser:
    """A weighted sum of normalised scores, plus a constant."""

    members: tuple[Config, ...]
    norms: Sequence[tuple[float, float]]  # each member's shift and scale
    weights: Sequence[float]
    intercept: float = 0.0

    def __call__(self, scores: Sequence[Floats]) -> Floats:
        total = fuse(scores, self.norms, self.weights)
        total += self.intercept
        return total

    def of_vectors(self, vectors: Vectors) -> Floats:
        return self([vectors[member] for member in self.members])


def fit_fuser(system: System | LogisticBaseline, vectors: Vectors, dev: Part) -> Fuser:
    """It leaves out members of weight zero."""
    if isinstance(system, System):
        active = system.active()
        norms = [fit_norm(system.norm, vectors[member][dev.span]) for member in active.members]
        return Fuser(active.members, norms, active.weights)
    on_dev = [vectors[member][dev.span] for member in system.members]
    norms = [fit_norm("zscore", scores) for scores in on_dev]
    inputs = np.empty((len(on_dev), len(on_dev[0])))
    for scores, norm, row in zip(on_dev, norms, inputs, strict=True):
        normalise(scores, norm, out=row)
    slopes, intercept = fit_logistic(inputs, dev.n_genuine)
    return Fuser(system.members, norms, slopes.tolist(), intercept)


def system_scores(system: System | LogisticBaseline, vectors: Vectors, dev: Part) -> Floats:
    """A system's score vector, from those of its members."""
    return fit_fuser(system, vectors, dev).of_vectors(vectors)


def joined(scored: Iterable[Vectors]) -> Vectors:
    return {config: vector for vectors in scored for config, vector in vectors.items()}
