"""One run of a sweep, phase by phase. Every phase can be cut off and taken up again."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any

from sweep.console import progress
from sweep.errors import SweepError, some
from sweep.pipeline.fits import Fits, TrialFit, fit_of
from sweep.pipeline.grid import Grid
from sweep.pipeline.members import wanted_fusions
from sweep.pipeline.output import Output
from sweep.pipeline.study import Study
from sweep.pipeline.tiling import task_bytes, tile_limits
from sweep.protocol.scenario import Case, Scenario
from sweep.runner import Failure, Handle, Runner
from sweep.storage.blocks import Block
from sweep.storage.configs import Config
from sweep.storage.drop_box import DropBox, drop_box, run_and_drop
from sweep.storage.record import FailedConfig, enrol_of
from sweep.storage.rows import member_axes
from sweep.storage.stored import Stored

if TYPE_CHECKING:
    from sweep.evaluation.regression import Regression
    from sweep.pipeline.graph import Graph

Jobs = Iterator[tuple[Block, Handle]]


class Run:
    """The caller holds the folder's lock.

    Args:
        asked: the study's grids, before any fit has shown what the data can give.
    """

    def __init__(self, asked: Sequence[Grid], output: Output, runner: Runner) -> None:
        self.asked, self.output, self.runner = asked, output, runner
        self.study: Study = asked[0].study
        self.record = output.record
        self._configs = {self.record.label(c): c for grid in asked for c in grid.configs}

    def complete(self) -> Stored:
        if not self.output.earlier:
            self.runner.start()  # there is work for certain, and workers take long to load
        self.output.open()
        grids = self._fit()
        grids = self._single_rows(grids)
        fusions = wanted_fusions(grids, self.output.stored())
        self._fusion_rows(fusions)
        self._winners(grids, fusions)
        return self.output.stored()

    def _fit(self) -> list[Grid]:
        """Returns the grids less the dimensions that the training data turns out not to give.

        A fit that fails is passed over here, and is reported with its configurations' rows.
        """
        fits = Fits(self.output.folder, self.record)
        if unknown := [trial for grid in self.asked for trial in fits.unknown(grid)]:
            with progress("Eigenbases", len(unknown)) as advance:
                for trial, facts in self.runner.attempted(self._fit_jobs(unknown)):
                    if not isinstance(facts, Failure):
                        fits.learn(trial, facts)
                    advance(1)
            self.output.note_reads(self.runner.reads)
            fits.save()
        self.output.selection = fits.selection(self.asked)
        return [fits.trimmed(grid) for grid in self.asked]

    def _single_rows(self, grids: list[Grid]) -> list[Grid]:
        """Returns the grids less the configurations that failed."""
        missing = self.output.make_room("single", [grid.singles(self.record) for grid in grids])
        results = self.runner.attempted(self._single_jobs(missing, grids))
        if suspects := [block for block, _ in self._store("single", missing, results)]:
            grids = self._without_failed(grids, suspects)
            self.output.make_room("single", [grid.singles(self.record) for grid in grids])
        self.record.members = next((grid.members for grid in grids if grid.members), [])
        return grids

    def _without_failed(self, grids: list[Grid], suspects: list[Block]) -> list[Grid]:
        """A task serves several configurations, so each of a failed task's is tried alone."""
        failed: dict[tuple[int | None, Config], Failure] = {}

        def identity(block: Block) -> tuple[int | None, Config]:
            return self._scenarios(block)[0].case.enrol, self._configs[block.axes["config"][0]]

        def retried(blocks: Iterable[Block]) -> Iterator[tuple[Block, Failure]]:
            jobs = (
                job
                for block in blocks
                if identity(block) not in failed
                for job in self._graph.apart().single_rows(
                    block, self._configs, self._scenarios(block)
                )
            )
            return self._store("single", suspects, self.runner.attempted(jobs))

        if self._graph.streamed:  # one stream fails them all, and each try runs its chain again
            families = (own for suspect in suspects for own in self._by_family(suspect))
            suspects = [block for block, _ in retried(families)]
        for block, failure in retried(
            own for suspect in suspects for own in suspect.tiles({"config": 1})
        ):
            failed.setdefault(identity(block), failure)
        self._graph = self._graph.apart()  # the failed tasks' nodes would fail sound ones again
        self.record.failed = [
            FailedConfig(config_id=c.config_id, title=c.title(), enrol=g.enrol, reason=why.reason)
            for g in grids
            for c in g.configs
            if (why := failed.get((g.enrol, c)))
        ]
        grids = [g.without({c for enrol, c in failed if enrol == g.enrol}) for g in grids]
        if not all(grid.configs for grid in grids):
            first = next(iter(failed.values()))
            raise SweepError(f"No configuration is left. {self.record.failures()}") from first.cause
        return grids

    def _by_family(self, block: Block) -> Iterator[Block]:
        """The block cut into those of one method on one chain."""
        labels: dict[Config, list[str]] = {}
        for label in block.axes["config"]:
            labels.setdefault(fit_of(self._configs[label], None), []).append(label)
        return (block.having(config=own) for own in labels.values())

    def _fusion_rows(self, wanted: list[Block]) -> None:
        missing = self.output.make_room("fusion", wanted)
        if not missing:
            return
        with drop_box(self.output.folder) as box:
            jobs = self._fusion_jobs(missing, sum(map(len, wanted)), box)
            for _, failure in list(self._store("fusion", missing, self.runner.attempted(jobs))):
                raise SweepError(f"{failure.reason}\nThe other rows are kept.") from failure.cause

    def _winners(self, grids: list[Grid], fusions: list[Block]) -> None:
        blocks = [*(grid.singles(self.record) for grid in grids), *fusions]
        if self.output.has_winners_of(blocks):
            return self.output.finish(blocks)
        from sweep.pipeline.winners import choose_and_save_winners

        self.output.begin()
        summary = choose_and_save_winners(
            self.output.stored(), self._graph, self._regressions(grids)
        )
        self.output.note_reads(self.runner.reads)
        self.output.finish(blocks, summary)

    @cached_property
    def _graph(self) -> "Graph":
        self.runner.start()  # its workers load their libraries while this process does
        # This loads numba, which a sweep that is finished already never needs.
        from sweep.pipeline.graph import Graph

        return Graph(self.study, self.runner, self._configs.values())

    def _store(
        self, table: str, missing: list[Block], results: Iterable[tuple[Block, Any]]
    ) -> Iterator[tuple[Block, Failure]]:
        """Write each block's file as it comes, and yield the blocks that failed instead."""
        if not missing:
            return
        with (
            progress(f"{table.capitalize()} rows", sum(map(len, missing))) as advance,
            self.output.writer(table) as write,
        ):
            for block, file in results:
                advance(len(block))
                if isinstance(file, Failure):
                    yield block, file
                else:
                    self.output.note_reads(self.runner.reads)
                    write(block, file)

    def _fit_jobs(self, trials: Iterable[TrialFit]) -> Iterator[tuple[TrialFit, Handle]]:
        for _, of_one_repeat in groupby(trials, lambda trial: trial.roles):
            for trial in of_one_repeat:
                yield trial, self._graph.subspaces.report_fit(trial.fit, trial.roles)
            self._graph.end_repeat()

    def _single_jobs(self, blocks: list[Block], grids: list[Grid]) -> Jobs:
        regressions = self._regressions(grids)
        for block in self._by_repeat(blocks):
            scenarios = self._scenarios(block)
            regression = regressions.get(scenarios[0].case)
            yield from self._graph.single_rows(block, self._configs, scenarios, regression)

    def _regressions(self, grids: list[Grid]) -> dict[Case, "Regression"]:
        from sweep.pipeline.winners import regression_for

        found = ((grid, regression_for(grid, self.record)) for grid in grids)
        return {case: own for grid, own in found if own for case in grid.cases}

    def _fusion_jobs(self, blocks: list[Block], total_rows: int, box: DropBox) -> Jobs:
        from sweep.pipeline.fusion import fusion_rows

        for block in self._by_repeat(blocks):
            [scenario] = self._scenarios(block)
            trials = scenario.named.trials
            scores = self._graph.scores(self._members(block).values(), scenario)
            for tile in block.tiles(tile_limits(block, len(trials), total_rows)):
                configs = self._members(tile)
                scored = {config: scores[config] for config in configs.values()}
                memory = task_bytes(len(configs), len(trials)) + 400 * len(tile)
                what = f"Fusing {some((config.config_id for config in scored), 6)}"
                inputs = tile, configs, self.record.measures, trials.parts, scored
                yield tile, self.runner.call(run_and_drop, what, memory, box, fusion_rows, *inputs)

    def _by_repeat(self, blocks: list[Block]) -> Iterator[Block]:
        """The blocks cut into single repeats, in an order that finishes one before the next."""
        rounds: dict[tuple[str, str], list[Block]] = {}
        for block in (piece for whole in blocks for piece in whole.tiles({"repeat": 1})):
            rounds.setdefault((block.axes["enrol"][0], block.axes["repeat"][0]), []).append(block)
        for together in rounds.values():
            yield from together
            self._graph.end_repeat()

    def _scenarios(self, block: Block) -> list[Scenario]:
        """The scenario of each probe set in a block of one repeat."""
        [enrol], [repeat] = block.axes["enrol"], block.axes["repeat"]
        cases = (Case(name, enrol_of(enrol)) for name in block.axes["probe_set"])
        return [self.study.inputs.scenarios[case, int(repeat)] for case in cases]

    def _members(self, block: Block) -> Mapping[str, Config]:
        return {x: self._configs[x] for axis in member_axes(block) for x in block.axes[axis]}
