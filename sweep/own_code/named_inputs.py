"""The files, folders and environment variables that strings name.

Libraries written in C open files unseen by Python, so a name is the only sign of such a read.
"""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from sweep.own_code.reads import is_input

DEEPEST = 4  # how many strings may make up one path, as in Path("models") / "v2" / "net.onnx"


def named_inputs(strings: Iterable[str], folders: Iterable[str]) -> set[tuple[str, str]]:
    """Each one's kind and name. Paths may start from these folders or the working directory."""
    words = {word for word in strings if len(word) < 1024 and "\0" not in word}
    words = {word for word in words if any(map(str.isalnum, word))}  # not "_", "." or "/"
    variables = words & set(os.environ)
    found = {("variable", name) for name in variables}
    words |= {os.environ[name] for name in variables}
    paths = {os.path.expanduser(os.path.expandvars(word)) for word in words}  # noqa: PTH111
    # "/net.onnx" may be the end of a path, and "models/net_" the start of one.
    paths |= {path.lstrip("/") for path in paths} | {path.rpartition("/")[0] for path in paths}
    paths -= {""}

    starts = {Path(), *map(Path, folders)}
    # These hold the results and much else, so they change whether or not the code's inputs do.
    crowded = {start.resolve() for start in (*starts, Path(tempfile.gettempdir()))}
    crowded |= {parent for folder in crowded for parent in folder.parents}
    visited = set(starts)
    for _ in range(DEEPEST):
        places = {start / path for start in starts for path in paths} - visited
        visited |= places
        places = {place for place in places if is_input(str(place))}
        found |= {("file", str(place)) for place in places if os.path.isfile(place)}  # noqa: PTH113
        starts = {place for place in places if os.path.isdir(place)}  # noqa: PTH112
        found |= {("folder", str(start)) for start in starts if start.resolve() not in crowded}
    return found
