"""The configurations that a study spans, and the blocks of rows that they make."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from math import prod

from sweep.digest import canonical_json, digest
from sweep.errors import SweepError
from sweep.methods import Training
from sweep.metrics.simplex import WEIGHT_NAMES, simplex, simplex_size
from sweep.pipeline import NUMERICS
from sweep.pipeline.study import Study
from sweep.storage.blocks import Block
from sweep.storage.configs import Config, weights_id

MAX_CONFIGS = 200_000
MAX_ROWS = 10**11


class Grid:
    """What the experiment asks for, less what the data cannot give.

    Args:
        most_dims: what fitting showed that a method with certain `params` can give.
    """

    def __init__(self, study: Study, most_dims: Mapping[tuple[str, str], int]) -> None:
        self.study = study
        self.by_method: dict[str, list[Config]] = {}
        for name in study.experiment.methods:
            if configs := self._configs_of(name, most_dims):
                self.by_method[name] = configs
        if not self.by_method:
            raise SweepError(f"Nothing is left to sweep. {' '.join(study.notices)}")
        self.members: list[str] = study.experiment.fusion.methods or []
        if absent := [name for name in self.members if name not in self.by_method]:
            self.study.tell(f"Left out the fusion, which needs {' and '.join(absent)}.")
            self.members = []
        self.configs = {self.label(c): c for configs in self.by_method.values() for c in configs}
        if self.fusion_rows > MAX_ROWS:
            raise SweepError(
                f"The grid has {self.fusion_rows:,} fusion rows, and the limit is {MAX_ROWS:,}. "
                "Use a larger fusion.step, fewer dims, or fusion.members = 10."
            )

    def label(self, config: Config) -> str:
        """A configuration's name in a block. It changes with the code or file behind it."""
        origin = self.study.origins.get(config.method)
        return f"{config.config_id}@{origin}" if origin else config.config_id

    @cached_property
    def singles(self) -> Block:
        return Block(self._places(self.study.probe_sets) | {"config": list(self.configs)})

    def fusions(self, probe_set: str, chosen: Mapping[str, Sequence[Config]]) -> Block:
        """Every fusion of the configurations chosen for each member, on one probe set."""
        axes = self._places([probe_set]) | {"norm": self.study.experiment.fusion.norms}
        for weight, method in zip(WEIGHT_NAMES, self.members, strict=False):
            axes[weight] = [self.label(config) for config in chosen[method]]
        return Block(axes | {"weights": self._weights})

    @property
    def fusions_per_set(self) -> int:
        if not self.members:
            return 0
        fusion = self.study.experiment.fusion
        choices = (len(self.by_method[name][: fusion.best_members]) for name in self.members)
        return prod(choices) * len(fusion.norms) * simplex_size(len(self.members), fusion.steps)

    @property
    def fusion_rows(self) -> int:
        study = self.study
        return self.fusions_per_set * len(study.repeats) * len(study.probe_sets) * len(study.parts)

    @cached_property
    def _weights(self) -> list[str]:
        steps = self.study.experiment.fusion.steps
        return [weights_id(row) for row in simplex(len(self.members), steps).tolist()]

    def _places(self, probe_sets: Sequence[str]) -> dict[str, Sequence[str]]:
        return {
            "measures": [digest(NUMERICS, self.study.experiment.metrics.measures.columns)],
            "repeat": [str(repeat) for repeat in self.study.repeats],
            "probe_set": probe_sets,
            "part": self.study.parts,
        }

    def _configs_of(self, name: str, most_dims: Mapping[tuple[str, str], int]) -> list[Config]:
        experiment = self.study.experiment
        settings = experiment.methods[name]
        if settings.scores:
            return [Config(name)]
        svms = list(product(experiment.svm.kernels, experiment.svm.c))
        matchers = [
            (matcher, *options)
            for matcher in settings.matchers or ()
            for options in (svms if matcher == "svm" else [(None, None)])
        ]
        configs: list[Config] = []
        for params in self._parameter_sets(name):
            dims = self._usable_dims(name, most_dims.get((name, params)))
            choices = matchers, settings.strategies or (), dims
            known = len(configs) + sum(map(len, self.by_method.values()))
            if known + prod(map(len, choices)) > MAX_CONFIGS:
                raise SweepError(
                    f"With methods.{name} the grid passes the limit of {MAX_CONFIGS:,} single "
                    "configurations. Sweep fewer dims, params or values of svm.c."
                )
            for (matcher, kernel, c), strategy, dim in product(*choices):
                configs.append(Config(name, dim, strategy, matcher, kernel, c, params))
        return configs

    def _parameter_sets(self, name: str) -> Iterator[str]:
        settings = self.study.experiment.methods[name]
        values = {key: [value] for key, value in settings.describe(name).params.items()}
        grid = {**values, **settings.parameter_grid}
        for choice in product(*grid.values()):
            yield canonical_json(dict(zip(grid, choice, strict=True)))

    def _usable_dims(self, name: str, most_when_fitted: int | None) -> Sequence[int | None]:
        settings = self.study.experiment.methods[name]
        method, dims = settings.describe(name), settings.dims or []
        if name in self.study.embeddings:
            return [self.study.embeddings[name].shape[2]]
        if not dims:
            return [None]
        if method.supervised and any(size.images == size.subjects for size in self._trainings):
            self.study.tell(
                f"Left out {name}, which needs two training images of some subject. Raise "
                "protocol.enrol, or set protocol.train."
            )
            return []
        most = min(map(method.most_dims, self._trainings)) if method.most_dims else dims[-1]
        most = most if most_when_fitted is None else min(most, most_when_fitted)
        if beyond := [dim for dim in dims if dim > most]:
            span = (
                f"dimension {beyond[0]}"
                if len(beyond) == 1
                else f"dimensions {beyond[0]} to {beyond[-1]}"
            )
            self.study.tell(
                f"Left out {name} at {span}: the training data gives it at most {most}."
            )
        return dims[: len(dims) - len(beyond)]

    @cached_property
    def _trainings(self) -> list[Training]:
        assert self.study.dataset
        _, height, width = self.study.dataset.pixels.shape
        splits = self.study.splits
        return [
            Training(len(s.train), int(s.train_labels.max()) + 1, height, width) for s in splits
        ]
