"""The limit on the memory that images may take."""

import os
import sys

from sweep.errors import SweepError


def memory_limit() -> int:
    """Half of the machine's memory, as Ray's object store takes a second copy of the pixels."""
    if sys.platform == "win32":
        return 16 * 10**9
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2


def check_fits(size: int, what: str, remedy: str) -> None:
    """Refuse before allocating `size` bytes that the machine cannot spare."""
    if size > (limit := memory_limit()):
        raise SweepError(
            f"{what} would take {size / 1e9:,.1f} GB, over the limit of {limit / 1e9:,.1f} GB "
            f"(half of this machine's memory). {remedy}"
        )
