"""One run of a sweep: find what is missing, fan it out, store it, and choose the winners."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cached_property
from typing import TYPE_CHECKING, Any

import tomli_w

from sweep.console import progress
from sweep.datasets.contact_sheet import contact_sheet
from sweep.digest import digest
from sweep.engine.cluster import Cluster
from sweep.engine.tiling import task_bytes, tile_limits
from sweep.metrics.simplex import WEIGHT_NAMES
from sweep.pipeline.continuity import images_table, record_for
from sweep.pipeline.fits import Fits
from sweep.pipeline.grid import Grid
from sweep.pipeline.plan import wanted_fusions
from sweep.pipeline.study import Study
from sweep.protocol.galleries import roles_table
from sweep.storage.blocks import Block
from sweep.storage.folder import Folder
from sweep.storage.inventory import SUPERSEDED, Inventory, block_file
from sweep.storage.rows import encode_table
from sweep.storage.scores import SCORES, SavedScores
from sweep.storage.stored import Stored
from sweep.storage.summary import SUMMARY_FILE, Summary
from sweep.tracking.store import Store

if TYPE_CHECKING:
    from sweep.pipeline.tree import Tree

WRITERS = 8  # object storage is slow for each file but takes many at once
Jobs = Iterator[tuple[Block, Any]]


class Run:
    """The caller holds the folder's lock. Every step can be cut off and taken up again."""

    def __init__(self, study: Study, folder: Folder, cluster: Cluster) -> None:
        self.study, self.folder, self.cluster = study, folder, cluster
        self.record = record_for(study, folder)
        self.fits = Fits(study, folder, self.record)
        self.grid: Grid = self.fits.grid()

    def complete(self) -> Stored:
        was_finished, self.record.finished = self.record.finished, None
        self._describe_inputs()
        self._settle_grid()
        self.record.members = self.grid.members
        self.record.save(self.folder)
        changed = self._fill("single", [self.grid.singles], self._single_jobs)
        fusions = wanted_fusions(self.grid, Stored(self.folder, self.record))
        changed |= self._fill("fusion", fusions, self._fusion_jobs)

        record, blocks = self.record, [block.key for block in (self.grid.singles, *fusions)]
        inputs = record.fingerprint, record.pixels, record.roles, record.probe_sets
        finished = digest(inputs, blocks, record.select, self.study.experiment.protocol.seed)
        is_saved = self.folder.read_json(SUMMARY_FILE) and (self.folder / SCORES).names()
        if changed or finished != was_finished or not is_saved:
            self._choose_winners()
        self.record.rows = {"single": len(self.grid.singles), "fusion": self.grid.fusion_rows}
        self.record.finished = finished
        self.record.save(self.folder)
        return Stored(self.folder, self.record)

    @cached_property
    def _tree(self) -> "Tree":
        from sweep.pipeline.tree import Tree  # compiled kernels, which a finished sweep never needs

        return Tree(
            self.study, self.cluster, self.fits.asked.configs.values(), self.study.probe_sets
        )

    def _describe_inputs(self) -> None:
        folder, dataset = self.folder, self.study.dataset
        self.record.save(folder)
        folder.write("experiment.toml", tomli_w.dumps(self.record.experiment).encode())
        if dataset:
            folder.write("images.parquet", encode_table(images_table(self.study)))
            folder.write("roles.parquet", encode_table(roles_table(dataset, self.study.splits)))
            if folder.local:  # faces are personal data, and stay on this machine
                folder.write("faces.png", contact_sheet(dataset))

    def _settle_grid(self) -> None:
        """Fit first, as only a fit shows how many dimensions a method has."""
        if unknown := self.fits.unknown():
            jobs = ((fit, self._tree.report_fit(*fit)) for fit in unknown)
            with progress("Eigenbases", len(unknown)) as advance:
                for fit, facts in self.cluster.completed(jobs):
                    self.fits.learn(*fit, facts)
                    advance(1)
            self.fits.save()
            self.grid = self.fits.grid()
        if (selection := self.fits.selection()) is not None:
            self.folder.write("selection.parquet", encode_table(selection))
        elif self.folder.exists("selection.parquet"):
            self.folder.move("selection.parquet", f"{SUPERSEDED}/selection.parquet")

    def _fill(
        self, table: str, wanted: list[Block], jobs: Callable[[Iterable[Block]], Jobs]
    ) -> bool:
        """Make a table hold exactly the wanted rows. Returns whether any had to be computed."""
        inventory = Inventory.take(self.folder, table, wanted)
        inventory.supersede()
        if self.folder.local:
            (self.folder.local / table).mkdir(exist_ok=True)
        if not inventory.missing:
            return False
        writing: set[Future[None]] = set()
        with (
            progress(f"{table.capitalize()} rows", inventory.missing_rows) as advance,
            ThreadPoolExecutor(WRITERS) as writers,
        ):
            for block, file in self.cluster.completed(jobs(self._by_repeat(inventory.missing))):
                writing.add(writers.submit(self.folder.write, block_file(table, block), file))
                written, writing = wait(
                    writing, None if len(writing) > WRITERS else 0, FIRST_COMPLETED
                )
                for write in written:
                    write.result()
                advance(len(block))
            for write in writing:
                write.result()
        return True

    def _by_repeat(self, blocks: list[Block]) -> Iterator[Block]:
        for repeat in self.study.repeats:
            for block in blocks:
                if str(repeat) in block.axes["repeat"]:
                    yield block.having(repeat=[str(repeat)])
            self._tree.leave(repeat)

    def _single_jobs(self, blocks: Iterable[Block]) -> Jobs:
        for block in blocks:
            yield from self._tree.single_rows(block, self.grid.configs)
        # The last tasks are on their way, so the driver has time on its hands.
        if store := Store.choose(self.study.experiment.mlflow.uri, self.folder.parent):
            store.warm_up()

    def _fusion_jobs(self, blocks: Iterable[Block]) -> Jobs:
        from sweep.pipeline.stages import fusion_rows
        from sweep.pipeline.tree import distinct

        def members(block: Block) -> dict[str, Any]:
            labels = (label for name in WEIGHT_NAMES for label in block.axes.get(name, ()))
            return {label: self.grid.configs[label] for label in labels}

        for block in blocks:
            repeat, probe_set = int(block.axes["repeat"][0]), block.axes["probe_set"][0]
            trials = self.study.trials(repeat, probe_set).trials
            scores = self._tree.scores(repeat, probe_set, members(block).values())
            for tile in block.tiles(tile_limits(block, len(trials), self.grid.fusion_rows)):
                configs = members(tile)
                memory = task_bytes(len(configs), len(trials)) + 300 * len(tile)
                inputs = tile, configs, self.record.measures, trials.parts
                scored = distinct(scores[config] for config in configs.values())
                what = f"Fusing {', '.join(c.config_id for c in configs.values())}"
                yield tile, self.cluster.call(fusion_rows, what, memory, *inputs, *scored)

    def _choose_winners(self) -> None:
        from sweep.evaluation.assessment import Contest
        from sweep.pipeline.tree import distinct

        study, record, stored = self.study, self.record, Stored(self.folder, self.record)
        contests: dict[str, Contest] = {}
        figures: dict[tuple[int, str], Any] = {}

        def jobs() -> Iterator[tuple[tuple[int, str, bool], Any]]:
            for repeat in study.repeats:
                for name in study.probe_sets:
                    named = study.trials(repeat, name)
                    if repeat == 0:
                        contests[name] = Contest(
                            stored.ranking(name).winners(), record, record.select, named.trials
                        )
                    scored = distinct(
                        self._tree.scores(repeat, name, contests[name].configs).values()
                    )
                    what, memory = f"Assessing the winners of {name}", 120 * len(named.trials)
                    assessed = self.cluster.call(
                        contests[name].assess, what, memory, named.trials, *scored
                    )
                    yield (repeat, name, False), assessed
                    yield from (((repeat, name, True), scores) for scores in scored)
                self._tree.leave(repeat)

        with progress("Winners", len(study.repeats) * len(study.probe_sets)) as advance:
            for (repeat, name, are_scores), value in self.cluster.completed(jobs()):
                saved = SavedScores(self.folder, record, repeat, name)
                if are_scores:
                    for config, scores in value.items():
                        saved.save(config, scores)
                else:
                    saved.save_trials(study.trials(repeat, name))
                    figures[repeat, name] = value
                    advance(1)
        outcomes = {
            n: c.outcome([figures[r, n] for r in study.repeats]) for n, c in contests.items()
        }
        answer = Summary(
            select=record.select,
            across=False,
            parts=record.parts,
            repeats=record.repeats,
            probe_sets=outcomes,
        )
        self.folder.write(SUMMARY_FILE, answer.model_dump_json().encode())
