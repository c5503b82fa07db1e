"""What a sweep consists of and what is left to do."""

from dataclasses import dataclass

from sweep.datasets.problems import counted
from sweep.pipeline.continuity import record_for
from sweep.pipeline.fits import Fits
from sweep.pipeline.grid import Grid
from sweep.pipeline.study import Study
from sweep.storage.blocks import Block
from sweep.storage.folder import Folder
from sweep.storage.inventory import Inventory
from sweep.storage.stored import Stored


def wanted_fusions(grid: Grid, stored: Stored) -> list[Block]:
    """A block for each probe set. Choosing the best members needs all single rows to be stored."""
    count, blocks = grid.study.experiment.fusion.best_members, []
    for probe_set in grid.study.probe_sets if grid.members else ():
        chosen = grid.by_method
        if count is not None:
            ranked, chosen = stored.ranking(probe_set).singles(), {}
            for method in grid.members:
                best = set([row["config_id"] for row in ranked if row["method"] == method][:count])
                chosen[method] = [c for c in grid.by_method[method] if c.config_id in best]
        blocks.append(grid.fusions(probe_set, chosen))
    return blocks


@dataclass(frozen=True)
class Plan:
    """Print it, or read its counts. Rows left are upper bounds until the methods are fitted."""

    grid: Grid
    folder: Folder
    single_rows_left: int
    fusion_rows_left: int

    @classmethod
    def of(cls, study: Study, folder: Folder) -> "Plan":
        record = record_for(study, folder)
        grid = Fits(study, folder, record).grid()
        singles, fusions_left = Inventory.take(folder, "single", [grid.singles]), grid.fusion_rows
        settled = not (singles.missing or singles.unwanted or singles.unreadable)
        if (folder / "fusion").names() and (
            settled or study.experiment.fusion.best_members is None
        ):
            wanted = wanted_fusions(grid, Stored(folder, record))
            fusions_left = Inventory.take(folder, "fusion", wanted).missing_rows
        return cls(grid, folder, singles.missing_rows, fusions_left)

    @property
    def single_rows(self) -> int:
        return len(self.grid.singles)

    @property
    def fusion_rows(self) -> int:
        return self.grid.fusion_rows

    def __str__(self) -> str:
        grid, study = self.grid, self.grid.study
        lines = [("Sweep", study.experiment.name), ("Data", study.description), *self._roles()]
        for method, configs in grid.by_method.items():
            dims = sorted({config.dim for config in configs if config.dim})
            span = (
                f", dimensions {dims[0]} to {dims[-1]}"
                if len(dims) > 1
                else "".join(f", dimension {d}" for d in dims)
            )
            lines.append(("Method", f"{method}: {counted(len(configs), 'configuration')}{span}"))
        if grid.members:
            fusions = counted(grid.fusions_per_set, "fusion")
            lines.append(("Fusion", f"{' + '.join(grid.members)}: {fusions} for each probe set"))
        lines.append(("Rows", f"{self.single_rows:,} single, {self.fusion_rows:,} fusion"))
        left = f"{self.single_rows_left:,} single, {self.fusion_rows_left:,} fusion"
        lines.append(
            ("Left", left if self.single_rows_left or self.fusion_rows_left else "nothing")
        )
        lines.append(("Results", str(self.folder)))
        return "\n".join(f"{heading:<9}{text}" for heading, text in lines)

    __repr__ = __str__

    def _roles(self) -> list[tuple[str, str]]:
        study, lines = self.grid.study, []
        for split in study.splits[:1]:
            repeats = f", {len(study.splits)} repeats" if len(study.splits) > 1 else ""
            training = (
                f"{len(split.train):,} images of {counted(split.train_labels.max() + 1, 'subject')}"
            )
            lines.append(
                (
                    "Gallery",
                    f"{len(split.gallery):,} images of {len(split.subjects):,} subjects{repeats}",
                )
            )
            lines.append(
                ("Training", training if study.experiment.protocol.train else "the gallery")
            )
        for name in study.probe_sets:
            trials = study.trials(0, name).trials
            held = int(trials.held_out[trials.owners].sum())
            parts = f" ({len(trials.owners) - held:,} dev, {held:,} eval)" if held else ""
            lines.append(("Probes", f"{name}: {len(trials.owners):,}{parts}"))
        return lines
