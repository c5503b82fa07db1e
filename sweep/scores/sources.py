"""Where a system's scores are, and how they are to be read."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class TwoFiles(NamedTuple):
    """Scores that are labelled by the file that they are in."""

    genuine: Path
    impostor: Path


@dataclass(frozen=True)
class ScoreSource:
    file: Path | TwoFiles
    column: str | None = None  # needed where the file has several systems
    label: str | None = None  # the heading of the labels, if it is an unusual one
    key: Path | None = None
    missing_as_failures: bool = False
