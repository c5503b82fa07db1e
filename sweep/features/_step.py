"""What a feature step declares: its parameters, what it takes and gives, and its cost."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import prod
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from sweep.arrays import Floats
from sweep.errors import suggest

MAX_VALUES = 4_000_000
"""The most pixels or features that one face may have."""


class Layout(NamedTuple):
    """What is known of one face's values before they are computed."""

    shape: tuple[int, ...]  # (height, width) for an image, (length,) for a vector
    signed: bool  # whether values may be negative

    @property
    def size(self) -> int:
        return prod(self.shape)


class Misfit(ValueError):
    """A step cannot take this layout. The message is a phrase that says why."""


class Parameter(NamedTuple):
    """A switch, or a number from `least` to `most`. One with no default must be given."""

    kind: type[bool] | type[int] | type[float]
    default: float | None = None
    least: float = 0
    most: float = 1

    def accepts(self, value: Any) -> bool:
        if isinstance(value, bool | np.bool_):
            return self.kind is bool
        if self.kind is bool or not isinstance(value, Real):
            return False
        number: Any = value
        return self.least <= number <= self.most and (self.kind is float or number % 1 == 0)

    @property
    def expected(self) -> str:
        if self.kind is bool:
            return "true or false"
        noun = "whole number" if self.kind is int else "number"
        return f"a {noun} from {self.least:,} to {self.most:,}"


@dataclass(frozen=True)
class Step:
    """A function of one image or vector that learns nothing.

    The three functions get every parameter by keyword.

    Attributes:
        name: as written in an experiment file.
        class_name: of its scikit-learn transformer, whose docstring is that of `compute`.
        compute: from one face's values (float64, contiguous, read-only) to its new values.
        layout: from the `Layout` that it takes to the one that it gives. It may raise `Misfit`.
        nanoseconds: from the `Layout` that it takes to a rough processor time for one face.
        takes_vectors: it takes vectors as well as images.
    """

    name: str
    class_name: str
    compute: Callable[..., np.ndarray]
    layout: Callable[..., Layout]
    nanoseconds: Callable[..., float]
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    takes_vectors: bool = False

    @property
    def defaults(self) -> Mapping[str, Any]:
        """The values of the parameters that may be left out."""
        declared = self.parameters.items()
        return {name: p.kind(p.default) for name, p in declared if p.default is not None}

    def completed(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Every parameter, in the declared order and type, so equal settings give equal JSON.

        Raises a `ValueError` for an unknown, missing or bad one.
        """
        for name in params:
            if name not in self.parameters:
                remedy = suggest(str(name), self.parameters) if self.parameters else "It has none."
                raise ValueError(f"{self.name} has no parameter '{name}'. {remedy}")
        given = {**self.defaults, **params}
        for name, parameter in self.parameters.items():
            if name not in given:
                raise ValueError(f"{self.name} needs {name}, {parameter.expected}")
            if not parameter.accepts(given[name]):
                raise ValueError(
                    f"{name} of {self.name} must be {parameter.expected}, not {given[name]!r}"
                )
        return {name: parameter.kind(given[name]) for name, parameter in self.parameters.items()}

    def gives(self, layout: Layout, **params: Any) -> Layout:
        """The layout of the result, or a `Misfit` if the step cannot take this one."""
        if len(layout.shape) != 2 and not self.takes_vectors:
            raise Misfit(f"{self.name} needs images, not vectors")
        result = self.layout(layout, **self.completed(params))
        if result.size > MAX_VALUES:
            raise Misfit(
                f"{self.name} would give {result.size:,} values a face, "
                f"over the limit of {MAX_VALUES:,}"
            )
        return result

    def apply(self, stack: Floats, **params: Any) -> Floats:
        """The results (n, *new shape) for a stack (n, *shape).

        Faces are computed one at a time, so that no result depends on how they were batched.
        """
        params = self.completed(params)
        faces = np.ascontiguousarray(stack, dtype=np.float64).view()
        faces.flags.writeable = False  # also spares numba a second compilation
        shape = self.gives(Layout(faces.shape[1:], signed=False), **params).shape
        results = np.empty((len(faces), *shape))
        for index, face in enumerate(faces):
            results[index] = self.compute(face, **params)
        return results

    def seconds(self, layout: Layout, **params: Any) -> float:
        """A rough processor time for one face."""
        return 1e-9 * self.nanoseconds(layout, **self.completed(params))
