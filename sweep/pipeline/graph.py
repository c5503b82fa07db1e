"""How the stages feed each other, from features to scores and single rows.

Each node is asked for once, under a key of its content.
"""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any

from sweep.arrays import Indices
from sweep.evaluation.regression import Regression
from sweep.matching import MATCHERS
from sweep.matching.base import Enrolment
from sweep.pipeline import stages, streaming
from sweep.pipeline.costs import feature_count
from sweep.pipeline.kept import Keeper, Nodes
from sweep.pipeline.long_lists import LongLists, is_long_list
from sweep.pipeline.regression import regress, single_rows_and_regression
from sweep.pipeline.study import Study
from sweep.pipeline.subspaces import Subspaces
from sweep.protocol.scenario import Matchup, Roles, Scenario
from sweep.runner import Handle, Runner
from sweep.storage.blocks import Block
from sweep.storage.configs import Config, span_of

CONCAT_DIMS_PER_TASK = 12
SMALL_TASK_SCORES = 12 * 10**6  # groups share a task up to this many, some 0.3 s of work
MOST_BUNDLED = 80  # configurations, as each takes some time however few the trials are
BYTES_PER_TRIAL = 80  # of a task that scores and measures

Group = list[Config]  # configurations that share a basis and a matcher, and are enrolled together


class Graph:
    """
    Args:
        configs: all that may be asked for.
    """

    def __init__(self, study: Study, runner: Runner, configs: Iterable[Config]) -> None:
        self.study, self.runner, self._keeper = study, runner, Keeper()
        configs = list(configs)
        self.subspaces = Subspaces(study, runner, configs, self._keeper)
        self._long_lists = LongLists(runner, len(configs), self._keeper)
        self._streamed = streaming.streamed(study, configs)
        self._enrolled: Nodes = {}
        self._streams: Nodes = {}
        self._regressions: Nodes = {}

    def apart(self) -> "Graph":
        """A graph that shares no task with other configurations, but for features and bases."""
        graph = copy(self)
        graph._keeper, graph._streamed = Keeper(), set()
        graph.subspaces = self.subspaces.apart(graph._keeper)
        graph._long_lists = self._long_lists.apart(graph._keeper)
        graph._enrolled, graph._streams, graph._regressions = {}, {}, {}
        return graph

    def end_repeat(self) -> None:
        self._keeper.end_repeat()

    def enrolment(self, group: Sequence[Config], roles: Roles) -> Enrolment:
        """The features that a group's matchers are built from, as a stage takes them."""
        gallery, training, cohort = (
            None if rows is None else self.subspaces.projected(group[0], roles, rows)
            for rows in _enrolment_rows(group, roles)
        )
        return Enrolment(gallery, roles.gallery_labels, training, cohort)  # type: ignore[arg-type]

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
                deque(self._enrolled_bundles(family, scenarios), maxlen=0)
            members = {labels.pop(config): config for config in regression.members}
            yield from self._rows_with(regression, block, members, scenarios)
        measures = self.study.experiment.metrics.measures
        memory = BYTES_PER_TRIAL * max(len(scenario.named.trials) for scenario in scenarios)
        for family in self._families(labels):
            for together, scorings in self._scorings(family, scenarios):
                own = {labels[config]: config for config in together}
                piece = block.having(config=list(own))
                inputs = piece, own, measures, scorings
                yield (
                    piece,
                    self.runner.call(stages.single_rows, span_of(together), memory, *inputs),
                )

    def scores(self, configs: Iterable[Config], scenario: Scenario) -> dict[Config, Handle]:
        """For each configuration, a handle to a mapping that holds its score vector."""
        handles: dict[Config, Any] = {}
        for together, [scoring] in self._scorings(list(configs), [scenario]):
            handles |= {c: self._long_lists.kept_scores(c, scenario) for c in together}
            if not handles[together[0]]:
                memory = 8 * (len(together) + 8) * len(scenario.named.trials)
                handle = self.runner.call(stages.score, span_of(together), memory, scoring)
                handles |= dict.fromkeys(together, handle)
        return handles

    def regression(self, regression: Regression, scenario: Scenario) -> Handle:
        """The same for a regression. Its members' scores are never stored."""
        if kept := self._regressions.get((regression, scenario)):
            return kept
        [scoring] = self._scoring_of_all(regression.members, [scenario])
        what, memory = f"Fitting a {regression.title()}", _regression_bytes(regression, scenario)
        return self.runner.call(regress, what, memory, regression, scoring)

    def _rows_with(
        self,
        regression: Regression,
        block: Block,
        members: Mapping[str, Config],
        scenarios: Sequence[Scenario],
    ) -> Iterator[tuple[Block, Handle]]:
        """The single rows of a regression's members, from a task for each scenario."""
        measures, what = self.study.experiment.metrics.measures, span_of(regression.members)
        scorings = self._scoring_of_all(regression.members, scenarios)
        for scenario, scoring in zip(scenarios, scorings, strict=True):
            piece = block.having(config=list(members), probe_set=[scenario.case.probe_set])
            memory = _regression_bytes(regression, scenario)
            inputs = piece, members, measures, regression, scoring
            file, scores = self.runner.call_for_several(
                2, single_rows_and_regression, what, memory, *inputs
            )
            size = 8 * len(scenario.named.trials)
            self._keeper.add(self._regressions, {(regression, scenario): scores}, size)
            yield piece, file

    def _families(self, configs: Iterable[Config]) -> Iterable[list[Config]]:
        by_family: dict[Config, list[Config]] = {}
        for config in configs:
            by_family.setdefault(self.subspaces.family(config), []).append(config)
        return by_family.values()

    def _scoring_of_all(
        self, configs: Sequence[Config], scenarios: Sequence[Scenario]
    ) -> list[stages.Scoring]:
        """For each scenario, what one task needs to score them all."""
        self._stream(configs, scenarios)
        families = self._families(configs)
        bundles = [own for family in families for _, own in self._scorings(family, scenarios)]
        return [
            stages.Scoring(parts[0].trials, [source for own in parts for source in own.sources])
            for parts in zip(*bundles, strict=True)
        ]

    def _scorings(
        self, configs: Sequence[Config], scenarios: Sequence[Scenario]
    ) -> Iterator[tuple[list[Config], list[stages.Scoring]]]:
        """Each task's configurations, with what scores them in each scenario of one repeat."""
        self._stream(configs, scenarios)
        for bundle in self._enrolled_bundles(configs, scenarios):
            yield (
                [config for group in bundle for config in group],
                [self._scoring(bundle, scenario) for scenario in scenarios],
            )

    def _enrolled_bundles(
        self, configs: Sequence[Config], scenarios: Sequence[Scenario]
    ) -> Iterator[list[Group]]:
        """The groups that share a task. Each bundle is projected and enrolled as it is drawn."""
        groups = self._groups(configs, scenarios[0])
        by_fit: dict[Config, list[Config]] = {}
        for config in (config for group in groups for config in group):
            by_fit.setdefault(self.subspaces.fit_for(config), []).append(config)
        scores = sum(len(scenario.named.trials) for scenario in scenarios)
        scores += sum(len(m.roles.gallery) ** 2 for m in scenarios[0].matchups)  # for enrolling
        for bundle in _bundles(groups, min(SMALL_TASK_SCORES // scores, MOST_BUNDLED)):
            matched = [group for group in bundle if group[0].method not in self.study.inputs.scores]
            for matchups in zip(*(scenario.matchups for scenario in scenarios), strict=True):
                roles = matchups[0].roles
                for first, *_ in matched:
                    fit = self.subspaces.fit_for(first)
                    rows = [own for own in _enrolment_rows(by_fit[fit], roles) if own is not None]
                    rows += [] if first in self._streamed else [m.probes for m in matchups]
                    self.subspaces.project_ahead(fit, by_fit, roles, rows)
                self._enrol(matched, roles)
            yield bundle

    def _scoring(self, groups: Sequence[Group], scenario: Scenario) -> stages.Scoring:
        sources, by_runs = [], dict[tuple[Handle, ...], list[Config]]()
        for group in groups:
            if group[0] not in self._streamed:
                sources.append(self._source(group, scenario))
                continue
            for config in group:
                runs = sum((self._streams[matchup, config] for matchup in scenario.matchups), ())
                by_runs.setdefault(runs, []).append(config)
        sources += [streaming.StreamedScores(own, runs) for runs, own in by_runs.items()]
        if is_long_list(scenario):
            return stages.Scoring(self._long_lists.trials(scenario), sources)  # type: ignore[arg-type]
        return stages.Scoring(scenario.named.trials, sources)

    def _source(self, group: Group, scenario: Scenario) -> stages.Source:
        first = group[0]
        if given := self.study.inputs.scores.get(first.method):
            return stages.OutsideScores(first, self.runner.share(given[scenario.case]))
        matchups = [
            (
                self._enrolled[m.roles.key, first],
                self.subspaces.projected(first, m.roles, m.probes),
                m.pairs,
            )
            for m in scenario.matchups
        ]
        matching = stages.Matching(group, matchups)
        return self._long_lists.source(matching, scenario) if is_long_list(scenario) else matching

    def _stream(self, configs: Iterable[Config], scenarios: Sequence[Scenario]) -> None:
        """Score those that are streamed all together, so that they share their chains' steps."""
        wanted = [config for config in configs if config in self._streamed]
        for scenario in scenarios:
            by_source: dict[str | None, list[Config]] = {}
            for config in (c for c in wanted if (scenario.matchups[0], c) not in self._streams):
                by_source.setdefault(self.study.chain_of(config).source, []).append(config)
            for new in by_source.values():
                groups = [g for bundle in self._enrolled_bundles(new, [scenario]) for g in bundle]
                for matchup in scenario.matchups:
                    runs = self._stream_probes(groups, matchup)
                    size = 8 * len(new) * len(matchup.probes) * len(matchup.roles.subjects)
                    self._keeper.add(self._streams, {(matchup, c): runs for c in new}, size)

    def _stream_probes(self, groups: Sequence[Group], matchup: Matchup) -> tuple[Handle, ...]:
        roles, chains = matchup.roles, [self.study.chain_of(group[0]) for group in groups]
        matchers = [
            streaming.Matcher(
                group,
                chain,
                self.subspaces.basis(group[0], roles),
                self._enrolled[roles.key, group[0]],
            )
            for group, chain in zip(groups, chains, strict=True)
        ]
        what = span_of([config for group in groups for config in group])
        memory = max(map(streaming.working_bytes, chains))
        return tuple(
            self.runner.call(streaming.stream, what, memory, run, matchers)
            for run in self.subspaces.features.source_runs(chains[0], matchup.probes)
        )

    def _enrol(self, groups: Sequence[Group], roles: Roles) -> None:
        """In one task. A group that was enrolled as part of a larger one is left as it is."""
        if not (new := [group for group in groups if (roles.key, group[0]) not in self._enrolled]):
            return
        methods, subspaces, gallery = self.study.methods, self.subspaces, len(roles.gallery)
        sizes = [8 * gallery * feature_count(self.study, subspaces.fit_for(g[0])) for g in new]
        enrolled = self.runner.call(
            stages.enrol_each,
            span_of([config for group in new for config in group]),
            40 * gallery**2 + 2 * max(sizes) + sum(sizes),
            [
                (g, methods[g[0].method], subspaces.basis(g[0], roles), self.enrolment(g, roles))
                for g in new
            ],
        )
        for place, group in enumerate(new):
            nodes = dict.fromkeys(((roles.key, config) for config in group), enrolled.item(place))
            self._keeper.add(self._enrolled, nodes, self._template_bytes(group, roles))

    def _template_bytes(self, group: Group, roles: Roles) -> int:
        first, widths = group[0], {feature_count(self.study, config) for config in group}
        templates = len(roles.subjects if first.kernel == "linear" else roles.gallery)
        return 8 * templates * (sum(widths) if first.strategy == "concat" else max(widths))

    def _groups(self, configs: Iterable[Config], scenario: Scenario) -> list[Group]:
        """Configurations that one task should enrol, or that one task did."""
        groups: dict[Hashable, Group] = {}
        dims: dict[Hashable, dict[int | None, int]] = {}
        for c in dict.fromkeys(configs):
            earlier = tuple(self._enrolled.get((m.roles.key, c)) for m in scenario.matchups)
            fit, is_concat = self.subspaces.fit_for(c), c.strategy == "concat"
            seen = dims.setdefault(
                shared := (fit, c.matcher, c.kernel, c.c, is_concat, earlier), {}
            )
            place = seen.setdefault(c.dim, len(seen)) if is_concat else 0
            groups.setdefault((shared, place // CONCAT_DIMS_PER_TASK), []).append(c)
        return list(groups.values())


def _enrolment_rows(configs: Sequence[Config], roles: Roles) -> list[Indices | None]:
    """The gallery, and the training images and the cohort where a matcher needs them."""
    needs_training = any(MATCHERS[str(config.matcher)].needs_training for config in configs)
    needs_cohort = any(config.cohort_norm != "none" for config in configs)
    return [
        roles.gallery,
        roles.train if needs_training else None,
        roles.cohort if needs_cohort else None,
    ]


def _regression_bytes(regression: Regression, scenario: Scenario) -> int:
    return 8 * (len(regression.members) + 16) * len(scenario.named.trials)


def _bundles(groups: Iterable[Group], most: int) -> Iterator[list[Group]]:
    """Runs of groups with at most so many configurations in all, or else single groups."""
    bundle: list[Group] = []
    for group in groups:
        if bundle and sum(map(len, [*bundle, group])) > most:
            yield bundle
            bundle = []
        bundle.append(group)
    if bundle:
        yield bundle
