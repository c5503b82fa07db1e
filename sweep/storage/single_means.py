"""The single configurations' means on dev. One query serves every case and repeat."""

from collections.abc import Sequence
from typing import Any

from sweep.protocol.scenario import Case
from sweep.storage.configs import CONFIG_COLUMNS
from sweep.storage.database import Database
from sweep.storage.record import Record
from sweep.storage.sql import literal, literals

Rows = list[dict[str, Any]]


class SingleMeans:
    def __init__(self, database: Database, record: Record) -> None:
        self._database, self._record = database, record
        self._known: dict[tuple[str, int, int], dict[tuple[Any, ...], Rows]] = {}

    def of(self, metric: str, cases: Sequence[Case], repeats: Sequence[int]) -> Rows:
        """The columns of each configuration that has every scenario, and `loss` and `rank1`.

        Args:
            metric: its mean is `loss`.
            cases: one, or all those of an enrolment size.
            repeats: one, or all.
        """
        place: dict[str, Any] = {"enrol": cases[0].enrol}
        place |= {} if cases[1:] else {"probe_set": cases[0].probe_set}
        place |= {} if repeats[1:] else {"repeat": repeats[0]}
        if (key := (metric, len(cases), len(repeats))) not in self._known:
            self._known[key] = self._grouped(metric, list(place), len(cases) * len(repeats))
        return [dict(row) for row in self._known[key].get(tuple(place.values()), [])]

    def _grouped(self, metric: str, by: list[str], scenarios: int) -> dict[tuple[Any, ...], Rows]:
        record, groups = self._record, dict[tuple[Any, ...], Rows]()
        for row in self._database.rows(f"""
            SELECT {", ".join([*by, *CONFIG_COLUMNS])}, avg({metric}) AS loss, avg(rank1) AS rank1
            FROM single
            WHERE part = {literal(record.parts[0])} AND repeat < {record.repeats}
                AND probe_set IN {literals(record.probe_sets)}
            GROUP BY ALL HAVING count(*) = {scenarios} AND count({metric}) IN (0, count(*))
        """):
            groups.setdefault(tuple(map(row.pop, by)), []).append(row)
        return groups
