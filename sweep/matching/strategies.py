"""Scoring at several dimensions, strategies, poolings and cohort norms, sharing the work."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from copy import copy
from functools import partial
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from sweep.arrays import Floats, Pairs
from sweep.matching import MATCHERS
from sweep.matching.base import Distance, Enrolment, Matcher
from sweep.matching.cohort import CohortStatistics
from sweep.matching.pairs import check_rows, ready_for
from sweep.matching.pooling import Pooling

Span = tuple[int, int]  # the start and stop of columns that are matched as one vector
Comparisons = dict[str, Floats]  # scores against "gallery", "centroids" or "cohort" templates


class View(NamedTuple):
    """One way to score the first `columns` columns of the features."""

    strategy: str
    columns: int
    pooling: str = "nearest"
    cohort_norm: str = "none"
    cohort_top: int | None = None


class Scorer:
    """A matcher, enrolled for some views. No view's scores depend on the other views.

    `concat` needs templates for each number of columns. `mean` and `weighted` share those of each
    single column, and are running sums over them.

    Args:
        options: the matcher's arguments.
        length: how many features make one column.
        eigenvalues: of the columns, for `weighted`.
    """

    def __init__(
        self,
        matcher: str,
        options: Mapping[str, Any],
        enrolment: Enrolment,
        views: Collection[View],
        length: int,
        eigenvalues: Floats | None = None,
    ) -> None:
        _check(matcher, enrolment, views)
        self.length, self.eigenvalues = length, eigenvalues
        self.matchers = {
            span: self._matcher(matcher, options, enrolment, span) for span in _needs(views)
        }
        self._set_gallery(enrolment, views)

    def with_gallery(self, enrolment: Enrolment, views: Collection[View]) -> Self:
        """A copy for another gallery. It keeps what it learnt from the training images."""
        scorer = copy(self)
        scorer._set_gallery(enrolment, views)
        return scorer

    def scores(self, probes: Floats, views: Collection[View]) -> Iterator[tuple[View, Floats]]:
        """Each view's matrix (probes, subjects), in any order. Read only: views may share one."""
        for group, found in self._combine(views, partial(self._compare, probes)):
            yield from self._finish(group, found)

    def scores_of_pieces(
        self, pieces: Callable[[], Iterable[Floats]], views: Collection[View]
    ) -> Iterator[tuple[View, Floats]]:
        """The same for probes that come in runs. `pieces` may be called several times."""
        concats = [view for view in views if view.strategy == "concat"]
        for columns in dict.fromkeys(view.columns for view in concats):
            group = [view for view in concats if view.columns == columns]
            yield from _joined([dict(self.scores(probes, group)) for probes in pieces()]).items()

        def compare(span: Span, targets: set[str]) -> Comparisons:
            return _joined([self._compare(probes, span, targets) for probes in pieces()])

        # Running sums give their views one by one, so their pieces are joined sooner.
        for group, found in self._combine([v for v in views if v.strategy != "concat"], compare):
            yield from self._finish(group, found)

    def pair_scores(
        self, features: Floats, pairs: Pairs, views: Collection[View]
    ) -> Iterator[tuple[View, Floats]]:
        """Each view's score of each pair (n, 2) of rows of the features, in any order of views.

        Many pairs are scored several times faster in the order that `pairs.tile` gives them.
        """
        if any(view != View(view.strategy, view.columns) for view in views):
            raise ValueError("pairs have no pooling and no cohort norm")
        check_rows(pairs, len(features))

        def compare(span: Span, targets: set[str]) -> Comparisons:
            matcher = self.matchers[span]
            if not isinstance(matcher, Distance):
                raise ValueError("only a distance can score pairs")
            prepared = ready_for(pairs, matcher.prepare(self._columns(features, span)))
            return {"gallery": matcher.compare_pairs(prepared, pairs)}

        for group, found in self._combine(views, compare):
            yield group[0], found["gallery"]

    def _columns(self, features: Floats, span: Span, order: Literal["C", "K"] = "C") -> Floats:
        # A copy by default, as rounding must not depend on how many other columns there are.
        chosen = features[:, span[0] * self.length : span[1] * self.length]
        return np.asarray(chosen, np.float64, order)

    def _matcher(
        self, name: str, options: Mapping[str, Any], enrolment: Enrolment, span: Span
    ) -> Matcher:
        if MATCHERS[name].needs_training:
            assert enrolment.training is not None
            options = {**options, "training": self._columns(enrolment.training, span)}
        return resolve_name(MATCHERS[name].implementation)(**options)

    def _set_gallery(self, enrolment: Enrolment, views: Collection[View]) -> None:
        self.pooling = Pooling(enrolment.subjects)
        self.templates = self._enrol(enrolment, views) if len(enrolment.gallery) else {}
        self.z_statistics: dict[View, CohortStatistics] = {}
        if enrolment.cohort is not None:
            self._fit_z_norms(enrolment.cohort, views)

    def _enrol(self, enrolment: Enrolment, views: Collection[View]) -> dict[tuple[Span, str], Any]:
        sources = {"gallery": (enrolment.gallery, enrolment.subjects)}
        if any(view.pooling == "centroid" for view in views):
            centroids = self.pooling.centroids(np.asarray(enrolment.gallery, np.float64))
            sources["centroids"] = centroids, np.arange(len(centroids))
        if enrolment.cohort is not None:
            sources["cohort"] = enrolment.cohort, np.arange(len(enrolment.cohort))
        templates = {}
        for span, targets in _needs(views).items():
            for target in targets:
                features, subjects = sources[target]
                features = self._columns(features, span)
                templates[span, target] = self.matchers[span].enrol(features, subjects)
        return templates

    def _fit_z_norms(self, cohort: Floats, views: Collection[View]) -> None:
        # Without a norm, `cohort_top` has no effect on the scores, and tells the statistics apart.
        plain = {_without_norm(view) for view in views if view.cohort_norm in ("z", "s")}
        for view, scores in self.scores(cohort, plain):
            self.z_statistics[view] = CohortStatistics.of(scores, 0, view.cohort_top)

    def _compare(self, probes: Floats, span: Span, targets: set[str]) -> Comparisons:
        matcher = self.matchers[span]
        # An SVM's probes only enter a matrix product, which rounds alike wherever its rows lie.
        order: Literal["C", "K"] = "C" if isinstance(matcher, Distance) else "K"
        prepared = matcher.prepare(self._columns(probes, span, order))
        return {name: matcher.compare(prepared, self.templates[span, name]) for name in targets}

    def _combine(
        self, views: Collection[View], compare: Callable[[Span, set[str]], Comparisons]
    ) -> Iterator[tuple[list[View], Comparisons]]:
        """Apply the strategies. Yields the views of each strategy and size, with its scores."""
        groups: dict[tuple[str, int], list[View]] = defaultdict(list)
        for view in views:
            groups[view.strategy, view.columns].append(view)
        for (strategy, columns), group in groups.items():
            if strategy == "concat":
                yield group, compare((0, columns), _targets(group))

        averaged = [view for view in views if view.strategy != "concat"]
        sums: dict[tuple[str, str], Any] = defaultdict(float)
        shares = dict.fromkeys((view.strategy for view in averaged), 0.0)
        for span, targets in sorted(_needs(averaged).items()):
            found = compare(span, targets)
            for strategy in shares:
                share = self._share(strategy, span[0])
                shares[strategy] += share
                for name, scores in found.items():
                    sums[strategy, name] += scores if share == 1 else share * scores
                if group := groups[strategy, span[1]]:
                    yield group, {n: sums[strategy, n] / shares[strategy] for n in _targets(group)}

    def _share(self, strategy: str, column: int) -> float:
        if strategy == "mean":
            return 1.0
        assert self.eigenvalues is not None
        return self.eigenvalues[column] / self.eigenvalues[0]

    def _finish(self, views: list[View], found: Comparisons) -> Iterator[tuple[View, Floats]]:
        """Apply the poolings, then the cohort norms."""
        pooled = {
            pooling: self.pooling.pool(pooling, found[_pooled_from(pooling)])
            for pooling in {view.pooling for view in views}
        }
        tops = {view.cohort_top for view in views if view.cohort_norm in ("t", "s")}
        t_statistics = {top: CohortStatistics.of(found["cohort"], 1, top) for top in tops}
        for view in views:
            scores, normed = pooled[view.pooling], []
            if view.cohort_norm in ("t", "s"):
                normed.append(t_statistics[view.cohort_top].standardise(scores))
            if view.cohort_norm in ("z", "s"):
                normed.append(self.z_statistics[_without_norm(view)].standardise(scores))
            if view.cohort_norm == "s":
                yield view, (normed[0] + normed[1]) / 2
            else:
                yield view, normed[0] if normed else scores


def _check(matcher: str, enrolment: Enrolment, views: Collection[View]) -> None:
    if not MATCHERS[matcher].is_distance and any(
        view.pooling != "nearest" or view.cohort_norm in ("t", "s") for view in views
    ):
        raise ValueError(f"{matcher} is no distance, so it has no pooling and only the norm z")
    has_cohort = enrolment.cohort is not None and len(enrolment.cohort)
    if not has_cohort and any(view.cohort_norm != "none" for view in views):
        raise ValueError("a cohort norm needs a cohort")


def _joined(pieces: list[dict[Any, Floats]]) -> dict[Any, Floats]:
    if not pieces[1:]:
        return pieces[0]
    return {key: np.concatenate([own[key] for own in pieces]) for key in pieces[0]}


def _without_norm(view: View) -> View:
    return view._replace(cohort_norm="none")


def _pooled_from(pooling: str) -> str:
    return "centroids" if pooling == "centroid" else "gallery"


def _targets(views: Iterable[View]) -> set[str]:
    """The sets of templates that these views compare probes with."""
    targets = set()
    for view in views:
        targets.add(_pooled_from(view.pooling))
        if view.cohort_norm in ("t", "s"):
            targets.add("cohort")
    return targets


def _needs(views: Iterable[View]) -> dict[Span, set[str]]:
    """The spans that these views match, each with its sets of templates."""
    needs: dict[Span, set[str]] = defaultdict(set)
    for view in views:
        separate = ((column, column + 1) for column in range(view.columns))
        for span in [(0, view.columns)] if view.strategy == "concat" else separate:
            needs[span] |= _targets([view])
    return needs
