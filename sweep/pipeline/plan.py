"""What a sweep consists of and what is left to do."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sweep.datasets.problems import counted
from sweep.pipeline.capacity import gigabytes, obstacle, require_room
from sweep.pipeline.costs import Cost, Left
from sweep.pipeline.fits import Fits
from sweep.pipeline.grid import Grid
from sweep.pipeline.members import wanted_fusions
from sweep.pipeline.output import Output
from sweep.storage.blocks import Block
from sweep.storage.configs import Config
from sweep.storage.folder import Folder
from sweep.storage.record import Record, enrol_label
from sweep.storage.stored import Stored

_UNITS = (86_400, "days"), (3600, "hours"), (60, "minutes"), (1, "seconds")


@dataclass(frozen=True)
class Plan:
    """Print it, or read its counts. Rows left are upper bounds until the methods are fitted."""

    grids: Sequence[Grid]
    folder: Folder
    single_rows_left: int
    fusion_rows_left: int
    cost: Cost  # of what is left

    @classmethod
    def of(cls, asked: Sequence[Grid], folder: Folder) -> "Plan":
        output = Output(asked[0].study, folder)
        record, fits = output.record, Fits(folder, output.record)
        grids = [fits.trimmed(grid) for grid in asked]
        singles = output.inventory("single", [grid.singles(record) for grid in grids])
        fusions_left = [grid.fusion_rows for grid in grids]
        are_members_known = output.study.experiment.fusion.best_members is None or not (
            singles.missing or singles.has_strays
        )
        if output.earlier and (folder / "fusion").names() and are_members_known:
            layout = {"format": output.earlier.format, "members": output.earlier.members}
            as_stored = record.model_copy(update=layout)
            wanted = wanted_fusions(grids, Stored(folder, as_stored))
            missing = output.inventory("fusion", wanted).missing
            fusions_left = [sum(map(len, _of_grid(missing, grid))) for grid in grids]
        left = [
            Left(_missing_shares(singles.missing, grid, record), rows / (grid.fusion_rows or 1))
            for grid, rows in zip(grids, fusions_left, strict=True)
        ]
        return cls(grids, folder, singles.missing_rows, sum(fusions_left), Cost.of(grids, left))

    @property
    def single_rows(self) -> int:
        return sum(grid.single_rows for grid in self.grids)

    @property
    def fusion_rows(self) -> int:
        return sum(grid.fusion_rows for grid in self.grids)

    def __str__(self) -> str:
        study = self.grids[0].study
        left = f"{self.single_rows_left:,} single, {self.fusion_rows_left:,} fusion"
        lines = [
            ("Sweep", study.experiment.name),
            ("Data", study.inputs.description),
            *study.inputs.design.lines(),
            *_grid_lines(max(self.grids, key=lambda grid: len(grid.configs))),
            ("Rows", f"{self.single_rows:,} single, {self.fusion_rows:,} fusion"),
            ("Left", left if self.single_rows_left or self.fusion_rows_left else "nothing"),
            *_cost_lines(self.cost),
            ("Results", str(self.folder)),
        ]
        return "\n".join(f"{heading:<9}{text}" for heading, text in lines)

    __repr__ = __str__


def require_room_for(grids: Sequence[Grid], folder: Folder) -> None:
    """Refuse what this machine cannot hold. The folder is read only if the whole sweep cannot."""
    if obstacle(Cost.of(grids, [Left.everything(grid) for grid in grids])):
        require_room(Plan.of(grids, folder).cost)


def _of_grid(blocks: Sequence[Block], grid: Grid) -> list[Block]:
    return [block for block in blocks if block.axes["enrol"][0] == enrol_label(grid.enrol)]


def _missing_shares(missing: Sequence[Block], grid: Grid, record: Record) -> dict[Config, float]:
    """For each configuration that lacks rows, the share of its rows that it lacks."""
    rows = Counter[str]()
    for block in _of_grid(missing, grid):
        rows.update(dict.fromkeys(block.axes["config"], len(block) // len(block.axes["config"])))
    each = grid.single_rows / len(grid.configs)
    return {
        config: lacks / each for config in grid.configs if (lacks := rows[record.label(config)])
    }


def _cost_lines(cost: Cost) -> Iterator[tuple[str, str]]:
    if not cost.seconds:
        return
    length, unit = next(pair for pair in _UNITS if cost.seconds >= 2 * pair[0])
    count = float(f"{cost.seconds / length:.2g}")
    yield "Time", f"about {count:,g} {unit} of processor time, which the cores share"
    spills = f", of which {gigabytes(cost.stored)} can spill to disk" if cost.stored > 1e8 else ""
    yield "Memory", f"about {gigabytes(cost.memory)}{spills}"


def _grid_lines(grid: Grid) -> Iterator[tuple[str, str]]:
    has_chains = any(grid.study.experiment.features.values())
    for method, configs in grid.by_method.items():
        text = f"{method}: {counted(len(configs), 'configuration')}"
        if dims := sorted({config.dim for config in configs if config.dim}):
            text += (
                f", dimensions {dims[0]} to {dims[-1]}" if dims[1:] else f", dimension {dims[0]}"
            )
        if has_chains and (chains := dict.fromkeys(c.features for c in configs if c.features)):
            text += f", on {', '.join(chains)}"
        yield "Method", text
    if grid.members:
        fusions = counted(grid.fusions_per_case, "fusion")
        yield "Fusion", f"{' + '.join(grid.members)}: {fusions} for each probe set"
