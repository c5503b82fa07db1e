"""All the code and values that a user's object can reach, as they are in memory."""

import dis
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from importlib.util import resolve_name
from pathlib import PurePath
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

from sweep.own_code.libraries import is_own_source
from sweep.own_code.modules import OwnModules


class Reach:
    """A walk over objects that enters the user's code and stops at libraries' names.

    Attributes:
        strings: every string and path met, in values and in code.
        imports: the modules that the code's statements import, or may import.
        homes: the file of each of the user's modules that was met. A notebook has none.
    """

    def __init__(self, modules: OwnModules) -> None:
        self.strings: set[str] = set()
        self.imports: set[str] = set()
        self.homes: dict[str, str | None] = {}
        self._modules = modules
        self._trail: list[str | bytes] = []
        self._met: dict[int, tuple[int, Any]] = {}  # holds each object, so its id is not reused

    def walk(self, root: Any) -> None:
        waiting = [root]
        while waiting:
            item = waiting.pop()
            if isinstance(item, str | PurePath):
                self.strings.add(str(item))
                self._trail.append(str(item))
            elif type(item) in (bytes, bytearray):
                self._trail.append(hashlib.sha256(item).digest())
            elif type(item) in (int, float, complex, bool, type(None)):
                self._trail.append(repr(item).encode())
            elif id(item) in self._met and type(item) not in (tuple, frozenset):
                self._trail.append(b"#%d" % self._met[id(item)][0])
            else:
                if type(item) not in (tuple, frozenset):
                    self._met[id(item)] = len(self._met), item
                label, parts = self._parts(item)
                self._trail.append(f"{label}/{len(parts)}".encode())
                waiting += parts

    def digest(self, folders: Iterable[str]) -> str:
        """A hash of all that was walked. Paths count from these folders, wherever they are."""
        state, longest_first = hashlib.sha256(), sorted(folders, key=len, reverse=True)
        for step in self._trail:
            if isinstance(step, str):
                for folder in longest_first:
                    if f"{step}{os.sep}".startswith(f"{folder}{os.sep}"):
                        step = f"<folder>{step.removeprefix(folder)}"
            state.update(ascii(step).encode())
        return state.hexdigest()

    def scan(self, code: CodeType, package: str | None) -> set[str]:
        """Note the strings and imports of code, and return the global names that it uses."""
        names, steps = set(), list(dis.get_instructions(code))
        steps = [step for step in steps if step.opname != "EXTENDED_ARG"]
        for place, step in enumerate(steps):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                names.add(step.argval)
            elif step.opname == "IMPORT_NAME":
                level, members = steps[place - 2].argval, steps[place - 1].argval
                with suppress(ImportError):
                    module = resolve_name("." * level + step.argval, package)
                    self.imports |= {module, *(f"{module}.{member}" for member in members or ())}
        constants = list(code.co_consts)
        while constants:
            if isinstance(constant := constants.pop(), CodeType):
                names |= self.scan(constant, package)
            elif isinstance(constant, tuple | frozenset):
                constants += constant
            elif isinstance(constant, str):
                self.strings.add(constant)
                if {"import_module", "__import__"} & set(code.co_names):
                    self.imports.add(constant)
        return names

    def _parts(self, item: Any) -> tuple[str, list[Any]]:
        """A label for the item, and what else it consists of."""
        kind = type(item)
        if kind in (tuple, list):
            return kind.__name__, list(item)
        if kind in (set, frozenset):
            return "set", sorted(item, key=repr)
        if kind in (dict, MappingProxyType):
            return "dict", list(item.items())
        if kind is CodeType:
            body = item.co_code + item.co_exceptiontable
            return f"{item.co_names}{item.co_varnames}", [body, item.co_consts]
        if kind is FunctionType:
            return item.__code__.co_qualname, self._function_parts(item)
        if isinstance(item, ModuleType):
            own = self._enter(item.__name__, vars(item))
            return item.__name__, list(_members(item)) if own else []
        if isinstance(item, type):
            home = self._modules.loaded.get(item.__module__) or sys.modules.get(item.__module__)
            own = home is None or self._enter(item.__module__, vars(home))
            parts = [item.__bases__, *_members(item)] if own else []
            return f"{item.__module__}.{item.__qualname__}", parts
        if isinstance(item, property):
            return "property", [item.fget, item.fset]
        if isinstance(item, staticmethod | classmethod):
            return kind.__name__, [item.__func__]
        if isinstance(item, cached_property):
            return kind.__name__, [item.func]
        try:
            if "__wrapped__" in getattr(item, "__dict__", ()):  # a cached or compiled function
                return kind.__name__, [kind, item.__wrapped__]
            reduced = item.__reduce_ex__(4)
        except Exception:  # as for a lock, which has no content
            return kind.__name__, [getattr(item, "__name__", None)]
        if isinstance(reduced, str):
            return reduced, []
        return "object", [list(part) if isinstance(part, Iterator) else part for part in reduced]

    def _function_parts(self, function: FunctionType) -> list[Any]:
        names, code, enclosed = function.__globals__, function.__code__, []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # the cell is empty
                enclosed.append(cell.cell_contents)
        if not self._enter(names.get("__name__", ""), names):
            # A library's decorator encloses the user's function.
            return [names.get("__name__"), enclosed]
        used = sorted(self.scan(code, names.get("__package__")) & names.keys())
        defaults = function.__defaults__, function.__kwdefaults__
        return [code, defaults, enclosed, vars(function), [(name, names[name]) for name in used]]

    def _enter(self, name: str, names: dict[str, Any]) -> bool:
        """Whether the module with these variables is the user's, which is then noted."""
        file = names.get("__file__")
        own = is_own_source(file) or name == "__main__" or name in self._modules.sources
        if own and (file or name == "__main__"):
            self.homes[name] = file
        return own


def _members(owner: Any) -> Iterator[tuple[str, Any]]:
    """A class's or module's attributes, less those that Python adds, some only on first use."""
    for name, value in vars(owner).items():
        if not name.startswith("__") or isinstance(value, FunctionType):
            yield name, value
