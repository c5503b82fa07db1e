"""Where workers leave large files of rows, so that these need not pass through the driver.

Only the driver moves a file from there into a table. A worker that is retried, or that wakes
long after its run, can therefore neither double a row nor replace one.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from uuid import uuid4

from sweep.errors import SweepError
from sweep.storage.folder import ENDPOINT_VARIABLES, UNFINISHED, Folder

MARKER = "open"
LEAST_BYTES = 100_000  # Ray sends smaller results inside the message that ends a task


@dataclass(frozen=True)
class Dropped:
    """Stands for a file that a worker wrote, by its path in the results folder."""

    name: str


@dataclass(frozen=True)
class DropBox:
    """It carries no credentials. A worker that cannot reach the folder sends its files back."""

    location: str | None  # of the results folder
    name: str
    endpoints: tuple[str | None, ...]

    def drop(self, file: Any) -> Any:
        """On a worker: the `Dropped` file, or else the file itself."""
        if len(file) < LEAST_BYTES or not (folder := _reached(self)):
            return file
        name = f"{self.name}/{uuid4().hex}"
        try:
            if folder.local:  # never makes the box anew, once its run has removed it
                (folder.local / name).write_bytes(file)
            else:
                folder.write(name, file)
        except (OSError, SweepError):  # the driver tries next, and names the trouble
            return file
        return Dropped(name)


def run_and_drop(box: DropBox, stage: Callable[..., Any], *inputs: Any) -> Any:
    return box.drop(stage(*inputs))


@contextmanager
def drop_box(folder: Folder) -> Iterator[DropBox]:
    """A new, empty box. Whatever is left in it, or in an earlier run's, is removed."""
    location = folder.path if folder.local else None if folder.has_keys else str(folder)
    box = DropBox(location, f"{UNFINISHED}/{uuid4().hex}", () if folder.local else _endpoints())
    _remove(folder / UNFINISHED)
    folder.write(f"{box.name}/{MARKER}", b"")
    try:
        yield box
    finally:
        _remove(folder / box.name)


def _remove(folder: Folder) -> None:
    with suppress(OSError):
        folder.filesystem.delete_dir(folder.path)


def _endpoints() -> tuple[str | None, ...]:
    return tuple(map(os.environ.get, ENDPOINT_VARIABLES))


@lru_cache(maxsize=1)
def _reached(box: DropBox) -> Folder | None:
    """The results folder, if this worker can reach it. The marker shows that it is the same one."""
    if box.location is None or box.endpoints not in ((), _endpoints()):
        return None
    try:
        folder = Folder.at(box.location)
        return folder if folder.exists(f"{box.name}/{MARKER}") else None
    except SweepError:
        return None
