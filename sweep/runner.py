"""Where stages run. A stage is a plain function of values."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

Key = TypeVar("Key")


@dataclass(frozen=True, eq=False)
class Handle:
    """A value that a runner holds, or will hold."""

    reference: Any
    place: int | None = None  # in the list that is referred to, if it stands for one item of that

    def item(self, place: int) -> "Handle":
        """The list is still stored and moved whole, which costs less than many small values do."""
        return Handle(self.reference, place)


@dataclass(frozen=True)
class Failure:
    """Stands for the value of a stage that raised or killed its worker, or whose input did."""

    reason: str
    cause: BaseException | None = None


class Runner(Protocol):
    """Handles among a stage's inputs reach it as their values, also inside lists and dicts."""

    reads: dict[str, dict[str, str]]  # what users' code read for the values that were fetched

    def start(self) -> None:
        """Get the workers ready. The first task would otherwise."""

    def share(self, value: Any) -> Handle: ...

    def call(self, stage: Callable[..., Any], what: str, memory: int, *inputs: Any) -> Handle:
        """Start a stage. `what` names it in messages, and `memory` is what it needs, in bytes."""

    def call_for_several(
        self, count: int, stage: Callable[..., Any], what: str, memory: int, *inputs: Any
    ) -> list[Handle]:
        """The same for a stage that returns a list, whose items are stored apart."""

    def attempted(self, jobs: Iterable[tuple[Key, Handle]]) -> Iterator[tuple[Key, Any]]:
        """The jobs' values, or their `Failure`s, as they finish. Jobs are drawn as needed.

        Their handles come straight from `call` or `call_for_several`.
        """

    def completed(self, jobs: Iterable[tuple[Key, Handle]]) -> Iterator[tuple[Key, Any]]:
        """The same, but a failure raises `SweepError`."""
