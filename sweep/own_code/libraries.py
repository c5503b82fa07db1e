"""Telling installed libraries' files from the user's own."""

import os
import sysconfig
from pathlib import Path
from typing import Any

_FOLDERS = tuple(
    f"{folder}{os.sep}"
    for folder in (
        sysconfig.get_path("stdlib"),
        Path(os.__file__).parent,
        Path(__file__).parents[1],
    )
)
_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")


def in_library(path: str) -> bool:
    """Whether the path belongs to Python, to an installed package or to this one."""
    path += os.sep
    return path.startswith(_FOLDERS) or any(part in path for part in _INSTALLED)


def is_own_source(file: Any) -> bool:
    return isinstance(file, str) and file.endswith(".py") and not in_library(file)
