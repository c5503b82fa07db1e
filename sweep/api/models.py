"""Saved models."""

from pathlib import Path
from typing import TYPE_CHECKING

from sweep.api.results import Location
from sweep.pipeline.model_file import read_model

if TYPE_CHECKING:
    from sweep.pipeline.recognizer import Recognizer


def load_model(path: Location) -> "Recognizer":
    """Read what a model's `save` wrote. This runs code from the file, so it must be trusted."""
    return read_model(Path(path).expanduser())
