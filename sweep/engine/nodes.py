"""Checking a node's libraries. This runs where they may be missing, so it needs none of them."""

import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from sweep.errors import SweepError

# Their objects travel between nodes, and their versions can change the last digits of a score.
ALIKE = ("numpy", "scipy", "sklearn", "numba", "pyarrow")
FOR_TASKS = (*ALIKE, "cloudpickle", "duckdb", "pydantic", "rich", "threadpoolctl")
FOR_FILES = ("filelock", "mlflow", "pandas", "PIL", "platformdirs", "tomli_w")
FOR_DRIVER = (*FOR_TASKS, *FOR_FILES, "jinja2", "joblib", "matplotlib", "psutil", "typer")
PIP_NAMES = {"sklearn": "scikit-learn", "PIL": "pillow", "tomli_w": "tomli-w"}


def versions() -> dict[str, str]:
    return {name: import_module(name).__version__ for name in ALIKE}


def differences(expected: Mapping[str, str], needed: Iterable[str]) -> list[str]:
    """How this machine's libraries fall short, in words. `expected` is the driver's `versions`."""
    found = []
    for name in needed:
        shown = PIP_NAMES.get(name, name)
        try:
            if find_spec(name) is None:
                found.append(f"{shown} is missing")
            elif name in expected and (own := import_module(name).__version__) != expected[name]:
                found.append(f"{shown} is {own}, and the driver has {expected[name]}")
        except Exception as error:
            found.append(f"{shown} cannot be imported ({error})")
    return found


def refusal(problems: Mapping[str, list[str]]) -> SweepError:
    """For the `differences` of each node, by its name."""
    lines = [f"  {node}: {'; '.join(found)}" for node, found in problems.items()]
    rest = [f"  and {len(lines) - 5:,} more nodes"] if len(lines) > 5 else []
    return SweepError(
        "\n".join(["The cluster's nodes need the same libraries as the driver:", *lines[:5], *rest])
        + "\nInstall them there, in the Python that runs `ray start`."
    )


def perform_if_alike(expected: tuple[tuple[str, str], ...], task: Any, *values: Any) -> Any:
    """Perform a `Task`. Nodes may join at any time, so each worker vouches for itself."""
    _require_alike(expected)
    return task.perform(*values)


@cache
def _require_alike(expected: tuple[tuple[str, str], ...]) -> None:
    if expected and (found := differences(dict(expected), FOR_TASKS)):
        import ray

        raise refusal({ray.util.get_node_ip_address(): found})


if __name__ == "__main__" and (lacking := differences({}, FOR_DRIVER)):  # a job's first step
    sys.exit(f"Error: On the head, {'; '.join(lacking)}. Install it in the `python` on its PATH.")
