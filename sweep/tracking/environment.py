"""MLflow's settings, which it takes only from environment variables."""

import logging
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

PRIVATE = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_DEFAULTS = {
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    # A server that is down should cost seconds, not MLflow's minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}
# MLflow would open these databases too, and migrate them if they are older.
_OTHER_STORES = (
    "MLFLOW_REGISTRY_STORE_URI",
    "MLFLOW_TRACE_STORE_URI",
    "MLFLOW_WORKSPACE_STORE_URI",
    "MLFLOW_READ_REPLICA_BACKEND_STORE_URI",
)
_one_thread_at_a_time = threading.RLock()


def server_environment(uri: str) -> dict[str, str]:
    """For a server of this store alone. The URI goes here as others can read a command line."""
    inherited = {name: value for name, value in os.environ.items() if name not in _OTHER_STORES}
    store = dict.fromkeys(["MLFLOW_BACKEND_STORE_URI", "MLFLOW_TRACKING_URI"], uri)
    return inherited | PRIVATE | store | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}


@contextmanager
def client_settings() -> Iterator[None]:
    """Import MLflow and keep it quiet. Afterwards the caller's own settings apply again."""
    with _one_thread_at_a_time, ExitStack() as restore:
        unset = {name: value for name, value in _DEFAULTS.items() if name not in os.environ}
        settings = {**unset, **PRIVATE, **dict.fromkeys(_OTHER_STORES)}
        restore.callback(_set, {name: os.environ.get(name) for name in settings})
        _set(settings)
        import mlflow  # sets its logger's level, so it comes first

        if "MLFLOW_LOGGING_LEVEL" not in os.environ:
            logger = logging.getLogger(mlflow.__name__)
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield


def _set(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
