"""Pickling objects together with the user's code behind them."""

import pickle
import sys
import threading
from functools import cached_property, lru_cache
from io import BytesIO
from types import ModuleType
from typing import Any

import cloudpickle

from sweep.own_code.modules import OwnModules

CACHED_FUNCTION = type(lru_cache(len))
LOCKS = {type(make()): make for make in (threading.Lock, threading.RLock)}


def dumps(value: Any, modules: OwnModules) -> bytes:
    """The value, with the loaded modules that it may import later, if these can be pickled.

    Those that are left out are run again from their source when they are imported.
    """
    later = {name: module for name, module in modules.loaded.items() if name in modules.deferred}
    # cloudpickle writes out in full what it cannot find in `sys.modules`.
    with modules.unloaded():
        try:
            return _dumps(later, value)
        except (pickle.PicklingError, TypeError, ValueError):
            return _dumps({}, value)


def loads(content: bytes, modules: OwnModules) -> Any:
    """The value. The modules that came with it become `modules.loaded`."""
    with modules, modules.watcher:
        later, value = pickle.loads(content)
        sys.modules.update(later)
    return value


def _dumps(modules: dict[str, ModuleType], value: Any) -> bytes:
    pickler = _Pickler(file := BytesIO(), protocol=5)
    pickler.globals_ref.update({id(vars(module)): _Globals(module) for module in modules.values()})
    pickler.dump((modules, value))
    return file.getvalue()


class _Globals:
    """Keeps a module's functions bound to its own variables, where they would get copies."""

    def __init__(self, module: ModuleType) -> None:
        self.module = module

    def __reduce__(self) -> tuple[Any, ...]:
        return vars, (self.module,)


class _Pickler(cloudpickle.Pickler):
    """Adds what ordinary modules hold and cloudpickle refuses: caches, locks and import cycles."""

    def reducer_override(self, item: Any) -> Any:
        kind = type(item)
        if kind is ModuleType and item.__name__ not in sys.modules:
            left_out = ("__builtins__", "__loader__", "__spec__")
            names = {name: value for name, value in vars(item).items() if name not in left_out}
            return ModuleType, (item.__name__,), names
        if kind is CACHED_FUNCTION and (
            item.__module__ == "__main__" or item.__module__ not in sys.modules
        ):
            return _cached, (item.__wrapped__, item.cache_parameters())
        if kind is cached_property:
            return cached_property, (item.func,), {"attrname": item.attrname}
        if kind in LOCKS:
            return LOCKS[kind], ()
        reduced = super().reducer_override(item)
        if isinstance(item, type) and reduced is not NotImplemented and len(reduced) > 2:
            # Without its tracking id, a loaded class does not overwrite an earlier copy of itself.
            make, (*arguments, _, extra), *rest = reduced
            return make, (*arguments, None, extra), *rest
        return reduced


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)
