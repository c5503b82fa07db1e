"""Which nodes of a finished repeat stay for the later phases."""

from collections.abc import Hashable, Mapping
from typing import Any

from sweep.pipeline.costs import KEPT_BYTES

Nodes = dict[Hashable, Any]  # handles to tasks' results, each under a key of its content


class Keeper:
    """Adds nodes to tables, and takes a repeat's out again once `KEPT_BYTES` are kept."""

    def __init__(self) -> None:
        self._new: list[tuple[Nodes, Hashable]] = []
        self._new_bytes = self._kept_bytes = 0

    def add(self, table: Nodes, new: Mapping[Any, Any], size: int) -> None:
        self._new += [(table, key) for key in new if key not in table]
        self._new_bytes += size
        table |= new

    def end_repeat(self) -> None:
        """Let go of the nodes added since the last call, unless there is room to keep them."""
        if self._kept_bytes + self._new_bytes <= KEPT_BYTES:
            self._kept_bytes += self._new_bytes
        else:
            for table, key in self._new:
                del table[key]
        self._new, self._new_bytes = [], 0
