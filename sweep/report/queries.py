"""What the tables, the figures and the explorer read from a sweep's rows."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import NamedTuple, TypeVar

from sweep.metrics.names import higher_is_better
from sweep.metrics.simplex import WEIGHT_NAMES
from sweep.report.names import method_label
from sweep.storage.configs import Config
from sweep.storage.ranking import Row, mean
from sweep.storage.sql import in_case, literal
from sweep.storage.stored import Stored
from sweep.storage.summary import Summary

PAPERS_RANK = "rank20"
Key = TypeVar("Key", bound=Hashable)


class Variant(NamedTuple):
    """A column of the verification paper's table, and a line in the figures."""

    method: str
    matcher: str | None
    strategy: str | None

    @classmethod
    def of(cls, row: Row) -> "Variant":
        return cls(row["method"], row["matcher"], row["strategy"])


class Singles:
    """The single configurations, ordered as the answer's winners were chosen.

    Attributes:
        ranked: for each probe set, its rows from best to worst on the first part. Their metrics
            are those of the last part.
    """

    def __init__(self, stored: Stored, answer: Summary) -> None:
        self.record, self.answer = stored.record, answer
        self.ranked: dict[str, list[Row]] = {}
        for case, name in self.record.case_names.items():
            means = stored.database.rows(f"""
                SELECT probe_set, enrol, part, config_id, {_means(stored)}
                FROM single WHERE part = {literal(answer.parts[-1])} AND {in_case(case)}
                GROUP BY ALL
            """)
            shown = {row["config_id"]: row for row in means}
            for winner in answer.probe_sets[name].winners:  # so that all tables round them alike
                if winner.kind == "single":
                    rates = {rate: winner.metrics[rate] for rate in self.record.measures.rates}
                    shown[winner.config["config_id"]] |= rates
            self.ranked[name] = [
                case._asdict() | Config.of(row).columns() | shown[row["config_id"]]
                for row in stored.ranking(case, answer.select, answer.across).singles()
            ]
        self.rows = [row for rows in self.ranked.values() for row in rows]

    @cached_property
    def variants(self) -> list[Variant]:
        """Methods in the experiment's order, and strategies in the paper's, which is by name."""
        methods = list(self.record.experiment["methods"])
        return sorted(
            set(map(Variant.of, self.rows)),
            key=lambda v: (methods.index(v.method), v.matcher or "", v.strategy or ""),
        )

    def label(self, variant: Variant) -> str:
        """The method, with the matcher where the method has several."""
        matchers = {v.matcher for v in self.variants if v.method == variant.method}
        return method_label(variant.method) + (f", {variant.matcher}" if len(matchers) > 1 else "")

    @cached_property
    def rank(self) -> str | None:
        """The rank to feature: the one that chose, else the paper's, else 1. None without ranks."""
        rank = PAPERS_RANK if PAPERS_RANK in self.record.measures.rates else "rank1"
        rank = self.answer.select if higher_is_better(self.answer.select) else rank
        return rank if any(row[rank] is not None for row in self.rows) else None


def first_of_each(ranked: Iterable[Row], key: Callable[[Row], Key]) -> dict[Key, Row]:
    best: dict[Key, Row] = {}
    for row in ranked:
        best.setdefault(key(row), row)
    return best


def simplex_rows(stored: Stored, probe_set: str, fusion: Row) -> list[Row]:
    """The mean metrics in each part, at every weight, of a fusion's members and norm."""
    weights = WEIGHT_NAMES[: len(stored.record.members)]
    same = [f"{c} = {literal(fusion[c])}" for c in ("norm", *(f"{w}_config_id" for w in weights))]
    return stored.database.rows(f"""
        SELECT part, {", ".join(weights)}, {_means(stored)}
        FROM fusion WHERE {in_case(stored.record.case_named(probe_set))} AND {" AND ".join(same)}
        GROUP BY ALL ORDER BY ALL
    """)


def selection_rows(stored: Stored) -> list[Row]:
    """Forward selection's steps in the first repeat."""
    if not stored.folder.exists("selection.parquet"):
        return []
    return stored.database.rows("FROM selection WHERE repeat = 0 ORDER BY method, params, step")


def role_counts(stored: Stored) -> list[Row]:
    """The images and subjects in each role of the first repeat. Score files have no roles."""
    if not stored.folder.exists("roles.parquet"):
        return []
    sets = ", ".join(map(literal, stored.record.probe_sets))
    return stored.database.rows(f"""
        SELECT role, probe_set, part, count(*) AS images, count(DISTINCT subject) AS subjects
        FROM roles WHERE repeat = 0 GROUP BY role, probe_set, part
        ORDER BY list_position(['train', 'gallery', 'probe', 'unused'], role),
            list_position([{sets}], probe_set), part
    """)


def _means(stored: Stored) -> str:
    return ", ".join(f"{mean(rate)} AS {rate}" for rate in stored.record.measures.rates)
