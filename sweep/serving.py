"""What the commands that serve pages share."""

import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sweep.errors import SweepError

HOST = "127.0.0.1"


def free_port(wanted: int | None, usual: int) -> int:
    """The port that was asked for; without one, the usual port or else any that is free."""
    if wanted is not None and not 0 < wanted < 2**16:
        raise SweepError(f"--port takes a number from 1 to 65535, not {wanted}.")
    for port in [wanted] if wanted else [usual, 0]:
        with suppress(OSError), socket.create_server((HOST, port)) as listener:
            return listener.getsockname()[1]
    raise SweepError(f"Port {wanted} is taken or reserved. Leave out --port to get a free one.")


@contextmanager
def interrupted_by_signals() -> Iterator[None]:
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
