"""Steps that run on each image alone, before a method.

To add one, add a module here that declares a `Step` as `STEP`. Planning a sweep imports every such
module, so each must import slow libraries only when it is applied. Subpackages and modules whose
names begin with an underscore are not searched.

Each step is also a scikit-learn transformer, such as `TanTriggs`, which is made on first use.
"""

from collections.abc import Mapping
from importlib import import_module
from pkgutil import iter_modules

from sweep.features._step import MAX_VALUES, Layout, Misfit, Parameter, Step

__all__ = ["MAX_VALUES", "STEPS", "Layout", "Misfit", "Parameter", "Step"]


def _declared_steps() -> dict[str, Step]:
    names = [m.name for m in iter_modules(__path__) if not m.ispkg and not m.name.startswith("_")]
    steps = [import_module(f"{__name__}.{name}").STEP for name in names]
    return {step.name: step for step in steps}


STEPS: Mapping[str, Step] = _declared_steps()


def __getattr__(name: str) -> type:
    for step in STEPS.values():
        if step.class_name == name:
            from sweep.features._transformers import transformer_class

            return globals().setdefault(name, transformer_class(step))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *(step.class_name for step in STEPS.values())]
