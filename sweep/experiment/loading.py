"""From a file, a data folder or a dictionary, with overrides, to an `Experiment`."""

import tomllib
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from sweep.errors import SweepError
from sweep.experiment.schema import Experiment

_DATA_SUFFIXES = {".csv", ".tsv", ".txt", ".srt", ".mat", ".npz"}


def load_experiment(
    source: str | PathLike[str] | Mapping[str, Any], overrides: Mapping[str, Any] | None = None
) -> Experiment:
    """Read and check an experiment. `overrides` has dotted keys, such as `fusion.step`."""
    if isinstance(source, Mapping):
        where, folder, settings = "the experiment", Path.cwd(), {"name": "sweep", **source}
    else:
        path = Path(source).expanduser().absolute()
        where, folder, settings = str(source), path.parent, _read(path)
    for key, value in (overrides or {}).items():
        keys = _split_key(key)
        settings = _with(settings, keys, _paths_from_shell(keys, value))
    try:
        return Experiment.model_validate(_plain(settings), context={"folder": folder})
    except ValidationError as error:
        problems = "\n".join(f"  {_explain(problem)}" for problem in error.errors()[:10])
        raise SweepError(f"Cannot use {where}:\n{problems}") from None


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """`key=value` texts as overrides. A value is read as TOML, or else taken as text."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = (piece.strip() for piece in assignment.partition("="))
        if not equals:
            raise SweepError(f"--set takes key=value, such as fusion.step=0.05, not '{key}'.")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        overrides[key] = text if key == "name" and not isinstance(value, str) else value
    return overrides


def _read(path: Path) -> dict[str, Any]:
    if not path.exists():
        raise SweepError(f"{path} does not exist. Give an experiment file or a folder of images.")
    if path.is_dir() or path.suffix.lower() in _DATA_SUFFIXES:
        return {"name": path.resolve().name if path.is_dir() else path.stem, "data": {"path": path}}
    try:
        return {"name": path.stem, **tomllib.loads(path.read_text(encoding="utf-8-sig"))}
    except UnicodeDecodeError:
        raise SweepError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SweepError(
            f"{path} is not valid TOML: {error}. Text goes in straight quotes, and in 'single' "
            "ones if it has backslashes."
        ) from None


def _paths_from_shell(keys: list[str], value: Any) -> Any:
    """An override with its paths made absolute, as they start from the current folder."""
    if isinstance(value, Mapping):
        return {key: _paths_from_shell([*keys, key], item) for key, item in value.items()}
    if _names_a_path(keys) and isinstance(value, str | int | float | PathLike):
        return Path(str(value)).expanduser().absolute()
    return value


def _names_a_path(keys: list[str]) -> bool:
    match keys:
        case ["data", "path" | "images" | "eyes"] | ["data", "lists", _]:
            return True
        case ["protocol", "pairs"] | ["protocol", "pairs", _]:
            return True
        case ["methods", _, key] | ["methods", _, key, _]:
            return key in ("embeddings", "scores", "eval", "key", "eval_key", "folder")
    return False


def _plain(settings: Any, keys: tuple[str, ...] = ()) -> Any:
    """With NumPy's numbers and arrays as Python's numbers and lists. Images stay as they are."""
    if keys == ("data", "arrays"):
        return settings
    if isinstance(settings, Mapping):
        return {key: _plain(value, (*keys, key)) for key, value in settings.items()}
    if isinstance(settings, list | tuple | range):
        return [_plain(item, keys) for item in settings]
    if isinstance(settings, np.floating):
        return float(str(settings))  # so that float32's 0.1 is the 0.1 that was typed
    return _plain(list(settings), keys) if getattr(settings, "ndim", 0) else _item(settings)


def _item(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic | np.ndarray) else value


def _split_key(key: str) -> list[str]:
    try:
        nested: Any = tomllib.loads(f"{key} = 0")
    except tomllib.TOMLDecodeError:
        return key.split(".")
    keys = []
    while nested:
        name, nested = nested.popitem()
        keys.append(name)
    return keys or [key]


def _with(table: Any, keys: list[str], value: Any) -> Any:
    if not keys:
        return value
    table = dict(table) if isinstance(table, Mapping) else {}
    return table | {keys[0]: _with(table.get(keys[0]), keys[1:], value)}


def _explain(problem: Mapping[str, Any]) -> str:
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] in ("model_type", "dict_type"):
        message = f"should be a table, written [{key}]"
    elif problem["type"] not in ("value_error", "missing") and key != "mlflow.uri":
        message = f"{message[0].lower()}{message[1:]}, not {problem['input']!r:.60}"
    return f"{key}: {message}" if key and not message.startswith(key) else message
