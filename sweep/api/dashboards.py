"""The saved queries and the explorer."""

import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from sweep.console import notice
from sweep.errors import SweepError, suggest
from sweep.serving import HOST, free_port, interrupted_by_signals
from sweep.storage.stored import Stored

_PACKAGE = Path(__file__).parents[1]
# A wheel has the folder inside the package, and a checkout has it alongside.
DASHBOARDS = (_PACKAGE if (_PACKAGE / "dashboards").is_dir() else _PACKAGE.parent) / "dashboards"
ONE_WORD_QUERIES = ("describe", "show")


def saved_queries() -> dict[str, str]:
    """The SQL of each query that `query` knows by name. Its first line says what it answers."""
    files = sorted((DASHBOARDS / "queries").glob("*.sql"))
    return {file.stem: file.read_text(encoding="utf-8") for file in files}


def sql_of(query: str) -> str:
    """A saved query's SQL, or the SQL that was given."""
    if not query.isidentifier() or query.lower() in ONE_WORD_QUERIES:
        return query
    if query not in (saved := saved_queries()):
        raise SweepError(f"'{query}' is neither SQL nor a saved query. {suggest(query, saved)}")
    return saved[query]


def explore(folder: str | PathLike[str], port: int | None = None) -> None:
    """Serve a page for browsing every configuration and fusion of a sweep, until interrupted.

    Args:
        port: on loopback. By default 2718, or a free one if that is taken.
    """
    Stored.open(folder).require_finished()
    if not find_spec("marimo"):
        raise SweepError("The explorer needs marimo. Install it with: pip install marimo")
    port = free_port(port, usual=2718)
    command = [sys.executable, "-m", "marimo", "run", str(DASHBOARDS / "explorer.py")]
    command += ["--headless", "--host", HOST, "--port", str(port), "--", str(folder)]
    with (
        suppress(KeyboardInterrupt),
        interrupted_by_signals(),
        subprocess.Popen(command, stdin=subprocess.DEVNULL) as server,
    ):
        try:
            notice("Ctrl-C stops the explorer.")
            if server.wait():
                raise SweepError("The explorer stopped by itself. marimo's message is above.")
        finally:
            server.terminate()
            server.wait()
