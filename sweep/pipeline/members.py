"""Which configurations are fused."""

from collections.abc import Sequence

from sweep.pipeline.grid import Grid
from sweep.protocol.scenario import Case
from sweep.storage.blocks import Block
from sweep.storage.configs import Config
from sweep.storage.stored import Stored


def wanted_fusions(grids: Sequence[Grid], stored: Stored) -> list[Block]:
    """The fusions of each case. Choosing the best members needs all single rows to be stored."""
    record, blocks = stored.record, []
    repeats = range(record.repeats)
    together = [[repeat] for repeat in repeats] if record.chooses_each_repeat else [list(repeats)]
    for grid in (grid for grid in grids if grid.members):
        for case in grid.cases:
            blocks += [
                grid.fusions(record, case, some, _members(grid, stored, case, some[0]))
                for some in together
            ]
    return blocks


def _members(grid: Grid, stored: Stored, case: Case, repeat: int) -> dict[str, list[Config]]:
    if (count := grid.study.experiment.fusion.best_members) is None:
        return grid.by_method
    ranked, chosen = stored.ranking(case, repeat=repeat).singles(), {}
    for method in grid.members:
        best = set([row["config_id"] for row in ranked if row["method"] == method][:count])
        chosen[method] = [config for config in grid.by_method[method] if config.config_id in best]
    return chosen
