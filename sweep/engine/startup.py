"""Starting a private Ray on this machine."""

import logging
import os
import secrets
import site
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from sweep.compiling import PACKAGE, can_write
from sweep.engine import ray_internals
from sweep.engine.listening import loopback_only
from sweep.engine.watchdog import watched_processes
from sweep.errors import SweepError

# Ray puts sockets under its temporary folder, and their paths have a limit.
LONGEST_TEMP_PATH = 35 if sys.platform == "darwin" else 39
SPARE_TOKEN = secrets.token_hex(32)

# Ray reads these in the processes that it starts. A version that lacks one ignores it.
QUICK_START = {
    # A node's first try at its own object store often comes too early, and it sleeps a second.
    "RAY_raylet_client_connect_timeout_milliseconds": "10",
    "RAY_raylet_client_num_connect_attempts": "1000",
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_preload_python_modules": "sweep.engine.worker_setup",
    "RAY_event_stats": "0",
    # The C library would hand each freed array back to the system, to be faulted in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
}
FEW_CPUS = 16
QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


@contextmanager
def ray_settings() -> Iterator[None]:
    """The variables that Ray reads on import and at its start. The caller's return afterwards."""
    defaults = {"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0", "RAY_task_oom_retries": "3"}
    private = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": "disabled"}
    with patch.dict(os.environ, defaults | dict(os.environ) | private):
        yield


def import_ray() -> Any:
    with ray_settings():
        import ray

    return ray


@contextmanager
def local_ray(cpus: int | None) -> Iterator[None]:
    """A Ray that listens on loopback only, contacts no other host and ends with the block."""
    ray = import_ray()
    with ExitStack() as stack:
        stack.enter_context(ray_settings())
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # loopback for the other processes
        os.environ.update(QUICK_START | _prestart(cpus) | dict(os.environ) | _package_first())
        stack.enter_context(ray_internals.loopback_address())
        stack.enter_context(_token_without_a_home())
        stack.enter_context(_short_temp_path())
        stack.enter_context(watched_processes())
        stack.callback(ray.shutdown)
        with (
            loopback_only(),
            ray_internals.essential_services_only(),
            ray_internals.idle_agents(),
            ray_internals.command_line_withheld(),
        ):
            ray.init("local", num_cpus=cpus, num_gpus=0, include_dashboard=False, **QUIET)
        yield


def _prestart(cpus: int | None) -> dict[str, str]:
    """Few workers start with the node, as Ray would start a spare one if tasks came first.

    Many start as they are needed, or a small sweep would take all their memory for nothing.
    """
    is_few = str(int((cpus or os.cpu_count() or 1) <= FEW_CPUS))
    return {"RAY_enable_worker_prestart": is_few, "RAY_prestart_worker_first_driver": is_few}


def _package_first() -> dict[str, str]:
    """Workers load this package before they get the driver's path, and must find the same copy."""
    if str(PACKAGE.parent) in site.getsitepackages():
        return {}
    folders = str(PACKAGE.parent), os.environ.get("PYTHONPATH")
    return {"PYTHONPATH": os.pathsep.join(filter(None, folders))}


@contextmanager
def _token_without_a_home() -> Iterator[None]:
    """Where Ray has no token and cannot save one, it gets one that is never written down."""
    file = Path(os.environ.get("USERPROFILE" if os.name == "nt" else "HOME", ""), ".ray/auth_token")
    given = os.environ.get("RAY_AUTH_TOKEN") or os.environ.get("RAY_AUTH_TOKEN_PATH")
    if given or (os.access(file, os.R_OK) if os.path.lexists(file) else can_write(file.parent)):
        yield
        return
    ray_internals.forget_token()
    try:
        with patch.dict(os.environ, RAY_AUTH_TOKEN=SPARE_TOKEN):
            yield
    finally:
        ray_internals.forget_token()


@contextmanager
def _short_temp_path() -> Iterator[None]:
    """Ray's files stay where the user wants them, but are reached by a link if the path is long."""
    names = ("RAY_TMPDIR", "TMPDIR") if sys.platform == "linux" else ("RAY_TMPDIR",)
    name = next(filter(os.environ.get, names), None)
    if name is None or sys.platform == "win32":
        yield
        return
    folder = Path(os.environ[name]).absolute()
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not can_write(folder / "ray"):
                raise PermissionError("it cannot be written to")
            if len(os.fsencode(folder)) > LONGEST_TEMP_PATH:
                link = Path(stack.enter_context(TemporaryDirectory(dir="/tmp")), "link")
                link.symlink_to(folder)
                folder = link
        except OSError as error:
            raise SweepError(
                f"Ray cannot keep its files in {name}, {folder}: {error}. Set RAY_TMPDIR to a "
                f"folder that you can write to, with a path of at most {LONGEST_TEMP_PATH} bytes."
            ) from None
        stack.enter_context(patch.dict(os.environ, RAY_TMPDIR=str(folder)))
        yield
