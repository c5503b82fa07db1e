"""A digest of all that a user's transformer depends on and that is known without running it."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from sweep.digest import digest
from sweep.own_code.modules import OwnModules
from sweep.own_code.named_inputs import named_inputs
from sweep.own_code.reach import Reach
from sweep.own_code.reads import UNKNOWN, state


def survey(value: Any, modules: OwnModules) -> Reach:
    """Walk the value, and add to `modules` those that it uses or may import later."""
    reach = Reach(modules)
    reach.walk(value)
    for name, file in reach.homes.items():
        if name not in (*modules.sources, "__main__") and file and Path(file).is_file():
            modules.adopt(name, file)
            if name in sys.modules:
                modules.loaded[name] = sys.modules[name]
    modules.deferred, tried = set(), {"__main__"}
    while waiting := sorted(reach.imports - tried):
        tried.update(waiting)
        for name in waiting:
            if not (all(map(str.isidentifier, name.split("."))) and modules.add(name)):
                continue
            source, package = modules.sources[name], name.rpartition(".")[0]
            modules.deferred.add(name)
            reach.imports.add(package)
            with suppress(SyntaxError):  # it is raised if the module is ever imported
                reach.scan(source.compiled(), name if source.submodule_folders else package)
            reach.walk(modules.loaded.get(name))
    return reach


def code_folders(reach: Reach, modules: OwnModules) -> list[str]:
    """The folders that hold the user's code, each before those inside it."""
    files = {*reach.homes.values(), *(source.file for source in modules.sources.values())}
    return sorted({str(Path(file).parent) for file in files if file})


def fingerprint(kind: type, reach: Reach, modules: OwnModules, strings: Iterable[str]) -> str:
    """A hash of a transformer's code and inputs, the same in any process and any folder.

    Args:
        kind: the transformer's class.
        strings: those among its swept parameters, which count only for what they name.
    """
    folders = code_folders(reach, modules)
    # A library's class counts by its file, and so does the user's script.
    files = [file for name, file in sorted(reach.homes.items()) if name not in modules.sources]
    if not reach.homes:
        files = [getattr(sys.modules.get(kind.__module__), "__file__", None)]
    named = named_inputs({*reach.strings, *strings}, [modules.folder, *folders])
    inputs = {(read.kind, read.name): then for read, then in modules.watcher.seen.items()}
    inputs |= {entry: state(*entry) for entry in named}
    if UNKNOWN in inputs.values() or not all(file and Path(file).is_file() for file in files):
        return uuid4().hex[:16]  # nothing to compare, as in a notebook, so it counts as changed
    by_name = {
        ("" if name in folders else ascii(Path(name).name), then)
        for (_, name), then in inputs.items()
    }
    return digest(
        reach.digest(folders),
        {path: digest(text) for path, text in modules.files().items()},
        [state("file", str(file)) for file in files],
        sorted(by_name),
    )
