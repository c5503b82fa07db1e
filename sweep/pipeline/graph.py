"""How the stages feed each other, from enrolled matchers to scores and single rows.

Each node is asked for once, under a key of its content.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy

from sweep.evaluation.regression import Regression
from sweep.pipeline import stages, streaming
from sweep.pipeline.kept import Keeper, Nodes
from sweep.pipeline.long_lists import LongLists, is_long_list
from sweep.pipeline.matchers import Bundle, Group, Matchers, flattened
from sweep.pipeline.regression import regress, single_rows_and_regression
from sweep.pipeline.study import Study
from sweep.pipeline.subspaces import Subspaces
from sweep.protocol.scenario import Matchup, Scenario
from sweep.runner import Handle, Runner
from sweep.storage.blocks import Block
from sweep.storage.configs import Config, span_of

BYTES_PER_TRIAL = 80  # of a task that scores and measures
FEW_SCORES = 2**21  # the scores of a task that has no more are kept for the winners


class Graph:
    """Asks a runner for the tasks that give a study's scores and single rows.

    Args:
        configs: all that may be asked for.
        needs_axes: the bases must be able to project new images, and not only the study's own.
    """

    def __init__(
        self, study: Study, runner: Runner, configs: Iterable[Config], needs_axes: bool = False
    ) -> None:
        self.study, self.runner, self._keeper = study, runner, Keeper()
        configs = list(configs)
        self.subspaces = Subspaces(study, runner, configs, self._keeper, needs_axes)
        self.matchers = Matchers(study, runner, self.subspaces, self._keeper)
        self._long_lists = LongLists(runner, len(configs), self._keeper)
        self.streamed = streaming.streamed(study, configs)
        self._streams: Nodes = {}
        self._scores: Nodes = {}

    def apart(self) -> "Graph":
        """A graph that shares no task with other configurations, but for features and bases."""
        graph = copy(self)
        graph._keeper = keeper = Keeper()
        graph.subspaces = self.subspaces.apart(keeper)
        graph.matchers = Matchers(self.study, self.runner, graph.subspaces, keeper)
        graph._long_lists = self._long_lists.apart(keeper)
        graph._streams, graph._scores = {}, {}
        return graph

    def end_repeat(self) -> None:
        self._keeper.end_repeat()

    def single_rows(
        self,
        block: Block,
        configs: Mapping[str, Config],
        scenarios: Sequence[Scenario],
        regression: Regression | None = None,
    ) -> Iterator[tuple[Block, Handle]]:
        """Cut a block of one repeat into those that share their matchers, and ask for each file.

        Args:
            regression: one that the winners will need. It is fitted here, from the same scores,
                if the block has all its members.
        """
        labels = {configs[label]: label for label in block.axes["config"]}
        self._stream(labels, scenarios)
        if regression and labels.keys() >= set(regression.members):
            for family in self._families(labels):  # or the members would be enrolled on their own
                if not set(family).isdisjoint(regression.members):
                    self._enrol_all(family, scenarios)
            members = {labels.pop(config): config for config in regression.members}
            yield from (self._rows_with(regression, block, members, s) for s in scenarios)
        measures = self.study.experiment.metrics.measures
        for family in self._families(labels):
            for together, scorings in self._scorings(family, scenarios):
                own = {labels[config]: config for config in together}
                piece, what = block.having(config=list(own)), span_of(together)
                memory = max(
                    scoring.memory + BYTES_PER_TRIAL * len(scenario.named.trials)
                    for scoring, scenario in zip(scorings, scenarios, strict=True)
                )
                inputs = piece, own, measures, scorings
                yield piece, self.runner.call(stages.single_rows, what, memory, *inputs)

    def scores(self, configs: Iterable[Config], scenario: Scenario) -> dict[Config, Handle]:
        """For each configuration, a handle to a mapping that holds its score vector."""
        handles = {config: self._scores.get((scenario, config)) for config in configs}
        missing, trials = [c for c in handles if not handles[c]], len(scenario.named.trials)
        for together, [scoring] in self._scorings(missing, [scenario]):
            handles |= {c: self._long_lists.kept_scores(c, scenario) for c in together}
            if handles[together[0]]:
                continue
            memory = scoring.memory + 8 * (len(together) + 8) * trials
            handle = self.runner.call(stages.score, span_of(together), memory, scoring)
            handles |= dict.fromkeys(together, handle)
            if len(missing) * trials <= FEW_SCORES:
                nodes = {(scenario, config): handle for config in together}
                self._keeper.add(self._scores, nodes, 8 * len(together) * trials)
        return handles  # type: ignore[return-value]

    def regression(self, regression: Regression, scenario: Scenario) -> Handle:
        """The same for a regression. Its members' scores are never stored."""
        if kept := self._scores.get((scenario, regression.config)):
            return kept
        memory, scoring = self._members_scoring(regression, scenario)
        what = f"Fitting a {regression.title()}"
        return self.runner.call(regress, what, memory, regression, scoring)

    def _rows_with(
        self,
        regression: Regression,
        block: Block,
        members: Mapping[str, Config],
        scenario: Scenario,
    ) -> tuple[Block, Handle]:
        """The single rows of a regression's members in one scenario."""
        memory, scoring = self._members_scoring(regression, scenario)
        piece = block.having(config=list(members), probe_set=[scenario.case.probe_set])
        inputs = piece, members, self.study.experiment.metrics.measures, regression, scoring
        file, scores = self.runner.call_for_several(
            2, single_rows_and_regression, span_of(regression.members), memory, *inputs
        )
        size = 8 * len(scenario.named.trials)
        self._keeper.add(self._scores, {(scenario, regression.config): scores}, size)
        return piece, file

    def _members_scoring(
        self, regression: Regression, scenario: Scenario
    ) -> tuple[int, stages.Scoring]:
        """The bytes and the input of one task that scores them all."""
        self._stream(regression.members, [scenario])
        scoring = self._scoring(self._enrol_all(regression.members, [scenario]), scenario, True)
        vectors = 8 * (len(regression.members) + 16) * len(scenario.named.trials)
        return scoring.memory + vectors, scoring

    def _families(self, configs: Iterable[Config]) -> Iterable[list[Config]]:
        by_family: dict[Config, list[Config]] = {}
        for config in configs:
            by_family.setdefault(self.subspaces.family(config), []).append(config)
        return by_family.values()

    def _enrol_all(self, configs: Iterable[Config], scenarios: Sequence[Scenario]) -> list[Group]:
        bundles = self.matchers.enrol(self.matchers.bundles(configs, scenarios), scenarios)
        return [group for bundle in bundles for group in bundle]

    def _scorings(
        self, configs: Sequence[Config], scenarios: Sequence[Scenario]
    ) -> Iterator[tuple[list[Config], list[stages.Scoring]]]:
        """Each task's configurations, with what scores them in each scenario of one repeat."""
        self._stream(configs, scenarios)
        bundles = self.matchers.bundles(configs, scenarios)
        is_alone = len(bundles) == 1

        def stores_probes(config: Config) -> bool:
            in_task = is_alone and self.subspaces.is_cheap_to_project(config, scenarios[0])
            return not in_task and config not in self.streamed

        for bundle in self.matchers.enrol(bundles, scenarios, stores_probes):
            yield flattened(bundle), [self._scoring(bundle, s, is_alone) for s in scenarios]

    def _scoring(self, groups: Bundle, scenario: Scenario, is_alone: bool) -> stages.Scoring:
        """The input of one task that scores these groups.

        Args:
            is_alone: few other tasks need the same projections, so it makes the cheap ones itself.
        """
        sources: list[stages.Source] = []
        by_runs, in_task = dict[tuple[Handle, ...], list[Config]](), set[Config]()
        for group in groups:
            if given := self.study.inputs.scores.get((first := group[0]).method):
                scores = self.runner.share(given[scenario.case])
                sources.append(stages.OutsideScores(first, scores))
            elif first in self.streamed:
                for config in group:
                    runs = sum((self._streams[m, config] for m in scenario.matchups), ())
                    by_runs.setdefault(runs, []).append(config)
            else:
                projects = is_alone and self.subspaces.is_cheap_to_project(first, scenario)
                sources.append(self._matching(group, scenario, projects))
                in_task.update([self.subspaces.fit_for(first)] * projects)
        sources += [streaming.StreamedScores(own, runs) for runs, own in by_runs.items()]
        trials = self._long_lists.trials(scenario) if is_long_list(scenario) else None
        probes = sum(len(matchup.probes) for matchup in scenario.matchups)
        memory = 16 * probes * sum(self.study.feature_count(fit) for fit in in_task)
        return stages.Scoring(trials or scenario.named.trials, sources, memory)  # type: ignore[arg-type]

    def _matching(self, group: Group, scenario: Scenario, projects: bool) -> stages.Source:
        features = self.subspaces.unprojected if projects else self.subspaces.projected
        first = group[0]
        matchups = [
            (self.matchers.enrolled(first, m.roles), features(first, m.roles, m.probes), m.pairs)
            for m in scenario.matchups
        ]
        matching = stages.Matching(group, matchups)
        return self._long_lists.source(matching, scenario) if is_long_list(scenario) else matching

    def _stream(self, configs: Iterable[Config], scenarios: Sequence[Scenario]) -> None:
        """Score those that are streamed all together, so that they share their chains' steps."""
        wanted = [config for config in configs if config in self.streamed]
        for scenario in scenarios:
            by_source: dict[str | None, list[Config]] = {}
            for config in (c for c in wanted if (scenario.matchups[0], c) not in self._streams):
                by_source.setdefault(self.study.chain_of(config).source, []).append(config)
            for new in by_source.values():
                groups = self._enrol_all(new, [scenario])
                for matchup in scenario.matchups:
                    runs = self._stream_probes(groups, matchup)
                    size = 8 * len(new) * len(matchup.probes) * len(matchup.roles.subjects)
                    self._keeper.add(self._streams, {(matchup, c): runs for c in new}, size)

    def _stream_probes(self, groups: Sequence[Group], matchup: Matchup) -> tuple[Handle, ...]:
        matchers = [
            streaming.Matcher(
                group,
                self.study.chain_of(group[0]),
                self.subspaces.basis(group[0], matchup.roles),
                self.matchers.enrolled(group[0], matchup.roles),
            )
            for group in groups
        ]
        memory = max(streaming.working_bytes(matcher.chain) for matcher in matchers)
        return tuple(
            self.runner.call(streaming.stream, span_of(flattened(groups)), memory, run, matchers)
            for run in self.subspaces.features.source_runs(matchers[0].chain, matchup.probes)
        )
