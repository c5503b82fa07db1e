"""How the stages feed each other. Each node is asked for once, under a key of its content."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from math import prod
from typing import Any

import numpy as np

from sweep.arrays import Indices
from sweep.digest import digest
from sweep.matching import MATCHERS
from sweep.matching.base import Enrolment
from sweep.metrics.trials import PairTrials
from sweep.pipeline import stages
from sweep.pipeline.costs import KEPT_BYTES, feature_count
from sweep.pipeline.feature_batches import FeatureBatches
from sweep.pipeline.fits import fit_of, fit_serving, largest_dims
from sweep.pipeline.fold_moments import fit_folds, moments_bytes, moments_of, shared_folds
from sweep.pipeline.own import OwnMethod
from sweep.pipeline.projection import project
from sweep.pipeline.selection import Selection
from sweep.pipeline.study import Study
from sweep.protocol.scenario import Roles, Scenario
from sweep.runner import Handle, Runner
from sweep.storage.blocks import Block
from sweep.storage.configs import Config

BASES_PER_TASK = 8
CONCAT_DIMS_PER_TASK = 12
SMALL_TASK_SCORES = 12 * 10**6  # groups share a task up to this many, some 0.3 s of work
MOST_BUNDLED = 80  # configurations, as each takes some time however few the trials are
LONG_LIST = 10**5  # pairs; fewer are not worth tasks that order them and keep their scores

Group = list[Config]  # configurations that share a basis and a matcher, and are enrolled together


class Graph:
    """
    Args:
        configs: all that may be asked for, which fixes the size of the nested methods' fits.
    """

    def __init__(self, study: Study, runner: Runner, configs: Iterable[Config]) -> None:
        self.study, self.runner = study, runner
        self._features = FeatureBatches(study, runner)
        configs = list(configs)
        self._largest, self._n_configs = largest_dims(configs), len(configs)
        self._moments: dict[Hashable, Handle] = {}
        self._bases: dict[Hashable, Handle] = {}
        self._projections: dict[Hashable, Handle] = {}
        self._enrolled: dict[Hashable, Handle] = {}
        self._long_lists: dict[Hashable, Handle] = {}
        self._scores: dict[Hashable, Handle] = {}
        self._new: list[tuple[dict[Hashable, Handle], Hashable]] = []
        self._new_bytes = self._kept_bytes = 0

    def apart(self) -> "Graph":
        """A graph that shares no task with other configurations, but for features and bases."""
        graph = copy(self)
        graph._projections, graph._enrolled, graph._new = {}, {}, []
        graph._long_lists, graph._scores = dict(self._long_lists), {}
        return graph

    def end_repeat(self) -> None:
        """Let go of the nodes made since the last call, unless there is room to keep them."""
        if self._kept_bytes + self._new_bytes <= KEPT_BYTES:
            self._kept_bytes += self._new_bytes
        else:
            for nodes, key in self._new:
                del nodes[key]
        self._new, self._new_bytes = [], 0

    def basis(self, config: Config, roles: Roles) -> Handle | None:
        """None for a method that learns nothing."""
        if not self.study.methods[config.method].learns:
            return None
        return self._fitted([self._fit(config)], roles)[0]

    def report_fit(self, config: Config, roles: Roles) -> Handle:
        inputs = self.study.methods[config.method], self._select(config, roles.train[:1])
        what = f"Trying {self._fit(config).title()}"
        return self.runner.call(stages.report_fit, what, 0, self.basis(config, roles), *inputs)

    def enrolment(self, group: Sequence[Config], roles: Roles) -> Enrolment:
        """The features that a group's matchers are built from, as a stage takes them."""
        gallery, training, cohort = (
            None if rows is None else self._projected(group[0], roles, rows)
            for rows in self._enrolment_rows(group, roles)
        )
        return Enrolment(gallery, roles.gallery_labels, training, cohort)  # type: ignore[arg-type]

    def single_rows(
        self, block: Block, configs: Mapping[str, Config], scenarios: Sequence[Scenario]
    ) -> Iterator[tuple[Block, Handle]]:
        """Cut a block of one repeat into those that share their matchers, and ask for each file."""
        labels = {configs[label]: label for label in block.axes["config"]}
        measures = self.study.experiment.metrics.measures
        memory = 80 * max(len(scenario.named.trials) for scenario in scenarios)
        by_family: dict[Config, list[Config]] = {}
        for config in labels:
            by_family.setdefault(self._family(config), []).append(config)
        for family in by_family.values():
            for together, scorings in self._scorings(family, scenarios):
                own = {labels[config]: config for config in together}
                piece = block.having(config=list(own))
                inputs = piece, own, measures, scorings
                yield piece, self.runner.call(stages.single_rows, _named(together), memory, *inputs)

    def scores(self, configs: Iterable[Config], scenario: Scenario) -> dict[Config, Handle]:
        """For each configuration, a handle to a mapping that holds its score vector."""
        handles: dict[Config, Handle] = {}
        for together, [scoring] in self._scorings(configs, [scenario]):
            if self._keeps_scores(scenario):
                handles |= {config: self._scores[scenario, config] for config in together}
                continue
            memory = 8 * (len(together) + 8) * len(scenario.named.trials)
            handle = self.runner.call(stages.score, _named(together), memory, scoring)
            handles |= dict.fromkeys(together, handle)
        return handles

    def scoring(self, configs: Iterable[Config], scenario: Scenario) -> stages.Scoring:
        """For a stage that scores all of them itself, so that their scores are never stored."""
        bundles = (scoring for _, [scoring] in self._scorings(configs, [scenario]))
        return stages.Scoring(self._trials(scenario), [s for own in bundles for s in own.sources])

    def _fitted(self, fits: Sequence[Config], roles: Roles) -> list[Handle]:
        """The bases of fits that differ only in size. Those that are new share one task."""
        keys = {fit: self._basis_key(fit, roles) for fit in fits}
        if new := [fit for fit in fits if keys[fit] not in self._bases]:
            first, size, count = new[0], self._item_size(new[0]), len(roles.train)
            what, memory = f"Fitting {_titles(new)}", 32 * count * size
            stage, *inputs = self._fitting(new, roles)
            handles = self.runner.call_for_several(len(new), stage, what, memory, *inputs)
            needs_images = self.study.methods[first.method].needs_images
            for fit, handle in zip(new, handles, strict=True):
                axes = 1 if needs_images else min(fit.dim or count, count)
                self._add(self._bases, {keys[fit]: handle}, 8 * size * axes)
        return [self._bases[key] for key in keys.values()]

    def _fitting(self, fits: Sequence[Config], roles: Roles) -> tuple[Any, ...]:
        """The stage that gives the fits' bases, and its inputs."""
        first, gallery = fits[0], None
        method = self.study.methods[first.method]
        if folds := shared_folds(method, roles, self._item_size(first)):
            return fit_folds, method, first.dim, [self._moments_of(first, rows) for rows in folds]
        if self._learns_from_gallery(first, roles):
            gallery = self._select(first, roles.gallery), roles.gallery_labels
        training = self._select(first, roles.train), roles.train_labels
        return stages.fit, self.study.learner(first.method), fits, *training, gallery

    def _moments_of(self, fit: Config, fold: Indices) -> Handle:
        if (key := (self.study.chain_of(fit).key, digest(fold))) not in self._moments:
            size, what = self._item_size(fit), f"Fitting {fit.title()}"
            memory = 24 * len(fold) * size + 2 * moments_bytes(size)
            self._moments[key] = self.runner.call(moments_of, what, memory, self._select(fit, fold))
        return self._moments[key]

    def _scorings(
        self, configs: Iterable[Config], scenarios: Sequence[Scenario]
    ) -> Iterator[tuple[list[Config], list[stages.Scoring]]]:
        """Each task's configurations, with what scores them in each scenario of one repeat."""
        groups = self._groups(configs, scenarios[0])
        by_fit: dict[Config, list[Config]] = {}
        for config in (config for group in groups for config in group):
            by_fit.setdefault(self._fit(config), []).append(config)
        scores = sum(len(scenario.named.trials) for scenario in scenarios)
        scores += sum(len(m.roles.gallery) ** 2 for m in scenarios[0].matchups)  # for enrolling
        for bundle in _bundles(groups, min(SMALL_TASK_SCORES // scores, MOST_BUNDLED)):
            matched = [group for group in bundle if group[0].method not in self.study.inputs.scores]
            for matchups in zip(*(scenario.matchups for scenario in scenarios), strict=True):
                roles, probes = matchups[0].roles, [matchup.probes for matchup in matchups]
                for group in matched:
                    self._project_ahead(self._fit(group[0]), by_fit, roles, probes)
                self._enrol(matched, roles)
            yield (
                [config for group in bundle for config in group],
                [
                    stages.Scoring(self._trials(s), [self._source(group, s) for group in bundle])
                    for s in scenarios
                ],
            )

    def _source(self, group: Group, scenario: Scenario) -> stages.Source:
        first = group[0]
        if given := self.study.inputs.scores.get(first.method):
            return stages.OutsideScores(first, self.runner.share(given[scenario.case]))
        matchups = [
            (self._enrolled[m.roles.key, first], self._projected(first, m.roles, m.probes), m.pairs)
            for m in scenario.matchups
        ]
        if not _is_long_list(scenario):
            return stages.Matching(group, matchups)
        trials, pairs, order = self._long_list(scenario)
        matching = stages.Matching(group, [(*matchups[0][:2], pairs)], order)
        if not self._keeps_scores(scenario):
            return matching
        if any((scenario, config) not in self._scores for config in group):
            size, scoring = 8 * len(scenario.named.trials), stages.Scoring(trials, [matching])
            handles = self.runner.call_for_several(
                len(group),
                stages.score_each,
                _named(group),
                (len(group) + 8) * size,
                scoring,
                group,
            )
            keys = ((scenario, config) for config in group)
            self._add(self._scores, dict(zip(keys, handles, strict=True)), len(group) * size)
        return stages.KeptScores([self._scores[scenario, config] for config in group])

    def _trials(self, scenario: Scenario) -> Any:
        """As a stage takes them."""
        return self._long_list(scenario)[0] if _is_long_list(scenario) else scenario.named.trials

    def _long_list(self, scenario: Scenario) -> list[Any]:
        """Handles to the trials and to what `stages.tile_pairs` gives, which all tasks share."""
        keys = [(scenario, name) for name in ("trials", "pairs", "order")]
        if keys[0] not in self._long_lists:
            trials, count = self.runner.share(scenario.named.trials), len(scenario.named.trials)
            what = f"Ordering {count:,} pairs"
            tiled = self.runner.call_for_several(2, stages.tile_pairs, what, 40 * count, trials)
            self._add(self._long_lists, dict(zip(keys, [trials, *tiled], strict=True)), 26 * count)
        return [self._long_lists[key] for key in keys]

    def _keeps_scores(self, scenario: Scenario) -> bool:
        """A listed pair costs far more to score again than a cell of a matrix does."""
        size = 8 * self._n_configs * len(scenario.named.trials)
        return _is_long_list(scenario) and size <= KEPT_BYTES

    def _enrol(self, groups: Sequence[Group], roles: Roles) -> None:
        """In one task. A group that was enrolled as part of a larger one is left as it is."""
        if not (new := [group for group in groups if (roles.key, group[0]) not in self._enrolled]):
            return
        methods, gallery = self.study.methods, len(roles.gallery)
        sizes = [8 * gallery * feature_count(self.study, self._fit(g[0])) for g in new]
        handles = self.runner.call_for_several(
            len(new),
            stages.enrol_each,
            _named([config for group in new for config in group]),
            40 * gallery**2 + 2 * max(sizes) + sum(sizes),
            [
                (g, methods[g[0].method], self.basis(g[0], roles), self.enrolment(g, roles))
                for g in new
            ],
        )
        for group, handle in zip(new, handles, strict=True):
            nodes = {(roles.key, config): handle for config in group}
            self._add(self._enrolled, nodes, self._template_bytes(group, roles))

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
            shared = self._fit(c), c.matcher, c.kernel, c.c, c.strategy == "concat", earlier
            seen = dims.setdefault(shared, {})
            place = seen.setdefault(c.dim, len(seen)) if c.strategy == "concat" else 0
            groups.setdefault((shared, place // CONCAT_DIMS_PER_TASK), []).append(c)
        return list(groups.values())

    def _enrolment_rows(self, configs: Sequence[Config], roles: Roles) -> list[Indices | None]:
        """The gallery, and the training images and the cohort where a matcher needs them."""
        needs_training = any(MATCHERS[str(config.matcher)].needs_training for config in configs)
        needs_cohort = any(config.cohort_norm != "none" for config in configs)
        return [
            roles.gallery,
            roles.train if needs_training else None,
            roles.cohort if needs_cohort else None,
        ]

    def _projected(self, config: Config, roles: Roles, rows: Indices) -> Any:
        """These rows' features, as a stage takes them."""
        fit = self._fit(config)
        if not self.study.methods[fit.method].learns:
            return self._select(fit, rows)
        self._project([fit], roles, [rows])
        return self._projections[self._basis_key(fit, roles), digest(rows)]

    def _project_ahead(
        self,
        fit: Config,
        by_fit: Mapping[Config, Sequence[Config]],
        roles: Roles,
        probes: Sequence[Indices],
    ) -> None:
        """Ask in one task for all that a fit will need, and for its siblings of other sizes."""

        def is_missing(fit: Config) -> bool:
            return (self._basis_key(fit, roles), digest(probes[0])) not in self._projections

        if not self.study.methods[fit.method].learns or not is_missing(fit):
            return
        siblings = (f for f in by_fit if f != fit and self._family(f) == self._family(fit))
        fits = [fit, *filter(is_missing, siblings)][:BASES_PER_TASK]
        enrolment = [rows for rows in self._enrolment_rows(by_fit[fit], roles) if rows is not None]
        self._project(fits, roles, [*enrolment, *probes])

    def _project(self, fits: Sequence[Config], roles: Roles, row_sets: Sequence[Indices]) -> None:
        bases = [self._basis_key(fit, roles) for fit in fits]
        wanted = {
            name: rows
            for rows in row_sets
            if (bases[0], name := digest(rows)) not in self._projections
        }
        if not wanted:
            return
        keys = [(basis, name) for name in wanted for basis in bases]
        size = 8 * sum(map(len, wanted.values())) * sum(feature_count(self.study, f) for f in fits)
        handles = self.runner.call_for_several(
            len(keys),
            project,
            f"Projecting with {_titles(fits)}",
            2 * size,
            self._fitted(fits, roles),
            [self._select(fits[0], rows) for rows in wanted.values()],
            self._select(fits[0], roles.train),
        )
        self._add(self._projections, dict(zip(keys, handles, strict=True)), size)

    def _add(self, nodes: dict[Hashable, Handle], new: Mapping[Any, Handle], size: int) -> None:
        self._new += [(nodes, key) for key in new if key not in nodes]
        self._new_bytes += size
        nodes |= new

    def _fit(self, config: Config) -> Config:
        return fit_serving(config, self.study.methods[config.method].nested, self._largest)

    def _family(self, config: Config) -> Config:
        """The same for fits that may share tasks. A user's transformer may be slow, so never."""
        is_own = isinstance(self.study.learner(config.method), OwnMethod)
        return fit_of(config, config.dim if is_own else None)

    def _basis_key(self, fit: Config, roles: Roles) -> Hashable:
        """Repeats that train on the same images share a basis."""
        return fit, roles.key if self._learns_from_gallery(fit, roles) else digest(roles.train)

    def _learns_from_gallery(self, fit: Config, roles: Roles) -> bool:
        has_own = len(roles.gallery) > 0 and not np.array_equal(roles.train, roles.gallery)
        return self.study.methods[fit.method].sees_gallery and has_own

    def _select(self, config: Config, rows: Indices) -> Selection:
        return self._features.select(self.study.chain_of(config), rows)

    def _item_size(self, config: Config) -> int:
        return prod(self.study.chain_of(config).layout.shape)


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


def _titles(fits: Sequence[Config]) -> str:
    return ", ".join(fit.title() for fit in fits)


def _is_long_list(scenario: Scenario) -> bool:
    trials = scenario.named.trials
    return bool(scenario.matchups) and isinstance(trials, PairTrials) and len(trials) > LONG_LIST


def _named(group: Sequence[Config]) -> str:
    return group[0].config_id + (f" to {group[-1].config_id}" if len(group) > 1 else "")
