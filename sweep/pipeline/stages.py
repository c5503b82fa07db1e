"""The steps from pixels to rows. Each is a plain function of values, and runs as one task."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from math import prod
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from sweep.arrays import Floats, Indices, Pairs
from sweep.errors import SweepError
from sweep.matching import MATCHERS
from sweep.matching.base import Enrolment
from sweep.matching.pairs import tile
from sweep.matching.strategies import Scorer, View
from sweep.methods import Method
from sweep.metrics.names import Measures
from sweep.metrics.search import measure
from sweep.metrics.trials import PairTrials, Trials
from sweep.pipeline.projection import Unprojected, project_together
from sweep.pipeline.selection import PIECE_ITEMS, Selection
from sweep.storage.blocks import Block
from sweep.storage.configs import Config
from sweep.storage.rows import empty_columns, encode_block, fill_columns

Scores = Mapping[Config, Floats]
Features = Floats | Selection  # (images, features), or items that are matched in pieces

STEP_VALUES = 2**16  # a step takes its input in pieces that stay in the cache
PIECE_VALUES = 2**21  # of a selection's features, how many are scored at once
MEASURED_AT_ONCE = 2**19  # scores: a call to `measure` costs as much as a small probe set


def apply_step(link: Any, items: Selection, shape: tuple[int, ...]) -> Floats:
    """The step's results, each of this shape. A user's step is set up anew for every stack."""
    if link.own:
        return link.apply(items.take())
    results, size = np.empty((len(items.place), *shape)), 1 + STEP_VALUES // prod(items.item_shape)
    for span, piece in zip(items.spans(size), items.pieces(size), strict=True):
        results[span] = link.apply(piece)
    return results


def fit(
    learner: Any,
    fits: Sequence[Config],
    training: Selection,
    labels: Indices,
    gallery: tuple[Selection, Indices] | None,
) -> list[Any]:
    """The bases that a built-in method or a user's own learns, for fits that differ in size."""
    enrolled = (gallery[0].take(), gallery[1]) if gallery else None
    dims, params = [config.dim for config in fits], json.loads(fits[0].params)
    return learner.fit_each(training.take(), labels, dims, params, enrolled)


def report_fit(basis: Any, method: Method, training: Selection) -> dict[str, Any]:
    """What a plan cannot know of a method before it is fitted."""
    if not method.nested:
        return {"most": basis.transform(training.take(slice(1))).shape[1]}
    if basis.picks is None:
        return {"most": int(basis.most_dims)}
    picks = {"picks": basis.picks.tolist(), "criterion": basis.criterion.tolist()}
    return {"most": int(basis.most_dims), **picks}


@dataclass(frozen=True)
class Enrolled:
    """The gallery, enrolled for some configurations that share a basis and a matcher."""

    scorer: Scorer
    views: dict[Config, View]

    def scores(
        self, features: Features, pairs: Pairs | None, configs: Sequence[Config]
    ) -> Iterator[tuple[Config, Floats]]:
        """For each configuration, a matrix of probes x subjects, or a score for each pair."""
        wanted = {self.views[config]: config for config in configs}
        if pairs is not None:
            found = self.scorer.pair_scores(_matrix(features), pairs, wanted)
        elif isinstance(features, Selection):
            size = 1 + PIECE_VALUES // prod(features.item_shape)
            size = PIECE_ITEMS if features.is_in_pieces else size  # whatever the largest dimension
            found = self.scorer.scores_of_pieces(
                lambda: map(_matrix, features.pieces(size)), wanted
            )
        else:
            found = self.scorer.scores(features, wanted)
        for view, scores in found:
            if not np.isfinite(scores).all():
                raise SweepError(
                    f"{wanted[view].config_id} gave a NaN or infinite score. Look for blank images "
                    "or features, or leave this configuration out."
                )
            yield wanted[view], scores


def enrol(configs: Sequence[Config], method: Method, basis: Any, people: Enrolment) -> Enrolled:
    """Fit the matchers. A method that learns nothing has no basis."""
    first, nested = configs[0], method.nested
    views = {
        c: View(
            str(c.strategy),
            c.dim or 1 if nested else 1,
            c.pooling or "nearest",
            str(c.cohort_norm),
            c.cohort_top,
        )
        for c in configs
    }
    gallery = (people := as_matrices(people)).gallery
    if MATCHERS[str(first.matcher)].needs_unsigned and (gallery < 0).any():
        raise ValueError(f"{first.matcher} takes no negative features")
    scorer = Scorer(
        str(first.matcher),
        {"kernel": first.kernel, "c": first.c} if first.kernel else {},
        people,
        views.values(),
        length=gallery.shape[1] // (basis.dim if nested else 1),
        eigenvalues=basis.eigenvalues if method.columns else None,
    )
    return Enrolled(scorer, views)


def enrol_each(groups: Iterable[tuple[Sequence[Config], Method, Any, Enrolment]]) -> list[Enrolled]:
    return [enrol(*group) for group in groups]


def as_matrices(people: Enrolment) -> Enrolment:
    """With arrays (images, features) in place of selections."""
    training, cohort = (None if x is None else _matrix(x) for x in (people.training, people.cohort))
    return Enrolment(_matrix(people.gallery), people.subjects, training, cohort)


def _matrix(features: Features) -> Floats:
    items = features.take() if isinstance(features, Selection) else features
    return items.reshape(len(items), prod(items.shape[1:]))


class Matching(NamedTuple):
    """Configurations in one scenario: for each matchup its gallery, probes' features and pairs."""

    configs: Sequence[Config]
    matchups: list[tuple[Any, Any, Pairs | None]]
    order: Indices | None = None  # takes the place of the trials' own, for pairs that were tiled

    def with_features(self, made: Mapping[tuple[Any, str], Features]) -> "Matching":
        """With what `project_together` gave in place of each `Unprojected`."""
        matchups = [
            (enrolled, made[own.basis, own.key] if isinstance(own, Unprojected) else own, pairs)
            for enrolled, own, pairs in self.matchups
        ]
        return self._replace(matchups=matchups)

    def vectors(self, trials: Trials) -> Iterator[tuple[Config, Floats]]:
        each = [
            enrolled.scores(probes, pairs, self.configs)
            for enrolled, probes, pairs in self.matchups
        ]
        for found in zip(*each, strict=True):
            pieces = [scores.ravel() for _, scores in found]
            joined = np.concatenate(pieces) if pieces[1:] else pieces[0]
            yield found[0][0], joined.take(trials.order if self.order is None else self.order)


class OutsideScores(NamedTuple):
    """Takes the place of a `Matching` for a score file."""

    config: Config
    scores: Any

    def vectors(self, trials: Trials) -> Iterator[tuple[Config, Floats]]:
        yield self.config, self.scores


class KeptScores(NamedTuple):
    """Takes the place of a `Matching` whose scores an earlier task made."""

    scored: list[Any]  # a `Scores` for each configuration

    def vectors(self, trials: Trials) -> Iterator[tuple[Config, Floats]]:
        return (found for scores in self.scored for found in scores.items())


class Source(Protocol):
    """Where a task gets some configurations' scores from."""

    def vectors(self, trials: Trials) -> Iterator[tuple[Config, Floats]]: ...


class Scoring(NamedTuple):
    """All that one task scores in one scenario."""

    trials: Trials
    sources: list[Source]
    memory: int = 0  # the bytes that making its `Unprojected` features takes

    def vectors(self) -> Iterator[tuple[Config, Floats]]:
        matchups = (m for own in self.sources if isinstance(own, Matching) for m in own.matchups)
        made = project_together(f for _, f, _ in matchups if isinstance(f, Unprojected))
        for source in self.sources:
            ready = source.with_features(made) if isinstance(source, Matching) else source
            yield from ready.vectors(self.trials)


def score(scoring: Scoring) -> Scores:
    """Score vectors, in the order of the trials."""
    return dict(scoring.vectors())


def score_each(scoring: Scoring, configs: Sequence[Config]) -> list[Scores]:
    """The same with each configuration's apart, so that a task can be given just one."""
    vectors = score(scoring)
    return [{config: vectors[config]} for config in configs]


def tile_pairs(trials: PairTrials) -> list[Any]:
    """The pairs in the order that scores fastest, and the index that makes the score vector."""
    tiled, places = tile(trials.listed, len(trials.probe_subjects))
    return [tiled, places[trials.order]]


def single_rows(
    block: Block, configs: Mapping[str, Config], measures: Measures, scorings: Sequence[Scoring]
) -> pa.Buffer:
    """The file of a block of one repeat. Scores are measured where they are made, then dropped.

    Args:
        scorings: one for each of the block's probe sets.
    """
    measured = empty_columns(block, measures)
    places = {configs[label]: index for index, label in enumerate(block.axes["config"])}
    for probe_set, scoring in enumerate(scorings):
        vectors, count = scoring.vectors(), max(1, MEASURED_AT_ONCE // len(scoring.trials))
        while batch := dict(islice(vectors, count)):
            for number, part in enumerate(scoring.trials.parts):
                rows = [vector[part.span] for vector in batch.values()]
                found = measure(np.stack(rows) if rows[1:] else rows[0][None], part, measures)
                fill_columns(measured, (probe_set, number, [places[c] for c in batch]), part, found)
    return encode_block(block, configs, measured)
