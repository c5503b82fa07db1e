"""What the explorer reads from a sweep's rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any

import numpy as np

from sweep.arrays import Flags
from sweep.metrics.simplex import WEIGHT_NAMES
from sweep.protocol.scenario import Case
from sweep.report.queries import simplex_rows
from sweep.storage.configs import Config, System
from sweep.storage.ranking import Columns, Ranking, Row, same_members
from sweep.storage.sql import in_case, literals
from sweep.storage.stored import Stored

_FUSION_ID = re.compile(r"[0-9a-f]{16}-[\d._e-]+")


@dataclass(frozen=True)
class Limits:
    """Which configurations and fusions to list.

    Attributes:
        search: a `config_id`, or phrases between commas. A phrase's words must all be in one
            title, which for a fusion is that of a member in use, or its norm, or a weight.
        weights: the least and the most of some weights, by name.
    """

    search: str = ""
    largest_dim: int | None = None
    weights: Mapping[str, Sequence[float]] = field(default_factory=dict)

    @cached_property
    def phrases(self) -> list[list[str]]:
        """The words of each phrase. `+` and brackets end one too, so a title can be pasted."""
        return [words for own in re.split(r"[,+()]", self.search) if (words := own.split())]

    def is_small(self, dim: Any) -> Any:
        return dim <= (self.largest_dim or np.inf)


@dataclass(frozen=True)
class View:
    """One case of a sweep, ordered by one metric on dev.

    Attributes:
        fold: the repeat to show, where each chooses its own winners. Otherwise all are averaged.
    """

    stored: Stored
    case_name: str
    metric: str
    fold: int | None = None

    @cached_property
    def case(self) -> Case:
        return self.stored.record.case_named(self.case_name)

    @cached_property
    def ranking(self) -> Ranking:
        return self.stored.ranking(self.case, self.metric, repeat=self.fold or 0)

    @cached_property
    def configs(self) -> list[Config]:
        """Best first. A metric that is null here raises a `SweepError` that says why."""
        return [Config.of(row) for row in self.ranking.singles()]

    def members(self, weight: str) -> list[Config]:
        """The configurations that were fused under a weight."""
        rows = self.stored.database.rows(f"""
            SELECT DISTINCT {weight}_config_id AS id FROM fusion
            WHERE {self._scope} AND "{weight}" = 1
        """)
        ids = {row["id"] for row in rows}
        fused = (config for config in self.configs if config.config_id in ids)
        return sorted(fused, key=lambda config: (config.dim or 0, config.title()))

    def best_of(self, chosen: Row) -> Row | None:
        """The best fusion with the given `norm`, `alpha_config_id` and so on."""
        members = same_members(chosen)
        best = self.ranking.fusions(1, lambda of: members(of) & (of["norm"] == chosen["norm"]))
        return best[0] if best else None

    def surface(self, fusion: Row) -> list[Row]:
        """The rows at every weight of a fusion's members, in the parts that have the metric."""
        rows = simplex_rows(self.stored, self.case_name, fusion, self.fold)
        return [row for row in rows if row[self.metric] is not None]

    def singles(self, limits: Limits, most: int) -> list[Row]:
        """The best configurations within the limits, as rows for people."""
        found = [
            config
            for config in self.configs
            if limits.is_small(config.dim or 0)
            and all(_in_title(words, config) for words in limits.phrases)
        ]
        return self._listed("single", {c.config_id: c.title() for c in found[:most]})

    def fusions(self, limits: Limits, most: int) -> list[Row]:
        """The best fusions within the limits, as rows for people."""
        best = self.ranking.fusions(
            most, lambda of: reduce(np.logical_and, self._tests(limits, of))
        )
        return self._listed("fusion", {row["config_id"]: System.of(row).title() for row in best})

    def _tests(self, limits: Limits, of: Columns) -> list[Flags]:
        """For each of the limits, which of some fusions meet it."""
        names = WEIGHT_NAMES[: len(self.stored.record.members)]
        tests = [(of[name] == 0) | limits.is_small(of[f"{name}_dim"]) for name in names]
        for name, (low, high) in limits.weights.items():
            tests.append((of[name] >= low - 1e-6) & (of[name] <= high + 1e-6))  # sliders round
        if _FUSION_ID.fullmatch(wanted := limits.search.strip()):
            rows = self.stored.database.rows(
                f"FROM fusion WHERE {self._scope} AND config_id IN {literals([wanted])} LIMIT 1"
            )
            row = rows[0] if rows else dict.fromkeys(("norm", *names))
            return [*tests, same_members(row)(of), *(of[n] == row[n] for n in ("norm", *names))]
        for words in limits.phrases:
            found = of["norm"] == " ".join(words).lower()
            for name in names:
                ids = of[f"{name}_config_id"]
                named = [_in_title(words, self._by_id[own]) for own in ids.ravel()]
                weighs = [[f"{weight:g}"] == words for weight in of[name].ravel()]
                found = found | np.reshape(weighs, of[name].shape)
                found = found | (np.reshape(named, ids.shape) & (of[name] > 0))
            tests.append(found)
        return tests

    @cached_property
    def _by_id(self) -> dict[str, Config]:
        return {config.config_id: config for config in self.configs}

    @property
    def _scope(self) -> str:
        return f"{in_case(self.case)} AND repeat IN {literals(self.ranking.repeats)}"

    def _listed(self, table: str, titles: Mapping[str, str]) -> list[Row]:
        means = self.stored.database.rows(f"""
            SELECT config_id, part, avg({self.metric}) AS value FROM {table}
            WHERE {self._scope} AND config_id IN {literals(titles)} GROUP BY ALL
        """)
        values = {(row["config_id"], row["part"]): row["value"] for row in means}
        return [
            {"config_id": config_id, "title": title}
            | {part: values[config_id, part] for part in self.stored.record.parts}
            for config_id, title in titles.items()
        ]


def _in_title(words: Sequence[str], config: Config) -> bool:
    """Whether each word starts a word of the title: `pca` is not `2dpca`, nor `1` part of `10`."""
    title = config.title()
    patterns = (
        rf"(?<![^\W_]){re.escape(word)}" + r"(?![\d.])" * word[-1].isdigit() for word in words
    )
    return words == [config.config_id] or all(re.search(p, title, re.IGNORECASE) for p in patterns)
