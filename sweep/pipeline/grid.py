"""The configurations that a study spans, and the blocks of rows that they make."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from sweep.digest import digest
from sweep.errors import SweepError
from sweep.metrics.simplex import WEIGHT_NAMES, simplex, simplex_size
from sweep.pipeline import NUMERICS
from sweep.pipeline.study import Study
from sweep.protocol.scenario import Case, Scenario
from sweep.storage.blocks import Block
from sweep.storage.configs import Config, weights_id
from sweep.storage.record import Record, enrol_label


@dataclass(frozen=True)
class Grid:
    """The configurations at one enrolment size. A larger gallery may allow more dimensions."""

    study: Study
    enrol: int | None
    configs: Sequence[Config]

    def without(self, unwanted: Collection[Config]) -> "Grid":
        return replace(self, configs=[config for config in self.configs if config not in unwanted])

    @cached_property
    def scenarios(self) -> list[Scenario]:
        return [s for s in self.study.inputs.design.scenarios if s.case.enrol == self.enrol]

    @property
    def cases(self) -> list[Case]:
        return [case for case in self.study.inputs.cases if case.enrol == self.enrol]

    @cached_property
    def by_method(self) -> dict[str, list[Config]]:
        by_method: dict[str, list[Config]] = {}
        for config in self.configs:
            by_method.setdefault(config.method, []).append(config)
        return by_method

    @cached_property
    def members(self) -> list[str]:
        """The methods that are fused: all that the experiment names, or none."""
        members = self.study.experiment.fusion.methods or []
        if absent := [name for name in members if name not in self.by_method]:
            self.tell(f"Left out the fusion, which needs {' and '.join(absent)}.")
        return [] if absent else members

    def singles(self, record: Record) -> Block:
        axes = self._places(self.cases, self.study.inputs.repeats)
        return Block(axes | {"config": [record.label(config) for config in self.configs]})

    def fusions(
        self,
        record: Record,
        case: Case,
        repeats: Sequence[int],
        chosen: Mapping[str, Sequence[Config]],
    ) -> Block:
        """Every fusion of the configurations chosen for each member."""
        axes = self._places([case], repeats) | {"norm": self.study.experiment.fusion.norms}
        for weight, method in zip(WEIGHT_NAMES, self.members, strict=False):
            axes[weight] = [record.label(config) for config in chosen[method]]
        return Block(axes | {"weights": self._weights})

    @property
    def fusions_per_case(self) -> int:
        if not self.members:
            return 0
        fusion = self.study.experiment.fusion
        choices = (len(self.by_method[name][: fusion.best_members]) for name in self.members)
        return prod(choices) * len(fusion.norms) * simplex_size(len(self.members), fusion.steps)

    @property
    def single_rows(self) -> int:
        return len(self.configs) * len(self.scenarios) * len(self.study.inputs.design.parts)

    @property
    def fusion_rows(self) -> int:
        return self.fusions_per_case * len(self.scenarios) * len(self.study.inputs.design.parts)

    def tell(self, message: str) -> None:
        has_others = len(self.cases) < len(self.study.inputs.cases)
        self.study.tell(f"With enrol = {self.enrol}: {message}" if has_others else message)

    def tell_of_dims(self, name: str, dims: Sequence[int | None], most: int) -> None:
        span = f"dimensions {dims[0]} to {dims[-1]}" if dims[1:] else f"dimension {dims[0]}"
        self.tell(f"Left out {name} at {span}: the training data gives it at most {most}.")

    def require_configs(self) -> None:
        if not self.configs:
            raise SweepError(f"Nothing is left to sweep. {' '.join(self.study.notices)}")

    @cached_property
    def _weights(self) -> list[str]:
        steps = self.study.experiment.fusion.steps
        return [weights_id(row) for row in simplex(len(self.members), steps).tolist()]

    def _places(self, cases: Sequence[Case], repeats: Sequence[int]) -> dict[str, Sequence[str]]:
        return {
            "measures": [digest(NUMERICS, self.study.experiment.metrics.measures.columns)],
            "enrol": [enrol_label(self.enrol)],
            "repeat": [str(repeat) for repeat in repeats],
            "probe_set": [case.probe_set for case in cases],
            "part": self.study.inputs.design.parts,
        }
