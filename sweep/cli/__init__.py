"""The `sweep` command. Each command imports what it needs, so that the help is instant."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sweep.cli import applying, reading, running, scores
from sweep.cli.options import app
from sweep.errors import SweepError

# Importing a module adds its commands.
__all__ = ["app", "applying", "main", "reading", "running", "scores"]

# The help lists the commands in the order of a user's work.
app.registered_commands.sort(key=lambda command: command.callback.__module__ != running.__name__)


@contextmanager
def _brief_when_interrupted() -> Iterator[None]:
    """Libraries turn an interrupt into errors of their own, so the signal itself is noted."""
    interrupts = []

    def interrupt(*_: Any) -> None:
        interrupts.append(True)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except BaseException as error:
        if not interrupts or (isinstance(error, SystemExit) and not error.code):
            raise
        print("\nInterrupted. What was finished is kept.", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)


def main() -> None:
    # Ray, MLflow and pandas make millions of objects as they load. Collecting among them
    # wastes half a second, and as much again at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # its idle threads would spin on a core
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with _brief_when_interrupted():
            app()
    except SweepError as error:
        if os.environ.get("SWEEP_TRACEBACK"):
            raise
        sys.exit(f"Error: {error}")
    except UnicodeDecodeError:
        sys.exit("Error: a file is not UTF-8 text. Save it as UTF-8.")
    except OSError as error:
        sys.exit(
            f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}"
        )
