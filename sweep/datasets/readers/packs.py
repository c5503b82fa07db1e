"""Packs: all images and their subjects as arrays, in one .mat or .npz file or in memory."""

import math
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sweep.datasets.delimited import column_name
from sweep.datasets.entry import Entry
from sweep.datasets.files import composed
from sweep.datasets.named_arrays import Arrays, choose, load_npz, reading
from sweep.datasets.readers.flattened import unflattened
from sweep.datasets.settings import InMemory, Pack
from sweep.errors import SweepError, some, suggest

_IMAGE_NAMES = ("images", "faces", "fea", "features", "x", "data")
_SUBJECT_NAMES = ("subject", "gnd", "labels", "label", "target", "y")


def read_pack(file: Path, settings: Pack) -> list[Entry]:
    """A pack's images, upright. Its other arrays with a value per image become cells."""
    matlab = file.suffix.lower() == ".mat"
    with reading(file):
        arrays = _load_mat(file) if matlab else load_npz(file)
    return _entries(str(file), arrays, settings, matlab)


def read_arrays(given: Mapping[str, InMemory], settings: Pack) -> list[Entry]:
    """As `read_pack`, for arrays, lists and pandas columns. Each must have an item per image."""
    if any(array.values is None for array in given.values()):
        raise SweepError(
            "This sweep's images were arrays in memory, which are not saved with it. In Python, "
            "pass the experiment with its arrays: sweep.load(DIR, experiment)."
        )
    arrays = {name: _as_array(array.values) for name, array in given.items()}
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = some((f"{name} has {len(array):,}" for name, array in arrays.items()), 12)
        raise SweepError(f"data.arrays needs an item for each image in each array, but {lengths}.")
    return _entries("data.arrays", arrays, settings, matlab=False)


def stacked_entries(images: Iterable[np.ndarray], columns: Arrays) -> list[Entry]:
    """Entries for images that have no files. They are named after their rows, from 1."""
    return [
        Entry(f"row{row + 1}", image, {name: _text(cells[row]) for name, cells in columns.items()})
        for row, image in enumerate(images)
    ]


def _entries(origin: str, arrays: Arrays, settings: Pack, matlab: bool) -> list[Entry]:
    vectors, stacks = {}, {}
    for name, array in arrays.items():
        values = array.squeeze()
        if _holds_images(values):
            stacks[name] = values
        elif values.ndim == 1:
            vectors[name] = values
        elif values.ndim > 1 and values.size and values.dtype.kind in "buif":
            if (labels := _from_one_hot(values)) is None:
                stacks[name] = values
            else:
                vectors[name] = labels + matlab  # MATLAB counts from 1
    images = _choose(origin, "images", settings.images, stacks, _IMAGE_NAMES, arrays)
    values = stacks[images]
    vectors = {name: vector for name, vector in vectors.items() if len(vector) in values.shape}
    subjects = _choose(origin, "subjects", settings.subjects, vectors, _SUBJECT_NAMES, arrays)
    count = len(vectors[subjects])
    axes = [axis for axis, length in enumerate(values.shape) if length == count]
    values = np.moveaxis(values, axes[-1] if matlab and values.ndim > 2 else axes[0], 0)
    if values.ndim == 2:
        values = unflattened(origin, values, settings, by_columns=matlab or images == "fea")
    columns = {
        column_name(name): vector
        for name, vector in vectors.items()
        if len(vector) == count and name != subjects and column_name(name) not in ("", "path")
    }
    return stacked_entries(values, columns | {"subject": vectors[subjects]})


def _as_array(values: Any) -> np.ndarray:
    """A list or pandas column keeps its items as they are, unless they are rows of a matrix."""
    array = np.fromiter(values, object) if isinstance(values, list) else np.asarray(values)
    if array.dtype != object or array.ndim != 1 or not len(array) or not np.ndim(array[0]):
        return array
    items = [np.asarray(item) for item in array]
    is_matrix = items[0].ndim == 1 and len({item.shape for item in items}) == 1
    return np.stack(items) if is_matrix else np.fromiter(items, object)


def _holds_images(values: np.ndarray) -> bool:
    """Whether this is a list of images, which may differ in size and type."""
    return values.dtype == object and values.ndim == 1 and all(np.ndim(v) > 1 for v in values)


def _from_one_hot(matrix: np.ndarray) -> np.ndarray | None:
    """The place of the 1 in each row, or in each column, if all else is 0 or -1."""
    for axis in (1, 0) if matrix.ndim == 2 else ():
        if ((matrix == 1).sum(axis) == 1).all() and np.isin(matrix, (-1, 0, 1)).all():
            return matrix.argmax(axis)
    return None


def _text(value: object) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    elif isinstance(value, float | np.floating) and (value.is_integer() or math.isnan(value)):
        value = "" if math.isnan(value) else int(value)  # MATLAB keeps labels as doubles
    elif not isinstance(value, str) and str(value) in ("None", "NaT", "<NA>"):
        value = ""
    return composed(str(value).strip())


def _load_mat(file: Path) -> Arrays:
    from pymatreader import read_mat

    with warnings.catch_warnings(action="ignore"):
        variables = read_mat(file)
    return {
        name: np.asarray(value)
        for name, value in variables.items()
        if not name.startswith("__") and _is_plain(value)
    }


def _is_plain(value: object) -> bool:
    """An array, or a cell array of names, numbers or images of one size."""
    if isinstance(value, list):
        kinds = {(type(item), getattr(item, "shape", ())) for item in value}
        return len(kinds) == 1 and not isinstance(value[0], list | dict)
    return isinstance(value, np.ndarray)


def _choose(
    origin: str, key: str, given: str | None, fitting: Arrays, usual: tuple[str, ...], held: Arrays
) -> str:
    if (name := given or choose(fitting, usual)) in fitting:
        return str(name)
    contents = some((f"{name} {array.shape}" for name, array in held.items()), 12) or "no arrays"
    remedy = f"Set data.pack.{key}. {suggest(given or key, fitting)}"
    if not fitting:
        remedy = "It needs an array of images and an array with the subject of each."
    raise SweepError(f"Cannot find the {key} in {origin}, which holds {contents}. {remedy}")
