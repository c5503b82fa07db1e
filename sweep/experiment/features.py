"""The `[features]` table: named chains of steps."""

# mypy: disable-error-code="valid-type"

from collections.abc import Mapping
from math import prod
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_serializer, model_validator

from sweep.experiment.own_classes import (
    MAX_PARAMETER_SETS,
    OwnClass,
    ParameterGrid,
    combinations,
    set_on_object,
)
from sweep.features import STEPS
from sweep.section import Section, UserPath, as_list, one_of

MAX_STEPS = 20


class StepSettings(Section):
    """Written as a step's name, or as a table of `step` or `class` and the step's parameters."""

    step: one_of(STEPS) | None = None
    transformer: OwnClass = Field(None, alias="class")
    folder: UserPath | None = None
    params: ParameterGrid = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _gather_parameters(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            given = {"step" if isinstance(given, str) else "class": given}
        params = dict(given)
        step, transformer = params.get("step"), params.pop("class", None)
        if transformer is None and step is not None:
            return {"step": params.pop("step"), "params": params}
        if transformer is None or (isinstance(step, str) and step in STEPS):
            raise ValueError('give each step either step = "name" or class = "module:Class"')
        # A user's class may have a parameter named step. One named folder stays on the object.
        preset = {k: v for k, v in set_on_object(transformer).items() if k != "folder"}
        folder = params.pop("folder", ".")
        return {"class": transformer, "folder": folder, "params": preset | params}

    @model_serializer(mode="wrap")
    def _as_one_table(self, serialize: Any) -> dict[str, Any]:
        table = serialize(self)
        params = table.pop("params")
        return table | params

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        _within_limit([self])
        self.parameter_sets()
        return self

    def parameter_sets(self) -> list[dict[str, Any]]:
        """Each combination of the swept values. A built-in step's has its defaults too."""
        if not self.step:
            return [dict(sorted(params.items())) for params in combinations(self.params)]
        completed = map(STEPS[self.step].completed, combinations(self.params))
        return list({repr(params): params for params in completed}.values())


def _within_limit(chain: list[StepSettings]) -> list[StepSettings]:
    if prod(len(values) for step in chain for values in step.params.values()) > MAX_PARAMETER_SETS:
        raise ValueError(f"its parameters have over {MAX_PARAMETER_SETS:,} combinations")
    return chain


ChainSettings = Annotated[
    list[StepSettings],
    Field(max_length=MAX_STEPS),
    BeforeValidator(as_list),
    AfterValidator(_within_limit),
]
