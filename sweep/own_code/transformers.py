"""Users' own transformers: from the experiment's settings to an object to fit."""

import inspect
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from sweep.digest import digest
from sweep.errors import SweepError, suggest
from sweep.experiment.methods import MethodSettings, is_plain
from sweep.own_code.modules import code_digest, import_afresh, own_modules


@dataclass(frozen=True)
class UsersTransformer:
    prototype: Any
    origin: str  # changes with the code, and with settings that `params` cannot show
    modules: list[ModuleType]  # code that is not installed, and so must travel with the tasks


def load_transformer(name: str, settings: MethodSettings, seed: int) -> UsersTransformer:
    """Import and check a transformer. A random state that is left open gets the seed."""
    import cloudpickle
    from sklearn.base import clone

    first = {key: values[0] for key, values in settings.params.items()}
    if settings.dim_param and settings.dims:
        first[settings.dim_param] = settings.dims[0]
    try:
        found, imported = settings.transformer, list[ModuleType]()
        if isinstance(found, str):
            found, imported = import_afresh(found, settings.folder)
        if inspect.isclass(found):
            signature = inspect.signature(found).parameters
            found = found(**{key: value for key, value in first.items() if key in signature})
        prototype = clone(found)
        known = prototype.get_params()
    except Exception as error:
        raise SweepError(
            f"methods.{name}: cannot load {settings.transformer} ({error!r}). "
            'Name a scikit-learn transformer as "module:Class", installed or beside the experiment.'
        ) from None
    if not hasattr(prototype, "transform"):
        raise SweepError(f"methods.{name}: {type(prototype).__name__} has no transform method.")
    for key in first.keys() - known.keys():
        raise SweepError(f"methods.{name} has no parameter '{key}'. {suggest(key, known)}")
    open_states = [key for key in known if key.endswith("random_state") and known[key] is None]
    prototype.set_params(**dict.fromkeys(open_states, seed % 2**32))

    hidden = {k: v for k, v in prototype.get_params(deep=False).items() if not is_plain(v)}
    hidden = {key: value for key, value in hidden.items() if key not in first}
    parts = [type(prototype), *(value for value in known.values() if not is_plain(value))]
    homes = [home for part in parts if (home := inspect.getmodule(part))]
    own = own_modules([*homes, *imported])
    identity = type(prototype).__qualname__, settings.dim_param, seed if open_states else None
    origin = digest(identity, list(map(code_digest, own or homes[:1])), cloudpickle.dumps(hidden))
    return UsersTransformer(prototype, origin, [m for m in own if m.__name__ != "__main__"])
