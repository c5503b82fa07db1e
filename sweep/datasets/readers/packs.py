"""Packs: all images and their subjects as arrays in one .mat or .npz file."""

import math
import warnings
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

from sweep.console import notice
from sweep.datasets.entry import Entry
from sweep.datasets.files import composed
from sweep.datasets.images import grey_levels
from sweep.datasets.memory import check_fits
from sweep.datasets.readers.manifest import column_name
from sweep.datasets.settings import Pack
from sweep.errors import SweepError, some, suggest

_IMAGE_NAMES = ("images", "faces", "fea", "features", "x", "data")
_SUBJECT_NAMES = ("subject", "subjects", "gnd", "labels", "label", "target", "y")

Arrays = dict[str, np.ndarray]


def read_pack(file: Path, settings: Pack) -> list[Entry]:
    """A pack's images, upright. Its other arrays with a value per image become cells."""
    matlab = file.suffix.lower() == ".mat"
    arrays = _load(file, matlab)
    vectors = {name: array.ravel() for name, array in arrays.items() if array.squeeze().ndim == 1}
    matrices = {
        name: array
        for name, array in arrays.items()
        if array.squeeze().ndim > 1 and array.dtype.kind in "buif" and array.size
    }
    images = _choose(file, "images", settings.images, matrices, _IMAGE_NAMES, arrays)
    values = matrices[images].squeeze()
    vectors = {name: vector for name, vector in vectors.items() if len(vector) in values.shape}
    subjects = _choose(file, "subjects", settings.subjects, vectors, _SUBJECT_NAMES, arrays)
    count = len(vectors[subjects])
    axes = [axis for axis, length in enumerate(values.shape) if length == count]
    values = np.moveaxis(values, axes[-1] if matlab and values.ndim > 2 else axes[0], 0)
    values = _in_range(file, values)
    if values.ndim == 2:
        values = _unflattened(file, values, settings, by_columns=matlab or images == "fea")
    elif values.ndim == 4 and values.shape[3] in (3, 4) and values.dtype == np.uint8:
        values = np.stack([np.asarray(Image.fromarray(image).convert("L")) for image in values])
    elif values.ndim != 3:
        raise SweepError(
            f"'{images}' in {file} has the shape {matrices[images].shape}. Save the images as "
            "(n, height, width), (n, pixels) or 8-bit (n, height, width, 3)."
        )
    columns = {
        column_name(name): vector
        for name, vector in vectors.items()
        if len(vector) == count and name != subjects and column_name(name) not in ("", "path")
    }
    return stacked_entries(values, columns | {"subject": vectors[subjects]})


def stacked_entries(images: np.ndarray, columns: Arrays) -> list[Entry]:
    """Entries for images that have no files. They are named after their rows, from 1."""
    return [
        Entry(f"row{row + 1}", image, {name: _text(cells[row]) for name, cells in columns.items()})
        for row, image in enumerate(images)
    ]


def _text(value: object) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    elif isinstance(value, float | np.floating) and (value.is_integer() or math.isnan(value)):
        value = "" if math.isnan(value) else int(value)  # MATLAB keeps labels as doubles
    return composed(str(value).strip())


def _load(file: Path, matlab: bool) -> Arrays:
    try:
        if not matlab:
            return _load_npz(file)
        from pymatreader import read_mat

        with warnings.catch_warnings(action="ignore"):
            variables = read_mat(file)
    except SweepError:
        raise
    except Exception as error:  # three readers, each with errors of its own
        raise SweepError(
            f"Cannot read {file} as a {file.suffix} file ({error}). Copy or download it again."
        ) from None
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


def _load_npz(file: Path) -> Arrays:
    with zipfile.ZipFile(file) as archive:
        check_fits(sum(item.file_size for item in archive.infolist()), file.name, "Split it.")
    arrays = {}
    with np.load(file, allow_pickle=False) as pack:
        for name in pack.files:
            try:
                arrays[name] = np.asarray(pack[name])
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                raise SweepError(
                    f"'{name}' in {file} holds pickled Python objects, which could run code and "
                    "are never loaded. Save it as a plain array, for names with .astype(str)."
                ) from None
    return arrays


def _choose(
    file: Path, key: str, given: str | None, fitting: Arrays, usual: tuple[str, ...], held: Arrays
) -> str:
    if given in fitting:
        return str(given)
    if given is None:
        known = [name for each in usual for name in fitting if name.lower() == each]
        if known or len(fitting) == 1:
            return (known or list(fitting))[0]
    contents = some((f"{name} {array.shape}" for name, array in held.items()), 12) or "no arrays"
    remedy = f"Set data.pack.{key}. {suggest(given or key, fitting)}"
    if not fitting:
        remedy = "It needs an array of images and an array with the subject of each."
    raise SweepError(f"Cannot find the {key} in {file}, which holds {contents}. {remedy}")


def _in_range(file: Path, values: np.ndarray) -> np.ndarray:
    low, high = float(values.min()), float(values.max())
    if not math.isfinite(high - low):
        rows = np.flatnonzero(~np.isfinite(values).reshape(len(values), -1).all(axis=1)) + 1
        raise SweepError(f"{file} has NaN or infinite pixels in rows {some(rows)}. Remove them.")
    if low < 0 or high > 65535:
        notice(f"The pixels of {file.name} run from {low:g} to {high:g}; scaling that to 0 to 1")
        return (values.astype(np.float64) - low) / (high - low or 1)
    return grey_levels(values)


def _unflattened(file: Path, rows: np.ndarray, settings: Pack, by_columns: bool) -> np.ndarray:
    length = rows.shape[1]
    height, width = settings.shape or (math.isqrt(length),) * 2
    if height * width != length:
        shapes = [[h, length // h] for h in range(math.isqrt(length), length) if length % h == 0]
        example = f" such as {shapes[0]}," if shapes else ""
        raise SweepError(
            f"The images in {file} have {length:,} pixels each, which is not {height} x {width}. "
            f"Set data.pack.shape to their [height, width],{example} whose product is {length:,}."
        )
    order = settings.order or ("columns" if by_columns else "rows")
    if settings.order is None:
        _check_upright(file, rows.mean(axis=0), (height, width), order)
    return _reshaped(rows, (height, width), order)


def _reshaped(rows: np.ndarray, shape: tuple[int, int], order: str) -> np.ndarray:
    if order == "columns":
        return rows.reshape(-1, *shape[::-1]).transpose(0, 2, 1)
    return rows.reshape(-1, *shape)


def _check_upright(file: Path, mean: np.ndarray, shape: tuple[int, int], order: str) -> None:
    """A mean face is close to its mirror image, and a transposed or scrambled one is not."""
    lopsided = {}
    for size in (shape, shape[::-1]):
        for way in ("rows", "columns"):
            face = _reshaped(mean, size, way)[0]
            lopsided[size, way] = np.square(face - face[:, ::-1], dtype=np.float64).mean()
    size, way = min(lopsided, key=lambda reading: lopsided[reading])
    if min(shape) >= 8 and lopsided[shape, order] > 3 * lopsided[size, way]:
        raise SweepError(
            f"The faces in {file} do not look upright when read as {shape[0]} x {shape[1]} by "
            f'{order}. Under [data.pack], set shape = {list(size)} and order = "{way}", or set '
            f'order = "{order}" to keep this reading. The contact sheet shows the outcome.'
        )
