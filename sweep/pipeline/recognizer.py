"""A row of the results as a model that enrols, scores and verifies new images."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sweep.arrays import Flags, Floats, Indices
from sweep.datasets.dataset import load_faces
from sweep.datasets.scale import Scale
from sweep.datasets.settings import Preprocess
from sweep.errors import SweepError, suggest
from sweep.evaluation.fusers import Fuser
from sweep.matching.base import Enrolment
from sweep.methods import Method
from sweep.metrics.curves import Distributions
from sweep.pipeline.chains import Chain
from sweep.pipeline.model_file import write_model
from sweep.pipeline.projection import project
from sweep.pipeline.selection import Selection
from sweep.pipeline.stages import Enrolled, as_matrices, enrol
from sweep.pipeline.tasks import StageError, perform
from sweep.storage.configs import Config

if TYPE_CHECKING:
    import pandas as pd

Images = Sequence[str | PathLike[str] | NDArray[Any]] | NDArray[Any]
Embeddings = Mapping[str, ArrayLike]


@dataclass(frozen=True)
class Member:
    """A fitted configuration, with the features that it would need to enrol its gallery again."""

    config: Config
    chain: Chain
    basis: Any  # None for a method that learns nothing
    enrolled: Enrolled
    people: Enrolment

    @classmethod
    def fit(
        cls, config: Config, chain: Chain, method: Method, basis: Any, people: Enrolment
    ) -> Self:
        """Of the training images it keeps only what the basis and the matcher learnt."""
        people = as_matrices(people)
        member = cls(config, chain, basis, enrol([config], method, basis, people), people)
        cohort = None if people.cohort is None else member.matched(people.cohort)
        kept = Enrolment(member.matched(people.gallery), people.subjects, None, cohort)
        return replace(member, people=kept)

    def scores(self, features: Floats) -> Floats:
        return next(self.enrolled.scores(features, None, [self.config]))[1]

    def matched(self, features: Floats) -> Floats:
        """The features that count: a basis may have been fitted for a larger dimension."""
        return features[:, : self.enrolled.views[self.config].columns * self.enrolled.scorer.length]

    def adding(self, subject: int, features: Floats) -> "Member":
        """A copy with more gallery images of one subject, new or not."""
        subjects: Indices = np.append(self.people.subjects, np.full(len(features), subject))
        order = np.argsort(subjects, kind="stable")
        gallery = np.concatenate([self.people.gallery, self.matched(features)])[order]
        people = self.people._replace(gallery=gallery, subjects=subjects[order])
        scorer = self.enrolled.scorer.with_gallery(people, self.enrolled.views.values())
        enlarged = replace(self, enrolled=replace(self.enrolled, scorer=scorer), people=people)
        enlarged.scores(features)  # refuses a template that would give every later probe a NaN
        return enlarged


@dataclass(repr=False, eq=False)
class Recognizer:
    """A configuration or fusion, fitted on one repeat's gallery. It needs no Ray, and pickles.

    Its methods take new images as:
        images: a list of files, or of grey or colour arrays (integers by their bit depth, or
            floats from 0 to 1). They get the sweep's preprocessing.
        eyes: (images, 4), x and y of each eye, if the sweep aligned its faces.
        embeddings: (images, features) for each method that is a file of embeddings.

    Attributes:
        subjects: the enrolled subjects.
        threshold: the score at the EER on dev. A claim at or above it is accepted.
    """

    title: str
    members: Sequence[Member]
    fuser: Fuser
    preprocess: Preprocess
    scale: Scale
    subjects: tuple[str, ...]
    threshold: float
    dev_scores: Distributions

    def __repr__(self) -> str:
        return f"<Recognizer {self.title}; {len(self.subjects)} subjects>"

    def enrol(self, subject: str | int, images: Images = (), **inputs: Any) -> Self:
        """Add a subject, or more images of one, to this model. It is unchanged if that fails.

        Subspaces, norms, weights and thresholds stay. SVMs are trained again on the new gallery.
        """
        name = _subject_name(subject)
        subjects = self.subjects if name in self.subjects else (*self.subjects, name)
        self.members = [
            _perform(member.adding, f"Enrolling '{name}'", subjects.index(name), features)
            for member, features in self._features(self.members, images, **inputs)
        ]
        self.subjects = subjects
        return self

    def verify(
        self, subject: str | int, images: Images = (), fmr: float | None = None, **inputs: Any
    ) -> Flags:
        """For each image, whether it is accepted as the subject, at `threshold_at(fmr)`."""
        name, threshold = _subject_name(subject), self.threshold_at(fmr)
        if self.subjects and name not in self.subjects:
            raise SweepError(f"'{name}' is not enrolled. Enrol them, or see `subjects`.")
        return self._scores(images, **inputs)[:, self.subjects.index(name)] >= threshold

    def threshold_at(self, fmr: float | None = None) -> float:
        """The lowest score at which dev's FMR is within a target, or with None `threshold`."""
        if fmr is None:
            return self.threshold
        if not isinstance(fmr, Real) or not 0 < fmr < 1:
            raise SweepError(f"fmr is a fraction between 0 and 1, such as 0.01, not {fmr!r}.")
        if np.isnan(threshold := self.dev_scores.threshold_at(fmr)):
            count = len(self.dev_scores.impostor)
            raise SweepError(
                f"Dev had {count:,} impostor trials, too few to set a threshold for an FMR of "
                f"{fmr:g}. Ask for 1/{count} or more, or sweep more images."
            )
        return threshold

    def embed(self, images: Images = (), method: str | None = None, **inputs: Any) -> Floats:
        """The features (images, features) that are matched; a fusion's members side by side.

        Args:
            method: to get only that member's.
        """
        members = [m for m in self.members if method in (None, m.config.method)]
        if not members:
            known = dict.fromkeys(member.config.method for member in self.members)
            raise SweepError(f"The model has no method '{method}'. {suggest(str(method), known)}")
        return np.hstack([m.matched(own) for m, own in self._features(members, images, **inputs)])

    def scores(
        self,
        images: Images = (),
        eyes: ArrayLike | None = None,
        embeddings: Embeddings | None = None,
    ) -> "pd.DataFrame":
        """A row for each image and a column for each subject. Higher means more alike."""
        import pandas as pd

        return pd.DataFrame(self._scores(images, eyes, embeddings), columns=list(self.subjects))

    def rank(self, images: Images = (), top: int = 5, **inputs: Any) -> "pd.DataFrame":
        """The `top` subjects of each image, in columns from 1."""
        import pandas as pd

        order = np.argsort(-self._scores(images, **inputs), axis=1, kind="stable")[:, :top]
        return pd.DataFrame(np.array(self.subjects)[order], columns=range(1, order.shape[1] + 1))

    def predict(self, images: Images = (), **inputs: Any) -> list[str]:
        """The likeliest subject for each image."""
        return self.rank(images, 1, **inputs)[1].tolist()

    def save(self, path: str | PathLike[str]) -> Path:
        """Write a file for `sweep.load_model`. It holds biometric templates, and any own code."""
        return write_model(self, Path(path).expanduser())

    def _scores(
        self, images: Images, eyes: ArrayLike | None = None, embeddings: Embeddings | None = None
    ) -> Floats:
        if not self.subjects:
            raise SweepError("Nobody is enrolled, as a pair list has no gallery. Call enrol first.")
        found = self._features(self.members, images, eyes, embeddings)
        return self.fuser([_perform(member.scores, "Scoring", own) for member, own in found])

    def _features(
        self,
        members: Sequence[Member],
        images: Images,
        eyes: ArrayLike | None = None,
        embeddings: Embeddings | None = None,
    ) -> list[tuple[Member, Floats]]:
        """Each member with its features of the new images."""
        items = cache(partial(self._items, images, eyes, embeddings or {}))
        features = _perform(partial(features_of, members), "Extracting features", items)
        if len({len(own) for own in features}) > 1:
            raise SweepError("Give one row of embeddings for each image.")
        return list(zip(members, features, strict=True))

    def _items(
        self, images: Images, eyes: ArrayLike | None, embeddings: Embeddings, source: str | None
    ) -> Floats:
        """A method's embeddings, or with None the preprocessed images."""
        if source is None:
            places = None if eyes is None else np.asarray(eyes)
            return load_faces(images, self.preprocess, places, self.scale).take(slice(None))
        if source not in embeddings:
            raise SweepError(f"Give the images' embeddings too: embeddings={{'{source}': array}}.")
        vectors = np.atleast_2d(np.asarray(embeddings[source], np.float64))
        if not len(vectors) or not np.isfinite(vectors).all():
            raise SweepError(
                f"Give one or more embeddings for '{source}', with no NaN or infinity."
            )
        return vectors


def features_of(members: Sequence[Member], items: Callable[[str | None], Floats]) -> list[Floats]:
    """Each member's features of its chain's source. Shared chains and bases are applied once."""
    chained: dict[str, Floats] = {}
    projected: dict[tuple[str, int], Floats] = {}
    for chain, basis in ((member.chain, member.basis) for member in members):
        if chain.key not in chained:
            if (given := items(chain.source).shape[1:]) != (shape := chain.layouts[0].shape):
                remedy = (
                    "Crop and resize the images as the sweep's were, or sweep with "
                    "preprocess.size, which the model then applies to new images."
                    if chain.source is None
                    else f"Give embeddings from the network that made those of '{chain.source}'."
                )
                raise SweepError(f"The sweep's inputs had the shape {shape}, not {given}. {remedy}")
            chained[chain.key] = chain.apply(items(chain.source))
        if (chain.key, id(basis)) not in projected:
            projected[chain.key, id(basis)] = _projected(basis, chained[chain.key])
    return [projected[member.chain.key, id(member.basis)] for member in members]


def _perform(stage: Callable[..., Any], what: str, *inputs: Any) -> Any:
    """Run a stage. A refusal is one plain error, and a crash keeps its traceback as the cause."""
    try:
        return perform(stage, what, *inputs)
    except StageError as error:
        cause = error.__cause__
        while isinstance(cause, SweepError):
            cause = cause.__cause__
        raise SweepError(str(error)) from cause


def _projected(basis: Any, items: Floats) -> Floats:
    if basis is None:
        return items.reshape(len(items), -1)
    [[features]] = project([basis], [Selection.of(items, np.arange(len(items)))])
    return features


def _subject_name(subject: object) -> str:
    if not isinstance(subject, str | Integral) or not str(subject):
        raise SweepError("Name the subject first, with text or a whole number; then the images.")
    return str(subject)
