"""Exhaustive, exact sweeps of subspace methods and score fusion for face recognition.

>>> results = sweep.run("experiment.toml")  # doctest: +SKIP
>>> results.best()  # doctest: +SKIP
"""

from typing import TYPE_CHECKING, Any

from sweep.compiling import provide_kernel_cache
from sweep.errors import SweepError

if TYPE_CHECKING:
    from sweep.api import (
        Results,
        apply,
        compare,
        evaluate,
        explore,
        fuse,
        load,
        load_model,
        plan,
        query,
        run,
        saved_queries,
        submit,
    )

__version__ = "0.2.0"
__all__ = [
    "Results",
    "SweepError",
    "apply",
    "compare",
    "evaluate",
    "explore",
    "fuse",
    "load",
    "load_model",
    "plan",
    "query",
    "run",
    "saved_queries",
    "submit",
]

provide_kernel_cache()


def __getattr__(name: str) -> Any:
    """The API is imported on first use, which keeps `sweep --help` and workers quick to start."""
    if name not in __all__:
        raise AttributeError(f"module 'sweep' has no attribute '{name}'")
    from sweep import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
