"""What a user's code reads while it runs, and whether that is still the same."""

import hashlib
import json
import os
import stat
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from sweep.digest import digest
from sweep.own_code.libraries import in_library

Reads = dict[str, dict[str, str]]  # owner -> what was read -> digest of its state

ABSENT, UNKNOWN = "absent", "unknown"
LARGE_FOLDER = 2**28  # bytes, above which a folder's files are compared by size and date
EVENTS = {
    **dict.fromkeys(("open", "sqlite3.connect"), "file"),
    **dict.fromkeys(("os.listdir", "os.scandir"), "listing"),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.posix_spawn"), "process"),
    **dict.fromkeys(("os.spawn", "os.fork", "os.forkpty"), "process"),
    **dict.fromkeys(("socket.connect", "socket.sendto"), "connection"),
}
# These import, compile, format warnings or count cores. What they touch is not the code's input.
HOUSEKEEPING = (
    *("importlib._bootstrap", "_frozen_importlib", "importlib.metadata", "linecache", "platform"),
    *("ctypes.util", "numba.core", "threadpoolctl", "joblib.externals.loky.backend.context"),
    __name__,
)

_recordings: list[Reads] = []
_watchers: list["Watcher"] = []
_folders: dict[str, str] = {}  # where each owner's code was last loaded from


class Read(NamedTuple):
    """One input. A path in the owner's folder names that too, as the folder may move."""

    kind: str
    name: str = ""
    owner: str = ""
    folder: str = ""


@contextmanager
def recording() -> Iterator[Reads]:
    """What users' transformers read within the block, or read earlier and may have kept."""
    reads: Reads = {}
    _recordings.append(reads)
    try:
        yield reads
    finally:
        _recordings[:] = [other for other in _recordings if other is not reads]


def changed(reads: Mapping[str, str]) -> bool:
    """Whether any of one owner's reads is not known to be the same now.

    Load the owner's transformer first, which tells where its folder now is.
    """
    return not all(_is_same(Read(*json.loads(key)), then) for key, then in reads.items())


def _is_same(read: Read, then: str) -> bool:
    if then == UNKNOWN:
        return False
    in_place = state(read.kind, read.name)
    folder = _folders.get(read.owner, read.folder)
    if folder == read.folder:
        return in_place == then
    # The code may follow its folder or keep to the old path, so neither may differ.
    moved = Path(folder, Path(read.name).relative_to(read.folder))
    return state(read.kind, str(moved)) == then and in_place in (then, ABSENT)


def loaded_from(owner: str, folder: str) -> None:
    _folders[owner] = folder


def state(kind: str, name: str) -> str:
    """A digest of a variable, a file, a folder's listing, or a folder with the files in it."""
    if kind == "variable":
        return digest(os.fsencode(os.environ[name])) if name in os.environ else ABSENT
    try:
        if kind == "file":
            return _file_state(Path(name))
        if kind in ("listing", "folder"):
            entries = sorted(e for e in Path(name).iterdir() if e.name != "__pycache__")
            files = _states_of_files(entries) if kind == "folder" else []
            return digest(*(os.fsencode(entry.name) for entry in entries), files)
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    except (OSError, ValueError):
        pass
    return UNKNOWN


def _states_of_files(entries: list[Path]) -> list[Any]:
    files = {entry: entry.stat() for entry in entries if entry.is_file()}
    if sum(status.st_size for status in files.values()) > LARGE_FOLDER:
        return [(status.st_size, status.st_mtime_ns) for status in files.values()]
    return [_file_state(file) for file in files]


def _file_state(file: Path) -> str:
    status = file.stat()
    if not stat.S_ISREG(status.st_mode):
        return UNKNOWN
    # File times are coarse, so a second quick edit of a small file may leave them as they are.
    if status.st_size < 2**20 and time.time() - status.st_ctime < 2:
        return _content_digest.__wrapped__(file)
    return _content_digest(
        file, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    )


@lru_cache(maxsize=2**16)
def _content_digest(file: Path, *version: int) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:16]


def is_input(path: str) -> bool:
    """Whether a path may hold a user's data, unlike a library's or the operating system's."""
    of_system = f"{path}/".startswith(("/proc/", "/sys/", "/dev/")) and "/dev/shm/" not in path
    return not (of_system or in_library(path))


class Watcher:
    """Notes the reads of one owner's code within `with` blocks, and tells open recordings.

    It tells them of earlier blocks' reads too, since code often reads a file once and keeps it.
    """

    def __init__(self, owner: str, folder: str, seen: Mapping[Read, str] | None = None) -> None:
        self.owner, self.folder, self.seen = owner, folder, dict(seen or {})
        self._written: set[str] = set()
        self._older_threads = set(threading.enumerate())
        self._caller = 0
        self._told: list[Reads] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Watcher, (self.owner, self.folder, self.seen)

    def __enter__(self) -> None:
        _install_hook()
        self._caller = threading.get_ident()
        _watchers.append(self)

    def __exit__(self, *exception: Any) -> None:
        _watchers.remove(self)
        for reads in _recordings:
            if not any(reads is told for told in self._told):
                own = reads.setdefault(self.owner, {})
                for read, now in self.seen.items():
                    key = json.dumps(read)
                    own[key] = now if own.get(key, now) == now else UNKNOWN
        self._told = _recordings.copy()

    def note(self, kind: str, name: str = "") -> None:
        inside = kind != "variable" and f"{name}{os.sep}".startswith(f"{self.folder}{os.sep}")
        read = Read(kind, name, self.owner, self.folder) if inside else Read(kind, name)
        if self.seen.get(read) != (now := state(kind, name)):
            self.seen[read], self._told = now, []

    def audit(self, event: str, arguments: tuple[Any, ...], frame: FrameType | None) -> None:
        if threading.get_ident() != self._caller and (
            threading.current_thread() in self._older_threads
        ):
            return
        kind, callers = EVENTS[event], list(_library_callers(frame))
        if any(caller.startswith(HOUSEKEEPING) for caller in callers):
            return
        if any(".popen_" in caller for caller in callers):
            kind = "process"  # pools spawn their workers with no event, but then open a pipe
        if kind in ("process", "connection"):
            self.note(kind)
        elif not isinstance(arguments[0], int):  # a descriptor was noted when it was opened
            path, flags = os.fsdecode(arguments[0] or "."), arguments[2] if event == "open" else 0
            if flags & (os.O_TRUNC | os.O_EXCL):
                self._written.add(path)
            elif not flags & os.O_WRONLY and path not in self._written and is_input(path):
                opens_folder = kind == "file" and os.path.isdir(path)  # noqa: PTH112
                if not opens_folder:
                    self.note(kind, path)


def _library_callers(frame: FrameType | None) -> Iterator[str]:
    """The modules on the stack, from the innermost to the user's code that called them."""
    while frame and ((file := frame.f_code.co_filename).startswith("<frozen") or in_library(file)):
        yield frame.f_globals.get("__name__", "")
        frame = frame.f_back


@cache
def _install_hook() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _watchers and event in EVENTS:
            for watcher in _watchers[-1:]:
                watcher.audit(event, arguments, sys._getframe().f_back)

    sys.addaudithook(hook)
