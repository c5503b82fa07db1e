"""MLflow's UI, served on loopback for as long as the user wants it."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection, HTTPException

from sweep.console import notice
from sweep.credentials import scrub
from sweep.errors import SweepError
from sweep.tracking.environment import server_environment
from sweep.tracking.store import Store
from sweep.tracking.views import Links

HOST = "127.0.0.1"
USUAL_PORT = 5000
SECONDS_TO_START = 120
SECONDS_TO_STOP = 5


def show(experiments: Mapping[Store, Mapping[str, Links]], port: int | None) -> None:
    """Print each sweep's links, and serve the stores that have no server until interrupted.

    Args:
        experiments: for each store, its sweeps' links by their folders.
    """
    with suppress(KeyboardInterrupt), _interrupted_by_signals(), ExitStack() as stack:
        servers: list[subprocess.Popen[bytes]] = []
        for store, sweeps in experiments.items():
            address = str(store)
            if not address.startswith(("http://", "https://")):
                chosen = _free_port(None if servers else port)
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


def _free_port(wanted: int | None) -> int:
    if wanted is not None and not 0 < wanted < 2**16:
        raise SweepError(f"--port takes a number from 1 to 65535, not {wanted}.")
    for port in [wanted] if wanted else [USUAL_PORT, 0]:
        with suppress(OSError), socket.create_server((HOST, port)) as listener:
            return listener.getsockname()[1]
    raise SweepError(f"Port {wanted} is taken or reserved. Leave out --port to get a free one.")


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


@contextmanager
def _interrupted_by_signals() -> Iterator[None]:
    """Treat a request to end, or a closed terminal, as Ctrl-C. `nohup` keeps its effect."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGTERM, signal.SIGHUP) if is_main else ()
    fatal = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
