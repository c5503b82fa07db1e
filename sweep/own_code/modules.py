"""A user's own Python files, which can be imported while their code runs and at no other time."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import invalidate_caches
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from sweep.own_code.libraries import in_library, is_own_source
from sweep.own_code.reads import Watcher

_turn = threading.RLock()  # there is one `sys.modules`, so users' code runs in one thread at a time


class Source(NamedTuple):
    """A module's text. A folder without `__init__.py` is a package with no file and no text."""

    file: str | None
    text: bytes
    submodule_folders: list[str] | None

    def compiled(self) -> CodeType:
        return compile(self.text, self.file or "<folder>", "exec", dont_inherit=True)


@dataclass(eq=False)
class OwnModules(Loader):
    """One transformer's modules. A `with` block puts them in place of any of the same names.

    So neither another transformer's `steps.py` nor an older version of it can be mistaken for them.

    Attributes:
        loaded: the modules that have been run.
        deferred: the names of those that the code may import while it runs.
    """

    folder: str
    watcher: Watcher
    sources: dict[str, Source] = field(default_factory=dict)
    deferred: set[str] = field(default_factory=set)
    loaded: dict[str, ModuleType] = field(default_factory=dict)
    _displaced: list[dict[str, ModuleType]] = field(default_factory=list)

    def __enter__(self) -> None:
        _turn.acquire()
        self._displaced.append(self._withdraw())
        sys.modules.update(self.loaded)
        sys.meta_path.insert(0, self)

    def __exit__(self, *exception: Any) -> None:
        sys.meta_path.remove(self)
        self.loaded = self._withdraw()
        sys.modules.update(self._displaced.pop())
        _turn.release()

    def _withdraw(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in self.sources if name in sys.modules}

    def unloaded(self) -> "OwnModules":
        return OwnModules(self.folder, self.watcher, dict(self.sources), set(self.deferred))

    @contextmanager
    def afresh(self) -> Iterator[None]:
        """Imports in the block run the user's files as they are now, even if imported before."""
        with _turn:
            invalidate_caches()
            names = [name for name, module in list(sys.modules.items()) if _is_own(module)]
            earlier = {name: sys.modules.pop(name) for name in names if name != "__main__"}
            try:
                with self:
                    yield
            finally:
                sys.modules.update(earlier)

    def add(self, name: str) -> bool:
        """Read a module's source, and its packages', if it is the user's. Nothing is run."""
        is_library = name in sys.modules and not _is_own(sys.modules[name])
        if name not in self.sources and not is_library:
            package, folders = name.rpartition(".")[0], None
            if package and not (
                self.add(package) and (folders := self.sources[package].submodule_folders)
            ):
                return False
            self._keep(name, self._search(name, folders))
        return name in self.sources

    def adopt(self, name: str, file: str) -> None:
        """Take in a module that the user's program has imported, from wherever that was."""
        path = Path(file)
        folders = [str(path.parent)] if path.name == "__init__.py" else None
        self.sources[name] = Source(file, path.read_bytes(), folders)
        if package := name.rpartition(".")[0]:
            self.add(package)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.sources:
            spec = self._search(name, path)
            if spec and spec.has_location and not in_library(str(spec.origin)):
                self.watcher.note("file", str(spec.origin))
            if not self._keep(name, spec):
                return spec
            self.deferred.add(name)
        source = self.sources[name]
        spec = ModuleSpec(name, self, origin=source.file)
        spec.has_location = source.file is not None
        spec.submodule_search_locations = source.submodule_folders
        return spec

    def exec_module(self, module: ModuleType) -> None:
        exec(self.sources[module.__name__].compiled(), vars(module))

    def _search(self, name: str, folders: Sequence[str] | None) -> ModuleSpec | None:
        """What Python would import if the experiment's folder came first on its path."""
        for finder in sys.meta_path:
            if finder is PathFinder and (folders or "." not in name):
                # A folder without `__init__.py` would look for its package in `sys.modules`.
                own_folders = folders and not any(map(in_library, folders))
                last = name.rpartition(".")[2] if own_folders else name
                spec = PathFinder.find_spec(last, folders or [self.folder, *sys.path])
                if spec and last != name and spec.loader and not is_own_source(spec.origin):
                    spec = PathFinder.find_spec(name, folders)
            elif isinstance(finder, OwnModules) or not hasattr(finder, "find_spec"):
                continue
            else:
                spec = finder.find_spec(name, folders)
            if spec:
                return spec
        return None

    def _keep(self, name: str, spec: ModuleSpec | None) -> bool:
        if spec is None:
            return False
        places = spec.submodule_search_locations
        folders = None if places is None else list(places)
        if is_own_source(spec.origin):
            self.sources[name] = Source(spec.origin, Path(str(spec.origin)).read_bytes(), folders)
        elif spec.origin is None and folders and not any(map(in_library, folders)):
            self.sources[name] = Source(None, b"", folders)
        return name in self.sources

    def files(self) -> dict[str, bytes]:
        """The sources, by their paths in a folder from which they can be imported."""
        return {
            name.replace(".", "/") + ("/__init__.py" if folders else ".py"): text
            for name, (file, text, folders) in sorted(self.sources.items())
            if file
        }


def _is_own(module: Any) -> bool:
    """Whether a module is the user's, by its dictionary: attributes can set off lazy imports."""
    is_module = issubclass(type(module), ModuleType)  # cffi's libraries only pose as modules
    names = object.__getattribute__(module, "__dict__") if is_module else {}
    if names.get("__file__") is None and (spec := names.get("__spec__")) and spec.origin is None:
        folders = list(names.get("__path__", []))
        return bool(folders) and not any(map(in_library, folders))
    file = names.get("__file__")
    return is_own_source(file) and Path(str(file)).is_absolute()
