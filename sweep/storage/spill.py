"""A folder for what a query cannot hold in memory, which does not outlast its owner for long."""

import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from filelock import BaseFileLock, FileLock

PREFIX = "sweep-spill-"


def spill_folder(owner: object) -> Path:
    """A private folder that is deleted with `owner`. Those that killed processes left go now.

    A folder in use is locked, and the system releases the lock when its holder dies.
    """
    temporary = Path(tempfile.gettempdir())
    for left in temporary.glob(f"{PREFIX}*.lock"):
        with suppress(OSError):  # it is in use, or another user's
            if left.with_suffix("").exists():  # or else its maker may be about to lock it
                _delete(_locked(left), os.getpid())
    folder = temporary / f"{PREFIX}{uuid4().hex}"
    lock = _locked(folder.with_suffix(".lock"))
    folder.mkdir(0o700)
    weakref.finalize(owner, _delete, lock, os.getpid())
    return folder / "blocks"


def _locked(file: Path) -> BaseFileLock:
    lock = FileLock(file, timeout=0, mode=0o600, thread_local=False)
    lock.acquire()
    return lock


def _delete(lock: BaseFileLock, maker: int) -> None:
    if os.getpid() == maker:  # not in a forked child
        shutil.rmtree(Path(lock.lock_file).with_suffix(""), ignore_errors=True)
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)
