"""`fits.json`: what fitting revealed, so that a plan can know it without fitting again."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow as pa

from sweep.datasets.arrow import arrow_array
from sweep.digest import digest
from sweep.pipeline import NUMERICS
from sweep.pipeline.grid import Grid
from sweep.protocol.scenario import Roles
from sweep.storage.configs import Config
from sweep.storage.folder import Folder
from sweep.storage.record import Record

FITS = "fits.json"


def fit_of(config: Config, dim: int | None) -> Config:
    """The part of a configuration that decides its basis, at this dimension."""
    return _fit(config.method, dim, config.params, config.features, config.feature_params)


@lru_cache(maxsize=2**16)
def _fit(method: str, dim: int | None, params: str, features: str | None, steps: str) -> Config:
    return Config(method, dim, params=params, features=features, feature_params=steps)


def largest_dims(configs: Iterable[Config]) -> dict[Config, int | None]:
    """For each fit without its dimension, the largest that some configuration has."""
    return {fit_of(c, None): c.dim for c in sorted(configs, key=lambda c: c.dim or 0)}


def fit_serving(config: Config, is_nested: bool, largest: Mapping[Config, int | None]) -> Config:
    """What is fitted for a configuration: for a nested method, its largest dimension."""
    return fit_of(config, largest[fit_of(config, None)] if is_nested else config.dim)


class TrialFit(NamedTuple):
    """A fit at its largest dimension, which shows how many the training data can give."""

    fit: Config
    roles: Roles
    repeat: int


class Fits:
    """The most dimensions that each nested or user's method has, and any forward selection."""

    def __init__(self, folder: Folder, record: Record) -> None:
        self._folder, self._record = folder, record
        self._facts: dict[str, dict[str, Any]] = folder.read_json(FITS) or {}

    def unknown(self, grid: Grid) -> list[TrialFit]:
        """The fits that must run before the grid is certain."""
        return [
            trial
            for trial in _trials(grid)
            if not (facts := self._facts.get(self._key(trial)))
            or ("picks" in facts and len(facts["picks"]) < min(trial.fit.dim or 0, facts["most"]))
        ]

    def learn(self, trial: TrialFit, facts: dict[str, Any]) -> None:
        self._facts[self._key(trial)] = facts

    def save(self) -> None:
        self._folder.write(FITS, json.dumps(self._facts).encode())

    def trimmed(self, grid: Grid) -> Grid:
        """A dimension stays only if every repeat can give it, as far as that is known."""
        most: dict[Config, int] = {}
        for trial, facts in self._known(grid):
            family = fit_of(trial.fit, None)
            most[family] = min(facts["most"], most.get(family, facts["most"]))
        beyond: dict[Config, set[int]] = {}
        for config in grid.configs:
            if config.dim and config.dim > most.get(family := fit_of(config, None), config.dim):
                beyond.setdefault(family, set()).add(config.dim)
        for family, dims in beyond.items():
            grid.tell_of_dims(family.method, sorted(dims), most[family])
        trimmed = grid.without(
            {c for c in grid.configs if c.dim in beyond.get(fit_of(c, None), ())}
        )
        trimmed.require_configs()
        return trimmed

    def selection(self, grids: Sequence[Grid]) -> pa.Table | None:
        """A row for each step of each forward selection on dev. Components count from 1."""
        rows = []
        for grid in grids:
            on_dev = {
                scenario.matchups[0].roles for scenario in grid.scenarios if scenario.matchups
            }
            for (fit, roles, repeat), facts in self._known(grid):
                picks = facts.get("picks", [])[: fit.dim] if roles in on_dev else []
                rows += [
                    {"repeat": repeat, "method": fit.method, "params": fit.params}
                    | {"pool": facts["most"], "step": step + 1, "component": pick + 1}
                    | {"criterion": facts["criterion"][step], "enrol": grid.enrol}
                    | {"features": fit.features, "feature_params": fit.feature_params}
                    for step, pick in enumerate(picks)
                ]
        if not rows:
            return None
        columns = {name: arrow_array([row[name] for row in rows]) for name in rows[0]}
        return pa.table(columns | {"enrol": columns["enrol"].cast(pa.int64())})

    def _known(self, grid: Grid) -> Iterator[tuple[TrialFit, dict[str, Any]]]:
        found = ((trial, self._facts.get(self._key(trial))) for trial in _trials(grid))
        return ((trial, facts) for trial, facts in found if facts)

    def _key(self, trial: TrialFit) -> str:
        fit, origin = trial.fit, self._record.origins.get(trial.fit.lineage)
        # What a user's transformer gives depends on the dimension that it was asked for.
        identity = fit.config_id if origin else fit_of(fit, None).config_id
        return digest(NUMERICS, self._record.pixels, trial.roles.key, identity, origin)


def _trials(grid: Grid) -> Iterator[TrialFit]:
    study = grid.study
    fits = [
        fit_of(family, dim)
        for family, dim in largest_dims(grid.configs).items()
        if study.methods[family.method].nested or study.experiment.methods[family.method].dim_param
    ]
    repeats = {m.roles: scenario.repeat for scenario in grid.scenarios for m in scenario.matchups}
    return (TrialFit(fit, roles, repeat) for roles, repeat in repeats.items() for fit in fits)
