"""Users' own transformers: from the experiment's settings to an object that runs anywhere."""

import inspect
import pkgutil
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from sweep.arrays import Floats
from sweep.digest import digest
from sweep.errors import SweepError, suggest
from sweep.own_code.fingerprints import code_folders, fingerprint, survey
from sweep.own_code.modules import OwnModules
from sweep.own_code.named_inputs import named_inputs
from sweep.own_code.parameters import is_plain
from sweep.own_code.pickling import dumps, loads
from sweep.own_code.reach import Reach
from sweep.own_code.reads import Watcher, loaded_from

PYTHON = "{}.{}".format(*sys.version_info)


@dataclass(frozen=True, eq=False)
class OwnTransformer:
    """A user's transformer. Its pickles carry the user's code, and need none of their files.

    Attributes:
        fingerprint: of all that it depends on and that can be known without running it.
        wants_images: it takes stacks (n, height, width) instead of flat rows.
        wants_batches: `transform` may get many images at once.
    """

    where: str
    fingerprint: str
    wants_images: bool
    wants_batches: bool
    _estimator: Any = field(repr=False)
    _modules: OwnModules = field(repr=False)
    _folders: list[str] = field(repr=False)  # where a path among its parameters may start
    _read_at_import: list[str] = field(repr=False)
    _python: str | None = field(repr=False)  # the version that its bytecode is for, if it has any

    def fitted(self, params: Mapping[str, Any], X: Any, y: Any = None) -> "OwnTransformer":
        """A copy with these parameters, fitted if it has anything to learn."""
        from sklearn.base import clone

        for kind, name in named_inputs(_strings(params, self._modules), self._folders):
            self._modules.watcher.note(kind, name)
        with self._modules, self._modules.watcher:
            estimator = clone(self._estimator)
            estimator.set_params(**params)
            if hasattr(estimator, "fit"):
                estimator.fit(np.array(X), None if y is None else np.array(y))
        return replace(self, _estimator=estimator)

    def transform(self, X: Any) -> Floats:
        """Dense features, with a first axis as long as that of X. X is left as it is."""
        with self._modules, self._modules.watcher:
            given = self._estimator.transform(np.array(X))
        # A copy, since the user's code may fill the same array again.
        features = np.array(given.toarray() if hasattr(given, "toarray") else given, np.float64)
        if features.shape[:1] != (len(X),):
            raise SweepError(
                f"{self.where}: transform was given {len(X)} images and returned the shape "
                f"{features.shape}. Return an array with one entry for each image."
            )
        return features

    def files(self) -> dict[str, bytes]:
        """Its source files, and the files beside them that they read on import, by their paths."""
        folder = Path(self._modules.folder)
        data = {name: (folder / name).read_bytes() for name in self._read_at_import}
        return data | self._modules.files()

    def __reduce__(self) -> tuple[Any, ...]:
        content = dumps(self._estimator, self._modules)
        return _restore, (
            vars(self) | {"_estimator": content, "_modules": self._modules.unloaded()},
        )


def _restore(fields: dict[str, Any]) -> OwnTransformer:
    if fields["_python"] not in (None, PYTHON):
        raise SweepError(
            f"{fields['where']} holds code that was compiled by Python {fields['_python']}, and "
            f"this is {PYTHON}. Load it with that version, or refit and save it with this one."
        )
    return OwnTransformer(
        **fields | {"_estimator": loads(fields["_estimator"], fields["_modules"])}
    )


class _PlainClass:
    """Gives scikit-learn's parameters to a class that has only a constructor."""

    def __init__(self, kind: type, **params: Any) -> None:
        self.kind, self.params = kind, params
        self.set_params()

    def __sklearn_clone__(self) -> "_PlainClass":
        return _PlainClass(self.kind, **self.params)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "instance":
            raise AttributeError(name)
        return getattr(self.instance, name)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return _defaults(self.kind) | self.params

    def set_params(self, **params: Any) -> None:
        self.params |= params
        self.instance = self.kind(**self.params)


def load_transformer(
    where: str,
    target: Any,
    folder: Path | None,
    first_params: Mapping[str, Any],
    dim_param: str | None,
    seed: int,
) -> OwnTransformer:
    """Import and check a transformer. A random state that is left open gets the seed.

    Args:
        where: its key in the settings, such as "methods.pooled".
        target: "module:Class", a class or an object.
        folder: where the module is looked for first.
        first_params: one value of each swept parameter, and of `dim_param`.
    """
    start = str(Path(folder or ".").absolute())
    modules = OwnModules(start, Watcher(where, start))
    prototype = _construct(where, target, first_params, modules)
    kind = prototype.kind if isinstance(prototype, _PlainClass) else type(prototype)
    if not hasattr(prototype, "transform"):
        raise SweepError(f"{where}: {kind.__name__} has no transform method.")
    with modules:
        known = prototype.get_params()
        for key in first_params.keys() - known.keys():
            raise SweepError(f"{where} has no parameter '{key}'. {suggest(key, known)}")
        open_states = [key for key in known if key.endswith("random_state") and known[key] is None]
        prototype.set_params(**dict.fromkeys(open_states, seed % 2**32))
        defaults, params = _defaults(kind), prototype.get_params(deep=False)

    fixed = {
        key: value
        for key, value in params.items()
        if key not in first_params
        and not (is_plain(value) and repr(value) == repr(defaults.get(key)))
    }
    reach = survey((kind, fixed), modules)
    code = fingerprint(kind, reach, modules, _strings(first_params, modules))
    folders = [*code_folders(reach, modules), start]
    read = [Path(r.name) for r in modules.watcher.seen if r.kind == "file" and r.folder]
    # What was read so far is in the fingerprint, and need not be recorded as well.
    home = start if isinstance(target, str) else folders[0]
    modules.watcher = Watcher(where, home)
    loaded_from(where, home)
    own = OwnTransformer(
        where,
        digest(code, dim_param),
        bool(getattr(prototype, "takes_images", False)),
        bool(getattr(prototype, "takes_batches", False)),
        prototype,
        modules,
        folders,
        [p.relative_to(start).as_posix() for p in read if p.is_file() and ".." not in p.parts],
        PYTHON if reach.homes else None,
    )
    try:  # a copy, on which later changes to the user's modules have no effect
        return _restore(*own.__reduce__()[1])
    except Exception as error:
        raise SweepError(
            f"{where}: {kind.__name__} cannot be sent to the workers ({error!r}). Open files, "
            "sessions and the like inside its methods, not at the top of its file."
        ) from None


def _construct(where: str, target: Any, params: Mapping[str, Any], modules: OwnModules) -> Any:
    from sklearn.base import clone

    try:
        found = target
        with modules.afresh() if isinstance(target, str) else nullcontext(), modules.watcher:
            if isinstance(target, str):
                found = pkgutil.resolve_name(target.replace(".py:", ":").replace("/", "."))
        with modules:
            if inspect.isclass(found):
                accepted = {key: params[key] for key in _defaults(found) if key in params}
                if not hasattr(found, "get_params"):
                    return _PlainClass(found, **accepted)
                found = found(**accepted)
            return clone(found)
    except Exception as error:
        raise SweepError(
            f"{where}: cannot load {target} ({error!r}). "
            'Name a scikit-learn transformer as "module:Class", installed or beside the experiment.'
        ) from None


def _defaults(kind: type) -> dict[str, Any]:
    return {name: taken.default for name, taken in inspect.signature(kind).parameters.items()}


def _strings(params: Mapping[str, Any], modules: OwnModules) -> set[str]:
    reach = Reach(modules)
    reach.walk(list(params.values()))
    return reach.strings
