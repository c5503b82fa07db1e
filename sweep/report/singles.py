"""The single configurations in the order that chose the winners, with their rates on eval."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cache, cached_property
from statistics import fmean
from typing import NamedTuple, TypeVar

import numpy as np

from sweep.metrics.names import higher_is_better
from sweep.protocol.scenario import Case
from sweep.report.names import method_label
from sweep.storage.configs import CONFIG_COLUMNS, Config
from sweep.storage.ranking import Row
from sweep.storage.sql import literal
from sweep.storage.stored import Stored
from sweep.storage.summary import Summary

PAPERS_RANK = "rank20"
Key = TypeVar("Key", bound=Hashable)


class Variant(NamedTuple):
    """A column of the verification paper's table."""

    method: str
    matcher: str | None
    strategy: str | None

    @classmethod
    def of(cls, row: Row) -> "Variant":
        return cls(row["method"], row["matcher"], row["strategy"])


class Singles:
    """Every "best" in the report's tables and figures is chosen here, by `best`.

    Attributes:
        rows: one for each configuration that took part anywhere.
    """

    def __init__(self, stored: Stored, answer: Summary) -> None:
        self.record, self.answer, record = stored.record, answer, stored.record
        self._cases = {name: case for case, name in record.case_names.items()}

        @cache
        def ranked(case: Case, repeat: int) -> list[Row]:
            return stored.ranking(case, answer.select, answer.across, repeat).singles()

        choosing = range(record.repeats if record.chooses_each_repeat else 1)
        self._rankings = {
            name: [
                ranked(Case(record.probe_sets[0], case.enrol) if answer.across else case, repeat)
                for repeat in choosing
            ]
            for name, case in self._cases.items()
        }
        rates = (f"list({rate} ORDER BY repeat) AS {rate}" for rate in record.measures.rates)
        rows = stored.database.rows(f"""
            SELECT probe_set, enrol, config_id, {", ".join(rates)} FROM single
            WHERE part = {literal(answer.parts[-1])} GROUP BY ALL HAVING count(*) = {record.repeats}
        """)
        self._on_eval = {(r["probe_set"], r["enrol"], r["config_id"]): r for r in rows}
        every = (row for rankings in self._rankings.values() for row in rankings[0])
        self.rows = list({row["config_id"]: row for row in every}.values())

    def best(self, name: str, key: Callable[[Row], Key | None]) -> dict[Key, Row]:
        """For each value of `key` but None, the case's best configuration on dev.

        A row has the configuration's columns, its `loss` on dev, and each rate on eval with its
        `_sd` over repeats. Where each fold chooses, the rates are those of each fold's own choice,
        and the columns are those of the commonest.
        """
        case = self._cases[name]
        choices: dict[Key, list[Row]] = {}
        for ranking in self._rankings[name]:
            firsts: dict[Key, Row] = {}
            for row in ranking:
                if (value := key(row)) is not None and (*case, row["config_id"]) in self._on_eval:
                    firsts.setdefault(value, row)
            for value, row in firsts.items():
                choices.setdefault(value, []).append(row)
        count = len(self._rankings[name])
        return {key: self._shown(case, rows) for key, rows in choices.items() if len(rows) == count}

    def _shown(self, case: Case, choices: Sequence[Row]) -> Row:
        ids = [row["config_id"] for row in choices]
        commonest = choices[ids.index(Counter(ids).most_common(1)[0][0])]
        shown: Row = case._asdict() | {"part": self.answer.parts[-1]}
        shown |= {column: commonest[column] for column in CONFIG_COLUMNS}
        shown["loss"] = fmean(row["loss"] for row in choices)
        in_repeats = [self._on_eval[*case, own] for own in ids] * (self.record.repeats // len(ids))
        for rate in self.record.measures.rates:
            values = [row[rate][repeat] for repeat, row in enumerate(in_repeats)]
            is_known = None not in values
            shown[rate] = float(np.mean(values)) if is_known else None
            if len(values) > 1:
                shown[f"{rate}_sd"] = float(np.std(values, ddof=1)) if is_known else None
        return shown

    @cached_property
    def variants(self) -> list[Variant]:
        """Methods in the experiment's order, and strategies in the paper's, which is by name."""
        methods = list(self.record.experiment["methods"])
        return sorted(
            set(map(Variant.of, self.rows)),
            key=lambda v: (methods.index(v.method), v.matcher or "", v.strategy or ""),
        )

    @cached_property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(variant.method for variant in self.variants))

    def built_in(self, method: str) -> str | None:
        """The built-in method behind a name, if there is one."""
        settings = self.record.experiment["methods"][method]
        if "class" in settings or "scores" in settings:
            return None
        return settings.get("method", "raw" if "embeddings" in settings else method)

    def label(self, variant: Variant) -> str:
        """The method, with the matcher where the method has several."""
        is_swept = "matcher" in self._swept[variant.method]
        return method_label(variant.method) + (f", {variant.matcher}" if is_swept else "")

    def details(self, config: Config, but: Sequence[str] = ()) -> list[str]:
        """The settings that tell a configuration from its method's others, the dimension first."""
        sides = [str(config.dim)] * (2 if self.built_in(config.method) == "csa" else 1)
        size = [" \N{MULTIPLICATION SIGN} ".join(sides)] if config.dim and "dim" not in but else []
        swept = self._swept[config.method] - {"dim", *but}
        return size + [text for axis, text in config.settings().items() if axis in swept and text]

    @cached_property
    def _swept(self) -> dict[str, set[str]]:
        """The settings that vary within each method. Features count if they vary at all."""
        values: dict[tuple[str, str], set[str]] = {}
        for row in self.rows:
            for axis, text in Config.of(row).settings().items():
                values.setdefault((row["method"], axis), set()).add(text)
        features = {"features"} if self.has_several_features else set()
        return {
            method: features | {a for (m, a), own in values.items() if m == method and len(own) > 1}
            for method in self.methods
        }

    @cached_property
    def has_several_features(self) -> bool:
        return len({(r["features"], r["feature_params"]) for r in self.rows if r["features"]}) > 1

    @cached_property
    def rank(self) -> str | None:
        """The rank to feature: the one that chose, else the paper's, else 1. None without ranks."""
        rank = PAPERS_RANK if PAPERS_RANK in self.record.measures.rates else "rank1"
        rank = self.answer.select if higher_is_better(self.answer.select) else rank
        return rank if any(row[rank][0] is not None for row in self._on_eval.values()) else None
