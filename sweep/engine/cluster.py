"""Stages as Ray tasks, with their values in the object store."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property
from itertools import islice
from typing import Any, Self

from sweep.console import notice
from sweep.credentials import without_credentials
from sweep.engine import nodes
from sweep.engine.joining import joined_ray
from sweep.engine.startup import local_ray
from sweep.errors import SweepError, some
from sweep.own_code.reads import Reads
from sweep.pipeline.tasks import StageError, Task, untraced, without_failures
from sweep.runner import Failure, Handle, Key

LEAST_IN_FLIGHT = 32
IN_FLIGHT_PER_CPU = 3  # tasks wait in Ray's queue, where new nodes and an autoscaler find them
LEAST_MEMORY = 2**27
RETRIES = 8  # after a lost worker or node, which preemptible machines make common
SECONDS_BETWEEN_HEADCOUNTS = 2.0
SECONDS_BETWEEN_REMINDERS = 60.0


class Cluster:
    """A `Runner` that starts Ray, or joins it, only once there is a task.

    Args:
        address: of a running cluster. Without one, a Ray that this process has is used.
        while_waiting: slow start-up work of the driver's, for the first time that it is idle.
    """

    def __init__(
        self, address: str | None, cpus: int | None, while_waiting: Callable[[], None] | None = None
    ) -> None:
        self.address, self.cpus, self._while_waiting = address, cpus, while_waiting
        self.reads: Reads = {}
        self._unfinished: dict[Any, tuple[str, list[Any]]] = {}  # each task's name and inputs
        self._exit = ExitStack()
        self._tasks: dict[tuple[str, int, int], Any] = {}
        self._counted_at = self._spoke_at = self._finished_at = float("-inf")
        self._cpus_seen = self._largest_memory = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._exit.close()

    @cached_property
    def _ray(self) -> Any:
        if self.address:
            notice(f"Joining Ray at {without_credentials(self.address)}.")
            self._exit.enter_context(joined_ray(self.address))
        elif "ray" not in sys.modules or not sys.modules["ray"].is_initialized():
            notice("Starting Ray.")
            self._exit.enter_context(local_ray(self.cpus))
        import ray

        return ray

    @cached_property
    def _versions(self) -> tuple[tuple[str, str], ...]:
        return tuple(nodes.versions().items()) if self.address else ()

    def start(self) -> None:
        _ = self._ray

    def share(self, value: Any) -> Handle:
        return Handle(self._ray.put(value))

    def call(self, stage: Callable[..., Any], what: str, memory: int, *inputs: Any) -> Handle:
        return self._submit(*Task.of(stage, what, inputs, None), memory)[0]

    def call_for_several(
        self, count: int, stage: Callable[..., Any], what: str, memory: int, *inputs: Any
    ) -> list[Handle]:
        return self._submit(*Task.of(stage, what, inputs, count), memory)

    def attempted(self, jobs: Iterable[tuple[Key, Handle]]) -> Iterator[tuple[Key, Any]]:
        waiting = iter(jobs)
        running: dict[Any, list[Key]] = {}
        moved_at = time.monotonic()
        while True:
            room = max(LEAST_IN_FLIGHT, IN_FLIGHT_PER_CPU * self._cpus_seen) - len(running)
            for key, handle in islice(waiting, max(room, 0)):
                running.setdefault(handle.reference, []).append(key)
            if not running:
                return
            if self._while_waiting:
                work, self._while_waiting = self._while_waiting, None
                work()
            self._count_nodes()
            # Waiting costs time for each task in flight, so a large cluster's are taken in batches.
            batch = 1 + len(running) // 32
            ready, _ = self._ray.wait(list(running), num_returns=batch, timeout=1.0)
            for reference in ready:
                value = self._value(reference)
                yield from ((key, value) for key in running.pop(reference))
                moved_at = time.monotonic()
            if not ready:
                self._explain_wait(time.monotonic() - max(moved_at, self._finished_at))

    def completed(self, jobs: Iterable[tuple[Key, Handle]]) -> Iterator[tuple[Key, Any]]:
        return without_failures(self.attempted(jobs))

    def _submit(self, task: Task, inputs: list[Handle], memory: int) -> list[Handle]:
        count = task.count or 1
        # Ray queues each distinct request apart, so sizes are rounded up to few. A request
        # that no node can meet would wait for ever.
        self._await_a_cpu()
        memory = min(max(LEAST_MEMORY, 1 << memory.bit_length()), self._largest_memory)
        if (kind := (task.stage.__name__, memory, count)) not in self._tasks:
            options = {"memory": memory, "num_returns": count, "max_retries": RETRIES}
            self._tasks[kind] = self._ray.remote(name=kind[0], **options)(nodes.perform_if_alike)
        references = [handle.reference for handle in inputs]
        results = self._tasks[kind].remote(self._versions, task, *references)
        results = results if count > 1 else [results]
        self._unfinished[results[0]] = task.what, references
        return list(map(Handle, results))

    def _value(self, reference: Any) -> Any:
        errors = self._ray.exceptions
        self._unfinished.pop(reference, None)
        try:
            return untraced(self._ray.get(reference), self.reads)
        except errors.RayError as error:
            cause: BaseException = error
            while isinstance(cause, errors.RayTaskError):
                cause = cause.cause
            if isinstance(cause, StageError):
                return Failure(str(cause), error)
            if isinstance(cause, errors.OutOfMemoryError):
                return Failure("It ran out of memory.", error)
            if isinstance(cause, errors.WorkerCrashedError):
                return Failure(f"Its worker process died, {1 + RETRIES} times over.", error)
            reason = cause if isinstance(cause, SweepError) else _in_brief(cause)
            raise SweepError(
                f"{reason}\nFinished results are kept; run again to continue."
            ) from cause

    def _await_a_cpu(self) -> None:
        """Tasks are sized to the nodes, so there must be one. An autoscaler sees the request."""
        self._count_nodes()
        if not self._cpus_seen:
            # It is left to finish: cancelling it could interrupt a new worker's imports.
            self._ray.remote(num_cpus=1)(lambda: None).remote()
            while not self._cpus_seen:
                self._explain_wait(0)
                time.sleep(SECONDS_BETWEEN_HEADCOUNTS / 4)
                self._count_nodes()

    def _explain_wait(self, seconds: float) -> None:
        if time.monotonic() - self._spoke_at < SECONDS_BETWEEN_REMINDERS:
            return
        asked = max((memory for _, memory, _ in self._tasks), default=0)
        if not self._cpus_seen:
            notice("The cluster has no CPUs. Waiting for a node that has some.")
        elif asked > self._largest_memory:
            notice(
                f"Waiting for a node with {asked >> 20:,} MiB of memory, as the last one has "
                "left. Add one, or stop and run again to use the smaller nodes."
            )
        elif seconds > SECONDS_BETWEEN_REMINDERS:
            started = (
                what
                for what, inputs in self._unfinished.values()
                if not any(self._is_pending(reference) for reference in inputs)
            )
            free = self._ray.available_resources()
            notice(
                f"No task has finished for {seconds:.0f} s. Waiting for: {some(started)}. "
                f"{free.get('CPU', 0):.0f} of {self._cpus_seen} CPUs and "
                f"{free.get('memory', 0) / 2**30:.1f} GiB are free, and a task takes up to "
                f"{asked / 2**30:.1f} GiB. Ctrl-C keeps what is finished."
            )
        else:
            return
        self._spoke_at = time.monotonic()

    def _count_nodes(self) -> None:
        if time.monotonic() - self._counted_at > SECONDS_BETWEEN_HEADCOUNTS:
            alive = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
            working = [node for node in alive if node.get("CPU", 0) >= 1]
            self._cpus_seen = int(sum(node["CPU"] for node in working))
            self._largest_memory = int(max((node.get("memory", 0) for node in working), default=0))
            self._counted_at = time.monotonic()
            self._forget_finished()

    def _forget_finished(self) -> None:
        if tasks := list(self._unfinished):
            for done in self._ray.wait(tasks, num_returns=len(tasks), timeout=0, fetch_local=False)[
                0
            ]:
                del self._unfinished[done]
                self._finished_at = time.monotonic()

    def _is_pending(self, reference: Any) -> bool:
        return not self._ray.wait([reference], timeout=0, fetch_local=False)[0]


def _in_brief(error: BaseException) -> str:
    """Ray's account of a failure, less the tracebacks in it."""
    text = str(error).strip()
    if "No module named" in text:
        module = text.rpartition("No module named")[2].split()[0]
        return f"A node lacks the module {module}. Install it on every node."
    return f"Ray gave up on a task: {text.partition('Traceback')[0].strip()[:600]}"
