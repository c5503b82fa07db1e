"""What every source of images gives."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sweep.datasets.problems import Fault


@dataclass(slots=True)
class Entry:
    """One image, not yet decoded, and the text of its cells, among them its `subject`."""

    path: str
    image: Path | np.ndarray
    cells: dict[str, str] = field(default_factory=dict)
    eyes: tuple[float, ...] | None = None  # x and y of the eye on the image's left, then the other
    absent: tuple[str, Fault] | None = None  # the row and fault to report if its pixels are needed
