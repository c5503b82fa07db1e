"""What logging needs of a store, and the runs that go in and come out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

SUMMARY = "summary"


@dataclass
class Run:
    """A run as it should be."""

    key: str  # a config_id, the key of a winner that has no row, or SUMMARY
    name: str
    params: dict[str, str]
    tags: dict[str, str]
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    status: str = "FINISHED"

    def points(self) -> list[tuple[str, int, float]]:
        """Each metric's key, step and value. Curves have steps from 1."""
        points = [(key, 0, value) for key, value in self.metrics.items()]
        for key, curve in self.curves.items():
            points += [(key, step, value) for step, value in enumerate(curve, 1)]
        return points


@dataclass(frozen=True)
class Logged:
    """A run as the store has it."""

    id: str
    artifact_uri: str
    tags: dict[str, str]
    params: dict[str, str]


class Backend(Protocol):
    """An open store. Runs get no end time: configurations share their work, so none has its own."""

    runs_per_second: int

    def experiment(self, name: str, artifact_location: str | None) -> str:
        """The experiment's id. It is created or restored if need be."""

    def tag_experiment(self, experiment: str, tags: Mapping[str, str]) -> None: ...

    def search(self, experiment: str, tags: Mapping[str, str]) -> list[Logged]:
        """The active runs that have these tags, newest first. The values must hold no quote."""

    def write(self, experiment: str, runs: Sequence[tuple[Run, Logged | None]]) -> list[str]:
        """Add runs or change their earlier versions, keeping the user's tags. Returns their ids."""

    def tag(self, run_ids: Sequence[str], tags: Mapping[str, str]) -> None: ...

    def delete(self, run_ids: Sequence[str]) -> None:
        """Mark runs as deleted."""

    def artifact_uri(self, run_id: str) -> str: ...
