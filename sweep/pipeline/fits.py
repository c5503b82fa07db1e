"""`fits.json`: what fitting revealed, so that a plan can know it without fitting again."""

import json
from typing import Any

import pyarrow as pa

from sweep.datasets.arrow import arrow_array
from sweep.digest import digest
from sweep.pipeline import NUMERICS
from sweep.pipeline.grid import Grid
from sweep.pipeline.study import Study
from sweep.storage.configs import Config
from sweep.storage.folder import Folder
from sweep.storage.record import Record

FITS = "fits.json"


class Fits:
    """For each repeat, the most dimensions that a method has, and any `picks`.

    This is asked of nested methods and of users' own, at their largest dimension.
    """

    def __init__(self, study: Study, folder: Folder, record: Record) -> None:
        self.study, self.folder, self.record = study, folder, record
        self.facts: dict[str, dict[str, Any]] = folder.read_json(FITS) or {}
        self.asked = Grid(study, {})

    def grid(self) -> Grid:
        """The grid as far as it is known. A dimension stays only if every repeat can give it."""
        most: dict[tuple[str, str], int] = {}
        for repeat, config in self._largest():
            if facts := self.facts.get(self._key(repeat, config)):
                key = config.method, config.params
                most[key] = min(facts["most"], most.get(key, facts["most"]))
        return Grid(self.study, most)

    def unknown(self) -> list[tuple[int, Config]]:
        """The fits that must run before the grid is certain."""
        return [
            (repeat, config)
            for repeat, config in self._largest()
            if not (facts := self.facts.get(self._key(repeat, config)))
            or ("picks" in facts and len(facts["picks"]) < min(config.dim or 0, facts["most"]))
        ]

    def learn(self, repeat: int, config: Config, facts: dict[str, Any]) -> None:
        self.facts[self._key(repeat, config)] = facts

    def save(self) -> None:
        self.folder.write(FITS, json.dumps(self.facts).encode())

    def selection(self) -> pa.Table | None:
        """A row for each step of each forward selection. Components count from 1."""
        rows = []
        for repeat, config in self._largest():
            facts = self.facts[self._key(repeat, config)]
            steps = zip(
                facts.get("picks", [])[: config.dim], facts.get("criterion", []), strict=False
            )
            for step, (pick, value) in enumerate(steps, 1):
                rows.append(
                    (repeat, config.method, config.params, facts["most"], step, pick + 1, value)
                )
        names = ["repeat", "method", "params", "pool", "step", "component", "criterion"]
        return pa.table(list(map(arrow_array, zip(*rows, strict=True))), names) if rows else None

    def _largest(self) -> list[tuple[int, Config]]:
        methods = self.study.experiment.methods
        largest = {
            (config.method, config.params): config
            for name, configs in self.asked.by_method.items()
            if methods[name].describe(name).nested or methods[name].dim_param
            for config in configs
        }
        return [(repeat, config) for repeat in self.study.repeats for config in largest.values()]

    def _key(self, repeat: int, config: Config) -> str:
        inputs = self.record.pixels, self.record.roles[repeat]
        origin = self.study.origins.get(config.method)
        return digest(
            NUMERICS, *inputs, config.method, config.params, origin and [origin, config.dim]
        )
