"""Every private part of Ray that this package uses. Check them all before naming a new version.

A part that privacy or clean-up rests on must exist, or the run stops. The others only save time.
"""

import os
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any
from unittest.mock import Mock, patch

from sweep.errors import SweepError

WORKING_VERSION = "2.61"
BRING_RUNTIME_ENVIRONMENTS = (
    "RAY_JOB_CONFIG_JSON_ENV_VAR",
    "RAY_RUNTIME_ENV_HOOK",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV",
)
MISSING = (AttributeError, ImportError)


def unsupported(reason: str) -> SweepError:
    import ray

    return SweepError(
        f"Cannot use Ray {ray.__version__}: {reason}. Ray {WORKING_VERSION} is known to work:\n"
        f"  pip install 'ray[default]=={WORKING_VERSION}.*'"
    )


def _part(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except MISSING:
        raise unsupported(f"it has no {name}") from None


def _replaced(name: str, value: Any) -> AbstractContextManager[Any]:
    _part(name)
    return patch(name, value)


def _replaced_if_present(name: str, value: Any) -> AbstractContextManager[Any]:
    with suppress(SweepError):
        return _replaced(name, value)
    return nullcontext()


def loopback_address() -> AbstractContextManager[Any]:
    """Left alone, Ray asks a public DNS address for its own and listens on all interfaces."""
    return _replaced("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)


@contextmanager
def essential_services_only() -> Iterator[None]:
    """For `ray.init` of a local Ray, which then starts only what tasks need."""
    node, api_server = "ray._private.node.Node", Mock(return_value=None)
    with ExitStack() as stack:
        # The API server probes the cloud metadata service, and has no switch.
        stack.enter_context(_replaced(f"{node}.start_api_server", api_server))
        # Ray then starts its minimal agent, which is quicker and exports no metrics.
        stack.enter_context(
            _replaced("ray._private.utils.get_dashboard_dependency_error", ImportError)
        )
        # These serve the autoscaler and forward logs, neither of which is used here.
        for monitor in ("start_monitor", "start_log_monitor"):
            stack.enter_context(_replaced_if_present(f"{node}.{monitor}", Mock(return_value=None)))
        yield
    if not api_server.called:
        raise unsupported("its API server, which contacts other hosts, could not be turned off")


def idle_agents() -> AbstractContextManager[Any]:
    """For `ray.init` of a local Ray, which then starts a second sooner.

    A node waits for two agents, one for metrics and one for runtime environments. It refuses to
    run without them, but accepts processes that sleep, if it is told their ports beforehand.
    """
    import ray

    name = "ray._private.services.start_ray_process"
    sleep = "/bin/sh -c 'exec sleep 2000000000' agent"  # a shell ignores the options that Ray adds
    if (
        not ray.__version__.startswith(f"{WORKING_VERSION}.")  # others may refuse the options
        or sys.platform == "win32"
        or any(os.environ.get(variable, "0") != "0" for variable in BRING_RUNTIME_ENVIRONMENTS)
    ):
        return nullcontext()
    options = [
        *(f"--{agent}_agent_command={sleep}" for agent in ("dashboard", "runtime_env")),
        *(f"--{use}_port=-1" for use in ("metrics_agent", "metrics_export", "runtime_env_agent")),
        "--dashboard_agent_listen_port=-1",
    ]
    start = _part(name)

    def start_with_options(command: list[str], kind: str, *args: Any, **kwargs: Any) -> Any:
        return start(command + options if kind == "raylet" else command, kind, *args, **kwargs)

    return patch(name, start_with_options)


def command_line_withheld() -> AbstractContextManager[Any]:
    """Ray would record a driver's command line, where a URI may hold a password."""
    return _replaced("ray._private.utils.get_entrypoint_name", lambda: "sweep")


def started_in_group(process_group: int) -> AbstractContextManager[Any]:
    """The processes that Ray starts join this group."""
    name = "ray._private.services.ConsolePopen"
    return _replaced(name, partial(_part(name), process_group=process_group))


def forget_token() -> None:
    """Ray reads its token once in a process, which would keep it from using another later."""
    with suppress(SweepError, *MISSING):
        _part("ray._raylet.AuthenticationTokenLoader").instance().reset_cache()


def few_connection_attempts() -> AbstractContextManager[Any]:
    return _replaced_if_present("ray._private.ray_constants.NUM_REDIS_GET_RETRIES", 2)


def own_clusters_address() -> str:
    """Of the cluster that this machine belongs to. Raises `ConnectionError` if there is none."""
    return str(_part("ray._private.services.canonicalize_bootstrap_address")("auto"))


def may_be_a_node() -> bool:
    """False if no Ray runs on this machine, which `ray.init` takes long to find out."""
    with suppress(SweepError):
        return bool(_part("ray._private.services.find_node_ids")())
    return True


def job_client(address: str, upload_seconds: float, request_seconds: float) -> Any:
    """A client of the Jobs API whose requests time out, as Ray's own never do."""
    from ray.job_submission import JobSubmissionClient

    class Client(JobSubmissionClient):
        def _do_request(self, method: str, *args: Any, **kwargs: Any) -> Any:
            kwargs["timeout"] = upload_seconds if method == "PUT" else request_seconds
            return super()._do_request(method, *args, **kwargs)

    return Client(address)
