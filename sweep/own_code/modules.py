"""Users' own Python files: importing them afresh, and telling when they change."""

import importlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from types import CodeType, FunctionType, ModuleType
from typing import Any
from uuid import uuid4

from sweep.digest import digest
from sweep.experiment.methods import is_plain

_imported: set[str] = set()


def import_afresh(name: str, folder: Path | None) -> tuple[Any, list[ModuleType]]:
    """The object `module:name`, from its files as they are now, and the modules so loaded."""
    name = name.replace(".py:", ":").replace("/", ".")
    loaded = sys.modules.get(name.partition(":")[0] if ":" in name else name.rpartition(".")[0])
    _imported.update(module.__name__ for module in own_modules([loaded] if loaded else []))
    for stale in _imported - {"__main__"}:
        sys.modules.pop(stale, None)
    _imported.clear()
    importlib.invalidate_caches()
    before, wrote_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True  # cached bytecode can miss a quick edit of the same length
    try:
        found = resolve_name(name)
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = wrote_bytecode
        _imported.update(new for new in set(sys.modules) - before if _is_own(sys.modules[new]))
    return found, [sys.modules[new] for new in _imported]


def own_modules(roots: list[ModuleType]) -> list[ModuleType]:
    """The user's modules among these, with those of the user's that they use."""
    found: dict[str, ModuleType] = {}
    while roots:
        module = roots.pop()
        if module.__name__ not in found and _is_own(module):
            found[module.__name__] = module
            roots += filter(None, map(inspect.getmodule, vars(module).values()))
    return [found[name] for name in sorted(found)]


def code_digest(module: ModuleType) -> str:
    """Of a module's file and of its code in memory, which is older if the file was edited since.

    Code without a file, as in a notebook, cannot be compared and so always counts as changed.
    """
    file = Path(getattr(module, "__file__", None) or "")
    if not file.is_file():
        return uuid4().hex
    in_memory = module.__name__ != "__main__" and _is_own(module)
    return digest(file.read_bytes(), list(_content(module, module.__name__)) if in_memory else [])


def _content(item: Any, home: str) -> Iterator[str]:
    if isinstance(item, CodeType):
        yield from (item.co_code.hex(), *item.co_names)
        parts = item.co_consts
    elif isinstance(item, FunctionType):
        parts = (item.__code__, item.__defaults__) if item.__module__ == home else ()
    elif getattr(item, "__name__", None) == home or (
        inspect.isclass(item) and item.__module__ == home
    ):
        names = (name for name in vars(item) if name == "__init__" or not name.startswith("__"))
        parts = tuple(vars(item)[name] for name in names if vars(item)[name] is not item)
    else:
        yield repr(item) if is_plain(item) else ""
        parts = item if isinstance(item, tuple) else ()
    for part in parts:
        yield from _content(part, home)


def _is_own(module: ModuleType) -> bool:
    """Whether it is the user's code, as opposed to a library's."""
    if not isinstance(file := getattr(module, "__file__", None), str):
        return module.__name__ == "__main__"
    libraries = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    libraries.append(str(Path(__file__).parents[1]))
    return file.endswith(".py") and not any(map(Path(file).is_relative_to, libraries))
