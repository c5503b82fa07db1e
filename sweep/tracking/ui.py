"""MLflow's UI, served on loopback for as long as the user wants it."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection, HTTPException

from sweep.console import notice
from sweep.credentials import scrub
from sweep.errors import SweepError
from sweep.serving import HOST, free_port, interrupted_by_signals
from sweep.tracking.environment import server_environment
from sweep.tracking.store import Store
from sweep.tracking.views import Links

USUAL_PORT = 5000
SECONDS_TO_START = 120
SECONDS_TO_STOP = 5


def show(experiments: Mapping[Store, Mapping[str, Links]], port: int | None) -> None:
    """Print each sweep's links, and serve the stores that have no server until interrupted.

    Args:
        experiments: for each store, its sweeps' links by their folders.
    """
    with suppress(KeyboardInterrupt), interrupted_by_signals(), ExitStack() as stack:
        servers: list[subprocess.Popen[bytes]] = []
        for store, sweeps in experiments.items():
            address = str(store)
            if not address.startswith(("http://", "https://")):
                chosen = free_port(None if servers else port, USUAL_PORT)
                servers.append(stack.enter_context(_server(store, chosen)))
                address = f"http://{HOST}:{chosen}"
            for name, links in sweeps.items():
                lines = (f"  {k + ':':8}{link}" for k, link in links.at(address).items())
                print(name, *lines, sep="\n", flush=True)
        if servers:
            notice("Ctrl-C stops the UI.")
            while all(server.poll() is None for server in servers):
                time.sleep(0.2)
            raise SweepError("MLflow's UI stopped by itself. Start it again with `sweep ui`.")


@contextmanager
def _server(store: Store, port: int) -> Iterator[subprocess.Popen[bytes]]:
    store.prepare()  # the server would migrate an older store
    notice(f"Starting MLflow's UI on {store}.")
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port)]
    if artifacts := store.artifact_location(""):
        command += ["--no-serve-artifacts", "--default-artifact-root", artifacts]
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(
            [*command, "--workers", "1"],
            env=server_environment(store.uri),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,  # a group of its own, which can be ended as a whole
        )
        try:
            deadline = time.monotonic() + SECONDS_TO_START
            while not _answers(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    said = scrub(log.read().decode(errors="replace"), store.uri).splitlines()
                    raise SweepError(
                        "\n".join([f"MLflow's UI did not start on {store}.", *said[-3:]])
                    )
                time.sleep(0.1)
            yield server
        finally:
            _stop(server)


def _stop(server: subprocess.Popen[bytes]) -> None:
    try:
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(SECONDS_TO_STOP)
    finally:  # also after a second Ctrl-C
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _answers(port: int) -> bool:
    connection = HTTPConnection(HOST, port, timeout=2)  # urllib would go through a proxy
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()
