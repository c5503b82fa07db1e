"""Which runs a sweep has in MLflow, in what order, and which of them are charted."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any, TypeVar

from sweep.metrics.simplex import WEIGHT_NAMES
from sweep.storage.ranking import Row, same_members
from sweep.storage.sql import identifiers
from sweep.storage.stored import Stored
from sweep.storage.summary import Outcome, Winner
from sweep.tracking.backend import SUMMARY

LOADED_RUNS = 100  # the UI charts only the runs of its first page
SHOWN_CASES = 8  # in the saved views; more would overflow their tags and thin out the charts
AXES = ("method", "features", "dim", "strategy", "matcher", "pooling", "cohort_norm")

Candidates = dict[str, Mapping[str, Any]]
"""By a run's key, what finds its rows: a fusion's `norm`, `alpha`, `alpha_config_id` and so on."""

Item = TypeVar("Item")


class Lineup:
    """The runs that `mlflow.max_runs` allows.

    Attributes:
        wins: by a run's key, the name of each case in which it is a winner, and that winner.
        runs: those to log, in the order of the views.
        places: the place of each in the views, and of the summary run.
        charted: the keys of those in the charts.
    """

    def __init__(self, stored: Stored) -> None:
        self.stored, outcomes = stored, stored.answer.probe_sets
        most = stored.record.experiment["mlflow"]["max_runs"]
        self._most = None if most == "all" else most
        self.wins: dict[str, list[tuple[str, Winner]]] = defaultdict(list)
        by_case = [[(case, w) for w in _with_runs(own)] for case, own in outcomes.items()]
        for case, winner in chain(*by_case):
            self.wins[_key(case, winner)].append((case, winner))
        overall = _keyed_winners((case, outcome.overall) for case, outcome in outcomes.items())
        winners = overall | _keyed_winners(_in_turn(by_case))
        singles, weights = _keyed(self.singles), _keyed(_in_turn(self.weights.values()))
        winners_first = sorted(self.singles, key=lambda row: row["config_id"] not in winners)
        share = LOADED_RUNS // 2 // max(len(self.weights), 1)
        charts = (
            _keyed(_spread(winners_first)),
            _keyed(_in_turn(_thinned(rows, share) for rows in self.weights.values())),
        )
        failed: Candidates = {own.config_id: {} for own in stored.record.failed}
        of_folds = _keyed(c for wins in self.wins.values() for _, w in wins for c in w.configs)

        # Winners come first, but a great many of them leave room for the charts.
        first = list(winners)[: self._most and max(self._most - LOADED_RUNS, LOADED_RUNS)]
        for_charts = _in_turn([k for k in own if k not in first] for own in charts)
        others = _in_turn([list(singles), list(failed)])
        by_need = [*first, *for_charts[:LOADED_RUNS], *winners, *of_folds, *others, *weights]
        chosen = set(list(dict.fromkeys(by_need))[: self._most])

        candidates = winners | singles | of_folds | weights | failed
        self.runs = {key: row for key, row in candidates.items() if key in chosen}
        in_order = dict.fromkeys([*(key for key in overall if key in chosen), SUMMARY, *self.runs])
        self.places = {key: place for place, key in enumerate(in_order, 1)}
        charted = _in_turn([key for key in own if key in chosen] for own in charts)
        self.charted = set(charted[:LOADED_RUNS])
        if self._most is None:
            self.runs |= configurations_where(stored, "true")

    @cached_property
    def cases(self) -> list[str]:
        """The names of those that the views show."""
        return list(self.stored.answer.probe_sets)[:SHOWN_CASES]

    @cached_property
    def singles(self) -> list[Row]:
        """Best first over all probe sets, with the enrolment sizes taking turns."""
        of_each_size = {case.enrol: case for case in self.stored.record.cases}.values()
        return _in_turn(self.stored.ranking(case, across=True).singles() for case in of_each_size)

    @cached_property
    def weights(self) -> dict[str, list[Row]]:
        """For each shown case, the best fusions of its winning members."""
        stored, most, found = self.stored, max(self._most or 0, LOADED_RUNS), {}
        for case in self.cases:
            for winner in stored.answer.probe_sets[case].winners:
                if winner.kind == "fusion":
                    fold = winner.configs.index(winner.config) if winner.configs else 0
                    ranking = stored.ranking(stored.record.case_named(case), repeat=fold)
                    found[case] = ranking.fusions(most, same_members(winner.config))
        return found


def has_row(winner: Winner) -> bool:
    """Logistic regressions have none. Nor has a winner that each fold chooses for itself."""
    return winner.kind in ("single", "fusion") and not winner.configs


def configurations_where(stored: Stored, condition: str) -> Candidates:
    """Those that have a row for which an SQL condition holds, in either table."""
    weights = WEIGHT_NAMES[: len(stored.record.members)]
    columns = identifiers(["config_id", "norm", *weights, *(f"{w}_config_id" for w in weights)])
    rows = " UNION ALL BY NAME ".join(
        f"SELECT '{t}' AS kind, * FROM {t}" for t in ("single", "fusion")
    )
    query = f"SELECT DISTINCT {columns} FROM ({rows}) WHERE (\n{condition}\n) ORDER BY 1"
    return _keyed(stored.database.rows(query))


def _with_runs(outcome: Outcome) -> list[Winner]:
    """A logistic regression is only in the summary run, unless it won or folds chose for it."""
    return [w for w in outcome.winners if has_row(w) or w.configs or w is outcome.overall]


def _key(case: str, winner: Winner) -> str:
    return winner.config["config_id"] if has_row(winner) else f"{winner.kind}/{winner.name}/{case}"


def _keyed(rows: Iterable[Row]) -> Candidates:
    return {row["config_id"]: row for row in rows if "config_id" in row}


def _keyed_winners(winners: Iterable[tuple[str, Winner]]) -> Candidates:
    return {_key(case, w): w.config if has_row(w) else {} for case, w in winners}


def _spread(singles: Sequence[Row]) -> list[Row]:
    """Reorder ranked rows so that the first few cover every method and every value of each axis.

    Methods take turns. A method's rows that are the best with some value come first, then those
    that are second best with one, and so on.
    """
    seen = Counter[tuple[str, str, Any]]()
    by_method = defaultdict(list)
    for row in singles:
        values = [(row["method"], axis, row[axis]) for axis in AXES]
        by_method[row["method"]].append((min(seen[value] for value in values), row))
        seen.update(values)
    ordered = (sorted(own, key=lambda item: item[0]) for own in by_method.values())
    return [row for _, row in _in_turn(ordered)]


def _thinned(ranked: list[Row], count: int) -> list[Row]:
    """About `count` rows at even steps from the best to the worst, and then all of them."""
    return ranked[:: max(len(ranked) // count, 1)] + ranked


def _in_turn(lists: Iterable[Sequence[Item]]) -> list[Item]:
    return [item for item in chain(*zip_longest(*lists)) if item is not None]
