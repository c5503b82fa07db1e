"""A saved model: a line that says what the file is, a line with a checksum, and a pickle."""

import os
import pickle
from pathlib import Path
from typing import Any
from uuid import uuid4

from sweep.digest import short_hash
from sweep.errors import SweepError

SIGNATURE = b"subspace-sweep model "
FORMAT = 1  # raise it when a class that a model holds changes its attributes


def write_model(model: Any, path: Path) -> Path:
    """The file appears whole or not at all."""
    content = pickle.dumps(model, protocol=5)
    scratch = path.parent / f".{uuid4().hex}.unfinished"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with scratch.open("wb") as file:
                file.write(SIGNATURE + f"{FORMAT}\n{short_hash(content)}\n".encode())
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise SweepError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
    return path


def read_model(path: Path) -> Any:
    """Nothing is unpickled unless the file is a whole model."""
    try:
        with path.open("rb") as file:
            if file.read(len(SIGNATURE)) != SIGNATURE:
                raise SweepError(f"{path} is not a model. Give a file that a model's `save` wrote.")
            format, checksum, content = file.readline(), file.readline(), file.read()
    except OSError as error:
        raise SweepError(
            f"Cannot read {path}: {error.strerror}. Give a file that a model's `save` wrote."
        ) from None
    if checksum != f"{short_hash(content)}\n".encode():
        raise SweepError(f"{path} is damaged or cut short. Copy or save it again.")
    if format != f"{FORMAT}\n".encode():
        raise SweepError(
            f"{path} was saved by another version of subspace-sweep. Load it with that one, or "
            "refit and save it with this one."
        )
    try:
        return pickle.loads(content)
    except (ImportError, AttributeError) as error:
        raise SweepError(
            f"Cannot load {path}: {error}. Install the libraries that its steps use, in the "
            "versions that it was saved with."
        ) from None
