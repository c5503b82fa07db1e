"""A folder for what a query cannot hold in memory, which does not outlast its owner for long."""

import fcntl
import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

PREFIX = "sweep-spill-"


def spill_folder(owner: object) -> Path:
    """A private folder that is deleted with `owner`. Those that killed processes left go now.

    A folder in use is locked, and the system releases the lock when its holder dies.
    """
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError), (folder / "lock").open("r+b") as left:  # unless another user's
            fcntl.flock(left, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)
    folder = Path(tempfile.mkdtemp(prefix=PREFIX))
    lock = (folder / "new").open("wb")
    with suppress(OSError):  # on a disk without locks, nobody else can take it either
        fcntl.flock(lock, fcntl.LOCK_EX)
    (folder / "new").rename(folder / "lock")  # only now, or it could be taken for abandoned
    weakref.finalize(owner, _delete, folder, lock, os.getpid())
    return folder / "blocks"


def _delete(folder: Path, lock: BinaryIO, maker: int) -> None:
    lock.close()
    if os.getpid() == maker:  # not in a forked child
        shutil.rmtree(folder, ignore_errors=True)
