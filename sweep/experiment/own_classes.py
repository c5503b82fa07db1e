"""What the settings of a user's method and of a user's feature step have in common."""

# mypy: disable-error-code="valid-type"

import inspect
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Annotated, Any

from pydantic import AfterValidator, JsonValue, PlainSerializer

from sweep.own_code.parameters import is_plain
from sweep.section import listed

MAX_PARAMETER_SETS = 10_000
TOML_NONE = {"none": True}  # TOML has no word for it


def _is_named_or_given(transformer: Any) -> Any:
    if not isinstance(transformer, str | None) and not hasattr(transformer, "transform"):
        raise ValueError('name a transformer as "module:Class"')
    return transformer


def _as_import_path(transformer: Any) -> str | None:
    if isinstance(transformer, str | None):
        return transformer
    kind = transformer if inspect.isclass(transformer) else type(transformer)
    return f"{kind.__module__}:{kind.__qualname__}"


def _replacing(old: Any, new: Any) -> Any:
    return lambda grid: {k: [new if v == old else v for v in values] for k, values in grid.items()}


OwnClass = Annotated[Any, AfterValidator(_is_named_or_given), PlainSerializer(_as_import_path)]
"""A transformer as "module:Class" or, from Python, as the class or an object."""

_Values: Any = listed(JsonValue)
ParameterGrid = Annotated[
    dict[str, _Values],
    AfterValidator(_replacing(TOML_NONE, None)),
    PlainSerializer(_replacing(None, TOML_NONE)),
]
"""The values to sweep for each parameter."""


def set_on_object(transformer: Any) -> dict[str, list[Any]]:
    """The parameters that were set on an object. They join the grid, where results show them."""
    if inspect.isclass(transformer) or not hasattr(transformer, "get_params"):
        return {}
    defaults = inspect.signature(type(transformer)).parameters
    return {
        name: [value]
        for name, value in transformer.get_params(deep=False).items()
        if is_plain(value) and name in defaults and value != defaults[name].default
    }


def combinations(grid: Mapping[str, Sequence[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(grid, choice, strict=True)) for choice in product(*grid.values()))
