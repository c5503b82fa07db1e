"""Joining a running cluster, whose nodes need this package's dependencies but not the package."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from sweep.credentials import scrub, without_credentials
from sweep.engine import nodes, ray_internals
from sweep.engine.startup import QUIET, import_ray, ray_settings
from sweep.errors import SweepError

PACKAGE = Path(__file__).parents[1]
JOB_CONFIG = "RAY_JOB_CONFIG_JSON_ENV_VAR"  # how Ray hands a job's settings to its driver
CONNECT_SECONDS = 5.0
CHECK_SECONDS = 60.0
TOKEN_REMEDY = (
    "Run `ray get-auth-token` on the head, and put what it prints in ~/.ray/auth_token here or in "
    "RAY_AUTH_TOKEN. If the cluster runs with RAY_AUTH_MODE=disabled, set that here too."
)


@contextmanager
def joined_ray(address: str) -> Iterator[None]:
    """A connection to a cluster whose nodes were checked and get this package's code."""
    ray = import_ray()
    if ray.is_initialized():
        raise SweepError(
            "This process is connected to Ray already. Call ray.shutdown(), or give no address."
        )
    with ray_settings():
        try:
            _connect(ray, address)
            _check_nodes(ray)
            yield
        finally:
            ray.shutdown()


def reach(address: str, remedy: str) -> socket.socket:
    """A connection to the address. This refuses at once where Ray would keep trying for minutes."""
    shown = without_credentials(address)
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        port = parts.port or {"http": 80, "https": 443, "ray": 10001}.get(parts.scheme)
        if not (parts.hostname and port):
            raise ValueError
        return socket.create_connection((parts.hostname, port), CONNECT_SECONDS)
    except ValueError:
        raise SweepError(f"'{shown}' is not an address with a host and a port. {remedy}") from None
    except OSError as error:
        reason = error.strerror or error
        raise SweepError(f"Nothing answers at {shown}: {reason}. {remedy}") from None


def _speaks_grpc(connection: socket.socket) -> bool:
    """A gRPC server answers HTTP/2's greeting with a frame of type 4, its settings."""
    try:
        connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        return connection.recv(9)[3:4] == b"\x04"
    except OSError:
        return False


def _connect(ray: Any, address: str) -> None:
    shown = without_credentials(address)
    remedy = "Give the address that `ray start --head` printed, such as 10.0.0.1:6379."
    not_a_node = SweepError(
        f"This machine is not a node of the cluster at {shown}. Use `sweep submit`, run on the "
        f"head, or join first with `ray start --address {shown} --num-cpus 0`."
    )
    if address.startswith(("http://", "https://")):
        raise SweepError(f"{shown} is a dashboard's address, which `sweep submit` takes. {remedy}")
    if address == "auto":
        try:
            address = ray_internals.own_clusters_address()
        except ConnectionError:
            raise SweepError(f"No Ray cluster runs on this machine. {remedy}") from None
    with reach(address, remedy) as connection:
        if not os.environ.get("RAY_USE_TLS") and not _speaks_grpc(connection):
            raise SweepError(f"What answers at {shown} is not a Ray head. {remedy}")
    if "://" not in address and not ray_internals.may_be_a_node():
        raise not_a_node
    try:
        with (
            ray_internals.few_connection_attempts(),
            ray_internals.command_line_withheld(),
            _shipping() as runtime_env,
        ):
            ray.init(address, runtime_env=runtime_env, **QUIET)
    except SweepError:
        raise
    except ray.exceptions.AuthenticationError:
        raise SweepError(f"The cluster at {shown} needs its token. {TOKEN_REMEDY}") from None
    except Exception as error:
        reason = scrub(str(error.__cause__ or error), address).strip()
        if "No node info found" in reason:
            raise not_a_node from None
        if "Version mismatch" in reason:
            reason += "\nUse the cluster's versions of both here, or use `sweep submit`."
        elif "Traceback" in reason:
            reason = f"{reason.splitlines()[-1]}\n{remedy}"
        raise SweepError(f"Cannot join the Ray cluster at {shown}: {reason}") from None


@contextmanager
def _shipping() -> Iterator[dict[str, Any]]:
    """The runtime environment that carries this package, with the kernels compiled so far.

    Ray names the upload by its content, and nodes keep it, so what they compile outlasts a run.
    """
    runtime_env = {"py_modules": [str(PACKAGE)], "excludes": ["*.pyc"]}
    with patch.dict(os.environ, RAY_RUNTIME_ENV_IGNORE_GITIGNORE="1"):
        if JOB_CONFIG in os.environ:
            job = json.loads(os.environ[JOB_CONFIG])
            given = job["runtime_env"]
            for key, entries in runtime_env.items():  # Ray refuses a key that both sides have
                entries += given.pop(key, [])
            if PACKAGE.parent == Path.cwd():
                given.pop("working_dir", None)  # `sweep submit`'s upload is for the driver alone
            os.environ[JOB_CONFIG] = json.dumps(job)
        yield runtime_env


def _check_nodes(ray: Any) -> None:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    check, expected = ray.remote(num_cpus=0)(nodes.differences), nodes.versions()
    asked = {
        check.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote(expected, nodes.FOR_TASKS): node["NodeManagerAddress"]
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("CPU")
    }
    # A node that does not answer is left to the check that each worker makes of itself.
    answered, _ = ray.wait(list(asked), num_returns=len(asked), timeout=CHECK_SECONDS)
    problems = {}
    for answer in answered:
        try:
            if found := ray.get(answer):
                problems[asked[answer]] = found
        except (ray.exceptions.RuntimeEnvSetupError, ray.exceptions.RayTaskError) as error:
            problems[asked[answer]] = [str(error).strip().splitlines()[-1]]
        except ray.exceptions.RayError:
            continue  # the node has left
    if problems:
        raise nodes.refusal(problems)
