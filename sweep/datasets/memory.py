"""The limit on the memory that images may take."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sweep.errors import SweepError

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def machine_memory() -> int:
    """The bytes that this process may use: the machine's, or its container's or job's limit."""
    if sys.platform == "win32":
        return 32 * 10**9
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_group_limits()])


def memory_limit() -> int:
    """Half of the machine's memory, as Ray's object store takes a second copy of the pixels."""
    return machine_memory() // 2


def check_fits(size: int, what: str, remedy: str) -> None:
    """Refuse before allocating `size` bytes that the machine cannot spare."""
    if size > (limit := memory_limit()):
        raise SweepError(
            f"{what} would take {size / 1e9:,.1f} GB, over the limit of {limit / 1e9:,.1f} GB "
            f"(half of this machine's memory). {remedy}"
        )


def _group_limits() -> Iterator[int]:
    """The limits of this process's Linux control group and those above it, in versions 2 and 1."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []:
        _, controllers, name = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            group = Path(name.lstrip("/"))
            file = "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # hidden by a container, or "max"
                    yield int((_GROUPS / controllers / folder / file).read_text())
