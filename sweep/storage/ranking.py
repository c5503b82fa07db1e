"""What "best" means: one total order on the first part, averaged over repeats."""

from dataclasses import dataclass
from typing import Any

from sweep.errors import SweepError, suggest
from sweep.metrics.names import cannot_choose, higher_is_better
from sweep.metrics.simplex import WEIGHT_NAMES
from sweep.storage.database import Database, literal
from sweep.storage.record import Record
from sweep.storage.rows import config_columns

Row = dict[str, Any]

ORDER = "loss, hits DESC, used_dims, all_dims, config_id"


def mean(column: str) -> str:
    """SQL for a mean, rounded so that the order of summing cannot break a tie."""
    return f"round(avg({column}), 12)"


@dataclass(frozen=True)
class Ranking:
    """Orders configurations by a metric, then rank-1, then smaller dimensions, then `config_id`.

    With `probe_set` None the metrics are averaged over all probe sets.
    """

    database: Database
    record: Record
    metric: str
    probe_set: str | None

    def __post_init__(self) -> None:
        if self.metric not in (rates := self.record.measures.rates):
            raise SweepError(f"'{self.metric}' was not measured. {suggest(self.metric, rates)}")

    def singles(self) -> list[Row]:
        """The single configurations, best first: their columns, `loss` and rank-1 as `hits`."""
        return self._described("single", "true", "loss, hits DESC, dim, config_id")

    def fusions(self, where: str, most: int) -> list[Row]:
        """Likewise the best fusions that meet an SQL condition.

        Those that differ only in a member of weight zero count once.
        """
        leaders: dict[int, str] = {}
        sql = f"SELECT identity, config_id FROM ({self._standings(where)}) ORDER BY {ORDER}"
        with self.database.cursor(sql) as cursor:
            while len(leaders) < most and (row := cursor.fetchone()):
                leaders.setdefault(*row)
        return self._fusions_named(list(leaders.values()), where)

    def best_fusion(self) -> Row | None:
        """The first of `fusions` and how many `tied` with it, without sorting them all."""
        where = "true"
        if self._rows_each == 1:  # then Parquet's statistics rule out most files
            extreme = "max" if higher_is_better(self.metric) else "min"
            sql = f"SELECT {extreme}({self.metric}) AS best FROM fusion WHERE {self._scope}"
            best = self.database.rows(sql)[0]["best"]
            where = "false" if best is None else f"{self.metric} = {literal(best)}"
        found = self.database.rows(f"""
            WITH standings AS MATERIALIZED ({self._standings(where)}),
            best AS (FROM standings WHERE loss = (SELECT min(loss) FROM standings))
            SELECT config_id, (SELECT count(DISTINCT identity) FROM best) AS tied
            FROM best ORDER BY {ORDER} LIMIT 1
        """)
        return self._fusions_named([found[0]["config_id"]], where)[0] | found[0] if found else None

    def winners(self) -> list[Row]:
        """Each method's best configuration, best first, then the best fusion if there is one."""
        by_method: dict[str, list[Row]] = {}
        for row in self.singles():
            by_method.setdefault(row["method"], []).append(row)
        winners = [
            rows[0] | {"tied": sum(row["loss"] == rows[0]["loss"] for row in rows)}
            for rows in by_method.values()
        ]
        fusion = self.best_fusion() if self.record.members else None
        return [*winners, fusion] if fusion else winners

    def _standings(self, where: str) -> str:
        """SQL for what orders the fusions, and no more: millions of wide rows would be slow."""
        weights = WEIGHT_NAMES[: len(self.record.members)]
        dims = {weight: f"coalesce({weight}_dim, 0)" for weight in weights}
        terms = (f"{weight}, if({weight} > 0, hash({weight}_config_id), 0)" for weight in weights)
        fixed = {
            "used_dims": " + ".join(f"if({weight} > 0, {dim}, 0)" for weight, dim in dims.items()),
            "all_dims": " + ".join(dims.values()),
            "identity": f"hash(norm, {', '.join(terms)})",
        }
        rows = f"""
            SELECT config_id, {self._loss} AS loss, rank1 AS hits,
                {", ".join(f"{sql} AS {name}" for name, sql in fixed.items())}
            FROM fusion WHERE {self._scope} AND ({where})
        """
        if self._rows_each == 1:
            return rows
        return f"""
            SELECT config_id, {mean("loss")} AS loss, {mean("hits")} AS hits, {", ".join(fixed)}
            FROM ({rows}) GROUP BY ALL HAVING count(*) = {self._rows_each}
        """

    def _fusions_named(self, ids: list[str], where: str) -> list[Row]:
        among = f"({where}) AND config_id IN ({', '.join(map(literal, ids or ['']))})"
        rows = {row["config_id"]: row for row in self._described("fusion", among, "loss")}
        return [rows[config_id] for config_id in ids]

    def _described(self, table: str, where: str, order: str) -> list[Row]:
        columns = config_columns(len(self.record.members) if table == "fusion" else 0)
        rows = self.database.rows(f"""
            SELECT {", ".join(columns)}, {mean(self._loss)} AS loss, {mean("rank1")} AS hits
            FROM {table} WHERE {self._scope} AND ({where})
            GROUP BY ALL HAVING count(*) = {self._rows_each} ORDER BY {order}
        """)
        if rows and rows[0]["loss"] is None:
            raise SweepError(cannot_choose(self.metric))
        return rows

    @property
    def _loss(self) -> str:
        return f"-{self.metric}" if higher_is_better(self.metric) else self.metric

    @property
    def _scope(self) -> str:
        part = f"part = {literal(self.record.parts[0])}"
        return (
            part if self.probe_set is None else f"{part} AND probe_set = {literal(self.probe_set)}"
        )

    @property
    def _rows_each(self) -> int:
        """A configuration that lacks some of these rows cannot be compared."""
        return self.record.repeats * (len(self.record.probe_sets) if self.probe_set is None else 1)
