"""How the stages feed each other, so that each node of the tree is computed once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, Protocol

from sweep.pipeline import stages
from sweep.pipeline.study import Study
from sweep.storage.blocks import Block
from sweep.storage.configs import Config

Handle = Any  # a value, or the promise of one

BASES_PER_TASK = 8
CONCAT_DIMS_PER_TASK = 12
FEATURE_MEMORY = 2 * 10**9


class Runner(Protocol):
    """Where stages run. Handles among a stage's inputs reach it as their values."""

    def share(self, value: Any) -> Handle: ...

    def call(self, stage: Callable[..., Any], what: str, memory: int, *inputs: Any) -> Handle: ...


class Tree:
    """Asks a runner for each node at most once, and holds it for later stages.

    Args:
        configs: all that may be asked for, which fixes the size of the nested methods' fits.
        probe_sets: those that may be asked for.
    """

    def __init__(
        self, study: Study, runner: Runner, configs: Iterable[Config], probe_sets: Sequence[str]
    ) -> None:
        self.study, self.runner, self.probe_sets = study, runner, probe_sets
        self._measures = study.experiment.metrics.measures
        self._methods = {n: m.describe(n) for n, m in study.experiment.methods.items()}
        self._largest = {
            (c.method, c.params): c.dim for c in sorted(configs, key=lambda c: c.dim or 0)
        }
        self._nodes: dict[tuple[Any, ...], Handle] = {}
        self._image_size = study.dataset.pixels.codes[0].size if study.dataset else 0

    def basis(self, repeat: int, config: Config) -> Handle:
        fit = self._fit_of(config)
        own = self.study.transformers.get(fit.method)
        memory = 32 * len(self.study.splits[repeat].train) * self._image_size
        return self._once(
            ("basis", repeat, fit),
            lambda: self.runner.call(
                stages.fit,
                f"Fitting {fit.title()}",
                memory,
                *(self._methods[fit.method], own and own.prototype, fit),
                *(self._pixels(fit), self._roles(repeat)),
            ),
        )

    def report_fit(self, repeat: int, config: Config) -> Handle:
        inputs = self.basis(repeat, config), self._pixels(config), self._roles(repeat)
        return self.runner.call(stages.report_fit, config.config_id, 0, *inputs)

    def enrolled(self, repeat: int, group: Sequence[Config]) -> Handle:
        """For a group from `_groups`. One that was enrolled as part of a larger group is reused."""
        if group[0].matcher is None:
            return stages.Given()
        if ("enrolled", repeat, group[0]) not in self._nodes:
            roles = self._roles(repeat)
            inputs = group, self.basis(repeat, group[0]), self._pixels(group[0]), roles
            handle = self.runner.call(
                stages.enrol, _named(group), 40 * len(roles.gallery) ** 2, *inputs
            )
            self._nodes |= {("enrolled", repeat, config): handle for config in group}
        return self._nodes["enrolled", repeat, group[0]]

    def single_rows(
        self, block: Block, configs: dict[str, Config]
    ) -> Iterator[tuple[Block, Handle]]:
        """Cut a block of one repeat into those that share their matchers, and ask for each file."""
        repeat = int(block.axes["repeat"][0])
        labels = {configs[label]: label for label in block.axes["config"]}
        trials = {name: self.study.trials(repeat, name).trials for name in self.probe_sets}
        memory = 80 * max(map(len, trials.values()))
        for group, *scoring in self._scoring(repeat, labels):
            own = {labels[config]: config for config in group}
            piece = block.having(config=list(own))
            inputs = piece, own, self._measures, trials, *scoring
            yield piece, self.runner.call(stages.single_rows, _named(group), memory, *inputs)

    def scores(
        self, repeat: int, probe_set: str, configs: Iterable[Config]
    ) -> dict[Config, Handle]:
        """For each configuration, a handle to a mapping that holds its score vector."""
        trials = self.study.trials(repeat, probe_set).trials
        handles: dict[Config, Handle] = {}
        for group, *scoring in self._scoring(repeat, configs):
            memory = 8 * (len(group) + 8) * len(trials)
            inputs = group, probe_set, trials, *scoring
            handles |= dict.fromkeys(
                group, self.runner.call(stages.score, _named(group), memory, *inputs)
            )
        return handles

    def leave(self, repeat: int) -> None:
        """Let go of a repeat's features, unless there is room to keep them for a later stage."""
        images = self.study.dataset.pixels.shape[0] if self.study.dataset else 0
        if repeat * images * self._image_size * 2 > FEATURE_MEMORY:  # about 2 bytes for each pixel
            for key in [key for key in self._nodes if key[:2] == ("features", repeat)]:
                del self._nodes[key]

    def _scoring(
        self, repeat: int, configs: Iterable[Config]
    ) -> Iterator[tuple[list[Config], Handle, Handle, int]]:
        """Each group with its matchers, its projection, and its place in the projection."""
        groups = list(self._groups(repeat, configs))
        fits = dict.fromkeys(self._fit_of(group[0]) for group in groups)
        for group in groups:
            if ("features", repeat, fit := self._fit_of(group[0])) not in self._nodes:
                alike = (
                    f
                    for f in fits
                    if f.method == fit.method and ("features", repeat, f) not in self._nodes
                )
                # A user's transformer may be slow, or may change the images that it is given.
                together = (
                    [fit] if self._methods[fit.method].flat else list(islice(alike, BASES_PER_TASK))
                )
                handle = self._project(repeat, together)
                self._nodes |= {
                    ("features", repeat, f): (handle, i) for i, f in enumerate(together)
                }
            projection, place = self._nodes["features", repeat, fit]
            yield group, self.enrolled(repeat, group), projection, place

    def _project(self, repeat: int, fits: Sequence[Config]) -> Handle:
        if fits[0].method in self.study.outside_scores:
            return self.runner.share([self.study.outside_scores[fits[0].method]])
        probes = {name: self.study.splits[repeat].probes[name] for name in self.probe_sets}
        memory = 2 * self._image_size * sum(map(len, probes.values()))
        what = f"Projecting with {', '.join(fit.title() for fit in fits)}"
        bases = [self.basis(repeat, fit) for fit in fits]
        return self.runner.call(stages.project, what, memory, self._pixels(fits[0]), probes, *bases)

    def _groups(self, repeat: int, configs: Iterable[Config]) -> Iterator[list[Config]]:
        """Configurations that one task should enrol, or that one task did."""
        groups: dict[Any, list[Config]] = {}
        for config in dict.fromkeys(configs):
            shared = self._fit_of(config), config.matcher, config.kernel, config.c
            earlier = self._nodes.get(("enrolled", repeat, config))
            groups.setdefault((shared, config.strategy == "concat", id(earlier)), []).append(config)
        for (_, joined, _), group in groups.items():
            size = CONCAT_DIMS_PER_TASK if joined else len(group)
            yield from (group[start : start + size] for start in range(0, len(group), size))

    def _fit_of(self, config: Config) -> Config:
        """What is fitted for a configuration: for a nested method, its largest dimension."""
        nested = self._methods[config.method].nested
        dim = self._largest[config.method, config.params] if nested else config.dim
        return replace(config, dim=dim, strategy=None, matcher=None, kernel=None, c=None)

    def _pixels(self, config: Config) -> Handle:
        assert self.study.dataset
        pixels = self.study.embeddings.get(config.method, self.study.dataset.pixels)
        return self._once(("pixels", id(pixels)), lambda: self.runner.share(pixels))

    def _roles(self, repeat: int) -> stages.Roles:
        split = self.study.splits[repeat]
        return stages.Roles(split.train, split.train_labels, split.gallery, split.gallery_labels)

    def _once(self, key: tuple[Any, ...], make: Callable[[], Handle]) -> Handle:
        if key not in self._nodes:
            self._nodes[key] = make()
        return self._nodes[key]


def distinct(handles: Iterable[Handle]) -> list[Handle]:
    return list({id(handle): handle for handle in handles}.values())


def _named(group: Sequence[Config]) -> str:
    return group[0].config_id + (f" to {group[-1].config_id}" if len(group) > 1 else "")
