"""What a sweep consists of and what is left to do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sweep.datasets.problems import counted
from sweep.pipeline.expansion import grids_of
from sweep.pipeline.fits import Fits
from sweep.pipeline.grid import Grid
from sweep.pipeline.members import wanted_fusions
from sweep.pipeline.output import Output
from sweep.pipeline.study import Study
from sweep.storage.folder import Folder
from sweep.storage.stored import Stored


@dataclass(frozen=True)
class Plan:
    """Print it, or read its counts. Rows left are upper bounds until the methods are fitted."""

    grids: Sequence[Grid]
    folder: Folder
    single_rows_left: int
    fusion_rows_left: int

    @classmethod
    def of(cls, study: Study, folder: Folder) -> "Plan":
        asked, output = grids_of(study), Output(study, folder)
        record, fits = output.record, Fits(folder, output.record)
        grids = [fits.trimmed(grid) for grid in asked]
        singles = output.inventory("single", [grid.singles(record) for grid in grids])
        fusions_left = sum(grid.fusion_rows for grid in grids)
        are_members_known = study.experiment.fusion.best_members is None or not (
            singles.missing or singles.has_strays
        )
        if output.earlier and (folder / "fusion").names() and are_members_known:
            as_stored = record.model_copy(update={"format": output.earlier.format})
            wanted = wanted_fusions(grids, Stored(folder, as_stored))
            fusions_left = output.inventory("fusion", wanted).missing_rows
        return cls(grids, folder, singles.missing_rows, fusions_left)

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
            ("Results", str(self.folder)),
        ]
        return "\n".join(f"{heading:<9}{text}" for heading, text in lines)

    __repr__ = __str__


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
