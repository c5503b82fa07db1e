"""Chains of feature steps, each with one value for every parameter."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

from sweep.arrays import Floats
from sweep.digest import digest
from sweep.errors import SweepError
from sweep.features import STEPS, Layout
from sweep.own_code.transformers import OwnTransformer
from sweep.pipeline.own import OwnStep, step_key

if TYPE_CHECKING:  # workers import this module, and have no use for pydantic
    from sweep.experiment.features import StepSettings


@dataclass(frozen=True)
class Link:
    """One step of a chain, with its parameters."""

    name: str
    params: Mapping[str, Any]
    own: OwnStep | None = None

    def apply(self, stack: Floats) -> Floats:
        return (self.own or STEPS[self.name]).apply(stack, **self.params)

    @cached_property
    def key(self) -> str:
        """The same for equal steps in different chains, which lets these share their beginnings."""
        return digest(self.name, self.params, self.own and self.own.transformer.fingerprint)


@dataclass(frozen=True)
class Chain:
    """What is done to a source's items before a method sees them."""

    name: str | None  # None for embeddings as they are
    source: str | None  # the method whose embeddings it starts from, or None for the images
    links: tuple[Link, ...]
    layouts: tuple[Layout, ...]  # of the source, then after each link

    @property
    def layout(self) -> Layout:
        return self.layouts[-1]

    @cached_property
    def params(self) -> str:
        """The column `feature_params`. A step's second use in a chain is `name#2`."""
        uses, steps = Counter[str](), {}
        for link in self.links:
            uses[link.name] += 1
            steps[link.name + (f"#{uses[link.name]}" if uses[link.name] > 1 else "")] = link.params
        return json.dumps(steps, separators=(",", ":"), ensure_ascii=False)

    @cached_property
    def key(self) -> str:
        return digest(self.source, [link.key for link in self.links])

    def shortened(self) -> "Chain":
        """Without its last step."""
        return Chain(self.name, self.source, self.links[:-1], self.layouts[:-1])

    def apply(self, stack: Floats) -> Floats:
        for link in self.links:
            stack = link.apply(stack)
        return stack


def links_of(
    name: str, steps: Sequence["StepSettings"], own: Mapping[str, OwnTransformer]
) -> Iterator[tuple[Link, ...]]:
    """A chain of the experiment, at each combination of its swept parameters."""

    def choices(place: int, step: "StepSettings") -> list[Link]:
        if step.step:
            return [Link(step.step, params) for params in step.parameter_sets()]
        kind = step.model_dump()["transformer"].replace(":", ".").rpartition(".")[2]
        loaded = OwnStep(own[step_key(name, place)])
        return [Link(kind, params, loaded) for params in step.parameter_sets()]

    return product(*(choices(place, step) for place, step in enumerate(steps)))


def layouts_of(
    links: Sequence[Link], source: Layout, sample: Callable[[], Floats]
) -> tuple[Layout, ...]:
    """What each link gives. Raises `Misfit` where one cannot take what comes before it.

    Args:
        sample: two training items. A user's step declares nothing, so it is tried on them.
    """
    layouts = [source]
    for place, link in enumerate(links):
        if not link.own:
            layouts.append(STEPS[link.name].gives(layouts[-1], **link.params))
            continue
        where, items = link.own.transformer.where, sample()
        for earlier in links[:place]:
            items = earlier.apply(items)
        try:
            given, learns = link.apply(items), link.own.learns(items, link.params)
        except SweepError:
            raise
        except Exception as error:
            raise SweepError(
                f"{where}: {link.name} with {dict(link.params)} fails on a stack of shape "
                f"{items.shape}: {type(error).__name__}: {error}"
            ) from error
        if learns:
            raise SweepError(
                f"{where}: {link.name} learns from the images that it is fitted on, or is random, "
                "and a feature step may do neither. Make it a method: [methods.NAME] with class."
            )
        layouts.append(Layout(given.shape[1:], bool((given < 0).any())))
    return tuple(layouts)
