"""Running stages in this process."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from sweep.own_code.reads import Reads
from sweep.pipeline.tasks import StageError, Task, untraced, without_failures
from sweep.runner import Failure, Handle, Key


class LocalRunner:
    """A `Runner` that performs each stage at once. A handle's `reference` is its result."""

    def __init__(self) -> None:
        self.reads: Reads = {}

    def start(self) -> None:
        pass

    def share(self, value: Any) -> Handle:
        return Handle(value)

    def call(self, stage: Callable[..., Any], what: str, memory: int, *inputs: Any) -> Handle:
        return Handle(self._result(*Task.of(stage, what, inputs, None)))

    def call_for_several(
        self, count: int, stage: Callable[..., Any], what: str, memory: int, *inputs: Any
    ) -> list[Handle]:
        results = self._result(*Task.of(stage, what, inputs, count))
        is_one = count == 1 or isinstance(results, Failure)
        return list(map(Handle, [results] * count if is_one else results))

    def attempted(self, jobs: Iterable[tuple[Key, Handle]]) -> Iterator[tuple[Key, Any]]:
        return ((key, untraced(handle.reference, self.reads)) for key, handle in jobs)

    def completed(self, jobs: Iterable[tuple[Key, Handle]]) -> Iterator[tuple[Key, Any]]:
        return without_failures(self.attempted(jobs))

    def value(self, handle: Handle) -> Any:
        [(_, value)] = self.completed([(None, handle)])
        return value if handle.place is None else value[handle.place]

    @staticmethod
    def _result(task: Task, handles: list[Handle]) -> Any:
        values = [handle.reference for handle in handles]
        if failures := [value for value in values if isinstance(value, Failure)]:
            return failures[0]
        try:
            return task.perform(*values)
        except StageError as error:
            return Failure(str(error), error.__cause__)
