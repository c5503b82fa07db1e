"""The graph's nodes that enrol a gallery, and which configurations share them."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from sweep.arrays import Indices
from sweep.matching import MATCHERS
from sweep.matching.base import Enrolment
from sweep.pipeline import stages
from sweep.pipeline.kept import Keeper, Nodes
from sweep.pipeline.study import Study
from sweep.pipeline.subspaces import Subspaces
from sweep.protocol.scenario import Roles, Scenario
from sweep.runner import Handle, Runner
from sweep.storage.configs import Config, span_of

CONCAT_DIMS_PER_TASK = 12
SMALL_TASK_SCORES = 12 * 10**6  # groups share a task up to this many, some 0.3 s of work
MOST_BUNDLED = 80  # configurations, as each takes some time however few the trials are

Group = list[Config]  # configurations that share a basis and a matcher, and are enrolled together
Bundle = list[Group]  # groups that share their tasks


def flattened(groups: Iterable[Group]) -> list[Config]:
    return [config for group in groups for config in group]


class Matchers:
    def __init__(self, study: Study, runner: Runner, subspaces: Subspaces, keeper: Keeper) -> None:
        self._study, self._runner, self._subspaces, self._keeper = study, runner, subspaces, keeper
        self._enrolled: Nodes = {}

    def enrolled(self, config: Config, roles: Roles) -> Handle:
        """Of a configuration that `enrol` has passed."""
        return self._enrolled[roles.key, config]

    def enrolment(self, group: Sequence[Config], roles: Roles) -> Enrolment:
        """The features that a group's matchers are built from, as a stage takes them."""
        gallery, training, cohort = (
            None if rows is None else self._subspaces.projected(group[0], roles, rows)
            for rows in _enrolment_rows(group, roles)
        )
        return Enrolment(gallery, roles.gallery_labels, training, cohort)  # type: ignore[arg-type]

    def bundles(self, configs: Iterable[Config], scenarios: Sequence[Scenario]) -> list[Bundle]:
        """Runs of groups that are little work for one task in these scenarios, or single groups."""
        scores = sum(len(scenario.named.trials) for scenario in scenarios)
        scores += sum(len(m.roles.gallery) ** 2 for m in scenarios[0].matchups)  # for enrolling
        most, bundles = min(SMALL_TASK_SCORES // scores, MOST_BUNDLED), list[Bundle]()
        for group in self._groups(configs, scenarios[0]):
            if not bundles or sum(map(len, [*bundles[-1], group])) > most:
                bundles.append([])
            bundles[-1].append(group)
        return bundles

    def enrol(
        self,
        bundles: Sequence[Bundle],
        scenarios: Sequence[Scenario],
        stores_probes: Callable[[Config], bool] = lambda _: False,
    ) -> Iterator[Bundle]:
        """Enrol each bundle in one repeat as it is drawn.

        Args:
            stores_probes: whether to project a configuration's probes along with its gallery.
        """
        subspaces, by_fit = self._subspaces, dict[Config, list[Config]]()
        for config in (config for bundle in bundles for config in flattened(bundle)):
            by_fit.setdefault(subspaces.fit_for(config), []).append(config)
        for bundle in bundles:
            matched = [group for group in bundle if group[0].matcher]
            for matchups in zip(*(scenario.matchups for scenario in scenarios), strict=True):
                roles = matchups[0].roles
                for first, *_ in matched:
                    fit = subspaces.fit_for(first)
                    rows = [own for own in _enrolment_rows(by_fit[fit], roles) if own is not None]
                    rows += [matchup.probes for matchup in matchups if stores_probes(first)]
                    subspaces.project_ahead(fit, by_fit, roles, rows)
                self._enrol(matched, roles)
            yield bundle

    def _enrol(self, groups: Sequence[Group], roles: Roles) -> None:
        """In one task. A group that was enrolled as part of a larger one is left as it is."""
        if not (new := [group for group in groups if (roles.key, group[0]) not in self._enrolled]):
            return
        methods, subspaces, gallery = self._study.methods, self._subspaces, len(roles.gallery)
        sizes = [8 * gallery * self._study.feature_count(subspaces.fit_for(g[0])) for g in new]
        enrolled = self._runner.call(
            stages.enrol_each,
            span_of(flattened(new)),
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
        first, widths = group[0], {self._study.feature_count(config) for config in group}
        templates = len(roles.subjects if first.kernel == "linear" else roles.gallery)
        return 8 * templates * (sum(widths) if first.strategy == "concat" else max(widths))

    def _groups(self, configs: Iterable[Config], scenario: Scenario) -> list[Group]:
        """Configurations that one task should enrol, or that one task did."""
        groups: dict[Hashable, Group] = {}
        dims: dict[Hashable, dict[int | None, int]] = {}
        for c in dict.fromkeys(configs):
            earlier = tuple(self._enrolled.get((m.roles.key, c)) for m in scenario.matchups)
            is_concat = c.strategy == "concat"
            shared = self._subspaces.fit_for(c), c.matcher, c.kernel, c.c, is_concat, earlier
            seen = dims.setdefault(shared, {})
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
