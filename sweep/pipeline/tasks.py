"""A stage with its inputs, as any runner performs it."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from threadpoolctl import ThreadpoolController

from sweep.errors import SweepError
from sweep.own_code.reads import UNKNOWN, Reads, recording
from sweep.runner import Failure, Handle, Key


class StageError(SweepError):
    """A stage raised. The fault is its configuration's, not the machine's."""


@dataclass(frozen=True)
class _Slot:
    """Stands in a task's inputs for the value of its handle with this number."""

    number: int
    place: int | None

    def filled(self, values: Sequence[Any]) -> Any:
        return values[self.number] if self.place is None else values[self.number][self.place]


@dataclass(frozen=True)
class Traced:
    """A value with what users' code read while making it or its inputs."""

    value: Any
    reads: Reads


@dataclass(frozen=True)
class Task:
    """Handles travel beside a task, since Ray resolves only those that are plain arguments."""

    stage: Callable[..., Any]
    what: str
    inputs: tuple[Any, ...]
    count: int | None  # of the items, if its stage returns a list that is to be split up

    @classmethod
    def of(
        cls, stage: Callable[..., Any], what: str, inputs: tuple[Any, ...], count: int | None
    ) -> tuple[Self, list[Handle]]:
        numbered: dict[int, tuple[int, Handle]] = {}

        def slot(handle: Handle) -> _Slot:
            number, _ = numbered.setdefault(id(handle.reference), (len(numbered), handle))
            return _Slot(number, handle.place)

        task = cls(stage, what, _mapped(inputs, Handle, slot), count)
        return task, [handle for _, handle in numbered.values()]

    def perform(self, *given: Any) -> Any:
        """Run the stage on its handles' values. A list of one item is returned as that item."""
        with recording() as reads:
            values = [untraced(value, reads) for value in given]
            inputs = _mapped(self.inputs, _Slot, lambda slot: slot.filled(values))
            result = perform(self.stage, self.what, *inputs)
        reads = {owner: states for owner, states in reads.items() if states}
        items = [Traced(x, reads) if reads else x for x in (result if self.count else [result])]
        return items if items[1:] else items[0]


def perform(stage: Callable[..., Any], what: str, *inputs: Any) -> Any:
    """Run a stage, and name what it was working on if it fails."""
    try:
        with one_thread(), np.errstate(all="ignore"):  # scores are checked for NaN instead
            return stage(*inputs)
    except SweepError as error:
        raise StageError(str(error)) from error
    except (Exception, SystemExit) as error:
        raise StageError(f"{what} failed: {type(error).__name__}: {error}") from error


def untraced(result: Any, reads: Reads) -> Any:
    """A task's value. What was read for it is added to `reads`."""
    if not isinstance(result, Traced):
        return result
    for owner, states in result.reads.items():
        merge_states(reads.setdefault(owner, {}), states)
    return result.value


def merge_states(known: dict[str, str], more: dict[str, str]) -> None:
    """Add files' digests to `known`. A file seen with two digests never counts as unchanged."""
    for read, state in more.items():
        known[read] = state if known.get(read, state) == state else UNKNOWN


def without_failures(results: Iterable[tuple[Key, Any]]) -> Iterator[tuple[Key, Any]]:
    for key, value in results:
        if isinstance(value, Failure):
            raise SweepError(value.reason) from value.cause
        yield key, value


def one_thread() -> Any:
    """BLAS rounds differently with more threads, and the other cores have their own tasks."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """The argument makes the cache look again after an import, which may have loaded a BLAS."""
    return ThreadpoolController()


def _mapped(item: Any, kind: type, replacement: Callable[[Any], Any]) -> Any:
    """With each instance of `kind` replaced, at any depth of lists, tuples and dictionaries."""
    if isinstance(item, kind):
        return replacement(item)
    if type(item) is dict:
        return {key: _mapped(value, kind, replacement) for key, value in item.items()}
    if isinstance(item, list | tuple):
        parts: Sequence[Any] = [_mapped(part, kind, replacement) for part in item]
        return getattr(item, "_make", type(item))(parts)
    return item
