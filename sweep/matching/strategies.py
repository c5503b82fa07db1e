"""Scoring at several dimensions and strategies at once, with each matcher fitted once."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats
from sweep.matching.base import Enrolment, Matcher


class View(NamedTuple):
    """A strategy on the first `columns` columns of the features."""

    strategy: str
    columns: int


class Scorer:
    """The fitted matchers behind some views.

    `concat` needs a matcher for each view. `mean` and `weighted` share one for each column, and
    are running sums over them.

    Args:
        length: how many features make one column.
        eigenvalues: of the columns, for `weighted`.
    """

    def __init__(
        self,
        fit: Callable[[Enrolment], Matcher],
        enrolment: Enrolment,
        views: Collection[View],
        length: int,
        eigenvalues: Floats | None = None,
    ) -> None:
        self.length, self.eigenvalues = length, eigenvalues

        def fit_on(start: int, stop: int) -> Matcher:
            gallery = self._columns(enrolment.gallery, start, stop)
            training = self._columns(enrolment.training, start, stop)
            return fit(Enrolment(gallery, enrolment.subjects, training))

        self.joined = {v.columns: fit_on(0, v.columns) for v in views if v.strategy == "concat"}
        self.separate = [fit_on(column, column + 1) for column in range(_separate_columns(views))]

    def _columns(self, features: Floats, start: int, stop: int) -> Floats:
        # A copy, as rounding must not depend on how many other columns there are.
        return np.ascontiguousarray(features[:, start * self.length : stop * self.length])

    def scores(self, probes: Floats, views: Collection[View]) -> Iterator[tuple[View, Floats]]:
        """The score matrix (probes, subjects) of each view, one at a time."""
        for view in views:
            if view.strategy == "concat":
                matcher = self.joined[view.columns]
                evidence = matcher.compare(self._columns(probes, 0, view.columns))
                yield view, matcher.per_subject(evidence)

        sums: dict[str, tuple[Floats | float, float]] = {
            view.strategy: (0.0, 0.0) for view in views if view.strategy != "concat"
        }
        for column, matcher in enumerate(self.separate[: _separate_columns(views)]):
            evidence = matcher.compare(self._columns(probes, column, column + 1))
            for strategy, (total, shares) in sums.items():
                share = self._share(strategy, column)
                sums[strategy] = total, shares = total + share * evidence, shares + share
                if (view := View(strategy, column + 1)) in views:
                    yield view, matcher.per_subject(np.divide(total, shares))

    def _share(self, strategy: str, column: int) -> float:
        if strategy == "mean":
            return 1.0
        assert self.eigenvalues is not None
        return self.eigenvalues[column] / self.eigenvalues[0]


def _separate_columns(views: Collection[View]) -> int:
    return max((view.columns for view in views if view.strategy != "concat"), default=0)
