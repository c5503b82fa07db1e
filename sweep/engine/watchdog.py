"""Ending a private Ray's processes with their driver, however it dies."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from sweep.engine.ray_internals import started_in_group


@contextmanager
def watched_processes() -> Iterator[None]:
    """What Ray starts within the block ends with it, or with this process.

    Ray's own measures miss its agents, which outlive a killed driver by a minute. So all join the
    process group of a shell, which kills that group when its pipe from this process closes.
    """
    if sys.platform == "win32":  # where Ray uses a job object to the same end
        yield
        return
    line = ["/bin/sh", "-c", "read _; kill -s KILL 0"]
    watchdog = subprocess.Popen(line, stdin=subprocess.PIPE, process_group=0)
    try:
        with started_in_group(watchdog.pid):
            yield
    finally:
        watchdog.communicate(b"\n")
