"""What "best" means: one total order on dev, averaged over repeats.

It goes by the metric, then rank-1, then the smaller dimensions, then `config_id`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Flags, Floats
from sweep.errors import SweepError, suggest
from sweep.metrics.names import cannot_choose, higher_is_better
from sweep.protocol.scenario import Case
from sweep.storage.blocks import Block
from sweep.storage.configs import Config, System
from sweep.storage.fusion_means import FusionMeans
from sweep.storage.record import Record
from sweep.storage.rows import block_weights, member_axes
from sweep.storage.single_means import SingleMeans

Row = dict[str, Any]
Columns = Mapping[str, NDArray[Any]]
"""`norm`, and `alpha`, `alpha_dim`, `alpha_config_id` and so on, as arrays that broadcast."""

DECIMALS = 12  # means are rounded, so that the order of summing cannot break a tie
READERS = 4


def mean(column: str) -> str:
    """SQL for a mean over repeats."""
    return f"round(avg({column}), {DECIMALS})"


@dataclass(frozen=True)
class Ranking:
    """Orders configurations by their means over some cases and repeats.

    Its rows have a configuration's columns, `rank1`, and as `loss` the metric, negated where
    higher is better. A configuration that lacks one of the scenarios is left out.
    """

    single_means: SingleMeans
    fusion_means: Callable[[Sequence[tuple[Case, int]]], FusionMeans]
    record: Record
    metric: str
    cases: Sequence[Case]
    repeats: Sequence[int]

    def __post_init__(self) -> None:
        if self.metric not in (rates := self.record.measures.rates):
            raise SweepError(f"'{self.metric}' was not measured. {suggest(self.metric, rates)}")

    def singles(self) -> list[Row]:
        """The single configurations, best first."""
        return self._singles

    def fusions(self, most: int, keep: Callable[[Columns], Flags] | None = None) -> list[Row]:
        """The best fusions, of those that `keep` flags. The first has how many `tied` with it.

        Fusions that differ only in a member of weight zero count once.
        """
        leaders: dict[Any, tuple[tuple[Any, ...], Row]] = {}
        least, tied, cutoff = np.inf, 0, np.inf
        for tile, loss in self._losses(keep):
            if not (lowest := np.fmin.reduce(loss, axis=None)) <= cutoff:
                continue
            if lowest <= least:
                ties = int(np.count_nonzero((loss == lowest) & self._counts_once(tile)))
                least, tied = lowest, ties + (tied if lowest == least else 0)
            contenders = loss <= (lowest if most == 1 else cutoff)
            for identity, standing, row in self._best_of(tile, loss, contenders, most):
                if identity not in leaders or standing < leaders[identity][0]:
                    leaders[identity] = standing, row
            leaders = dict(sorted(leaders.items(), key=lambda item: item[1][0])[:most])
            if len(leaders) == most:
                cutoff = list(leaders.values())[-1][1]["loss"]
        rows = [row for _, row in leaders.values()]
        return [rows[0] | {"tied": tied}, *rows[1:]] if rows else []

    def winners(self) -> list[Row]:
        """Each method's best configuration, best first, then the best fusion if there is one."""
        by_method: dict[str, list[Row]] = {}
        for row in self.singles():
            by_method.setdefault(row["method"], []).append(row)
        winners = [
            rows[0] | {"tied": sum(row["loss"] == rows[0]["loss"] for row in rows)}
            for rows in by_method.values()
        ]
        return winners + (self.fusions(1) if self.record.members else [])

    @cached_property
    def _singles(self) -> list[Row]:
        rows = self.single_means.of(self.metric, self.cases, self.repeats)
        if not rows or rows[0]["loss"] is None:
            raise SweepError(cannot_choose(self.metric))
        losses = self._as_loss(np.array([row["loss"] for row in rows]))
        rates = _rank1(np.array([row["rank1"] for row in rows], np.float64))
        for row, loss, rank1 in zip(rows, losses.tolist(), rates.tolist(), strict=True):
            row |= {"loss": loss, "rank1": rank1}
        return sorted(
            rows, key=lambda r: (r["loss"], -r["rank1"], r["dim"] or np.inf, r["config_id"])
        )

    @cached_property
    def _means(self) -> FusionMeans:
        return self.fusion_means([(case, repeat) for case in self.cases for repeat in self.repeats])

    @cached_property
    def _configs(self) -> dict[str, Config]:
        return {self.record.label(config): config for config in map(Config.of, self.singles())}

    def _as_loss(self, means: Floats) -> Floats:
        return np.round(-means if higher_is_better(self.metric) else means, DECIMALS)

    def _losses(self, keep: Callable[[Columns], Flags] | None) -> Iterator[tuple[Block, Floats]]:
        """Each tile that has a wanted fusion, with NaN for the others."""

        def read(tile: Block) -> Floats | None:
            wanted = keep(self._columns(tile)) if keep else np.True_
            if not wanted.any():
                return None
            return np.where(wanted, self._as_loss(self._means.mean(tile, self.metric)), np.nan)

        tiles = self._means.tiles
        with ThreadPoolExecutor(READERS) as readers:
            for start in range(0, len(tiles), 2 * READERS):
                some = tiles[start : start + 2 * READERS]
                for tile, loss in zip(some, readers.map(read, some), strict=True):
                    if loss is not None:
                        yield tile, loss

    def _columns(self, tile: Block) -> Columns:
        columns = {"norm": _along(tile, "norm", tile.axes["norm"])}
        for member, weights in zip(member_axes(tile), block_weights(tile).T, strict=True):
            configs = [self._configs[label] for label in tile.axes[member]]
            columns[member] = _along(tile, "weights", weights)
            columns[f"{member}_dim"] = _along(tile, member, [c.dim or 0 for c in configs])
            columns[f"{member}_config_id"] = _along(tile, member, [c.config_id for c in configs])
        return columns

    @cached_property
    def _representatives(self) -> dict[str, str]:
        """For each member, one configuration that stands for all where its weight is zero."""
        return {m: min(self._means.shared_labels(m)) for m in member_axes(self._means.tiles[0])}

    def _counts_once(self, tile: Block) -> Flags:
        counts, columns = np.ones(tile.shape, bool), self._columns(tile)
        for member, label in self._representatives.items():
            stands_for_all = _along(tile, member, [own == label for own in tile.axes[member]])
            counts &= (columns[member] > 0) | stands_for_all
        return counts

    def _best_of(
        self, tile: Block, loss: Floats, contenders: Flags, most: int
    ) -> Iterator[tuple[Any, tuple[Any, ...], Row]]:
        """The active system, sort key and row of the best `most` contenders, and of any ties."""
        columns, members = self._columns(tile), member_axes(tile)
        weights = block_weights(tile).tolist()
        used_dims = sum((columns[m] > 0) * columns[f"{m}_dim"] for m in members)
        all_dims = sum(columns[f"{m}_dim"] for m in members)
        keys = loss, -_rank1(self._means.mean(tile, "rank1")), used_dims, all_dims
        standings = np.array([np.broadcast_to(key, tile.shape)[contenders] for key in keys])
        cells, seen, last = np.argwhere(contenders), set[System](), None
        for place in np.lexsort(standings[::-1]):
            standing = standings[:, place].tolist()
            if len(seen) >= most and standing != last:
                return
            norm, *choices, weight = cells[place]
            chosen = (self._configs[tile.axes[m][i]] for m, i in zip(members, choices, strict=True))
            system = System(tuple(chosen), tuple(weights[weight]), tile.axes["norm"][norm])
            row = system.columns() | {"loss": standing[0], "rank1": -standing[1]}
            seen.add(identity := system.active())
            last = standing
            yield identity, (*standing, row["config_id"]), row


def same_members(fusion: Mapping[str, Any]) -> Callable[[Columns], Flags]:
    """For `Ranking.fusions`: those that have a row's `alpha_config_id` and so on."""

    def keep(columns: Columns) -> Flags:
        flags = np.ones(1, bool)
        for name in (name for name in fusion if name.endswith("_config_id")):
            flags = flags & (columns[name] == fusion[name])
        return flags

    return keep


def _rank1(means: Floats) -> Floats:
    """Trials without ranks tie at 0."""
    return np.nan_to_num(np.round(means, DECIMALS))


def _along(tile: Block, axis: str, values: Any) -> NDArray[Any]:
    return np.reshape(values, [-1 if name == axis else 1 for name in tile.axes])
