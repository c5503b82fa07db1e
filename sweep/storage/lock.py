"""One writer at a time, in a way that a killed writer does not leave stuck."""

import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from sweep.console import notice
from sweep.errors import SweepError
from sweep.storage.folder import UNFINISHED, Folder

RENEWAL_SECONDS = 2.0
PATIENCE_SECONDS = 15.0


@contextmanager
def sole_writer(folder: Folder) -> Iterator[None]:
    """Refuse if another process is writing to the folder."""
    with _file_lock(folder, folder.local) if folder.local else _lease(folder):
        yield


def _busy(folder: Folder) -> SweepError:
    return SweepError(
        f"Another process is writing to {folder}. Wait for it, or give this sweep another name."
    )


@contextmanager
def _file_lock(folder: Folder, path: Path) -> Iterator[None]:
    """The operating system releases this lock when its holder dies."""
    try:
        held = FileLock(path / ".lock", timeout=0).acquire()
    except Timeout:
        raise _busy(folder) from None
    except OSError as error:
        raise SweepError(
            f"Cannot write to {folder}: {error.strerror}. Choose other --results."
        ) from None
    with held:
        shutil.rmtree(path / UNFINISHED, ignore_errors=True)
        yield


@contextmanager
def _lease(folder: Folder) -> Iterator[None]:
    """Object storage has no locks. Each writer keeps changing a file, then looks for others'.

    A file that stops changing belongs to a dead writer. No clocks are compared.
    """
    leases, mine, released = folder / ".writers", uuid4().hex, threading.Event()

    def renew() -> None:
        while not released.wait(RENEWAL_SECONDS):
            with suppress(SweepError):  # the next renewal may get through
                if not leases.exists(mine):
                    return
                leases.write(mine, uuid4().bytes)

    def others() -> dict[str, bytes]:
        found = {}
        for name in set(leases.names()) - {mine}:
            try:
                found[name] = leases.read(name)
            except SweepError:
                if leases.exists(name):  # else its writer has just finished
                    raise
        return found

    leases.write(mine, uuid4().bytes)
    heartbeat = threading.Thread(target=renew, daemon=True)
    heartbeat.start()
    try:
        if seen := others():
            notice(f"Checking whether the last writer of {folder} is still alive.")
            deadline = time.monotonic() + PATIENCE_SECONDS
            while seen and time.monotonic() < deadline:
                time.sleep(RENEWAL_SECONDS / 2)
                now = {name: content for name, content in others().items() if name in seen}
                if not now.items() <= seen.items():
                    raise _busy(folder)
                seen = now
            for name in seen:
                leases.delete(name)
        yield
        if not leases.exists(mine):
            raise SweepError(
                f"Another writer took over {folder} while this one was stalled. Run again once it "
                "has finished, which puts the tables in order."
            )
    finally:
        released.set()
        heartbeat.join()
        with suppress(SweepError):  # a lease that stays behind only costs the next writer a wait
            leases.delete(mine)
