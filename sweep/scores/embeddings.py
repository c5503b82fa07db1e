"""Embeddings that another program computed, matched to the images by path."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sweep.console import notice
from sweep.datasets.delimited import PATH_COLUMNS
from sweep.datasets.files import read_text
from sweep.datasets.named_arrays import Arrays, choose, load_npz, reading
from sweep.datasets.problems import counted
from sweep.errors import SweepError, some
from sweep.scores.image_keys import locate

_PATH_NAMES = (*PATH_COLUMNS, "key", "name")
_MATRIX_NAMES = ("embedding", "feature", "vector")

Keyed = tuple[list[str], np.ndarray]


def read_embeddings(path: Path, image_paths: Sequence[str]) -> np.ndarray:
    """The (images, d) float64 embeddings of these images, from a .npz, .npy or Parquet file."""
    read = _READERS.get(path.suffix.lower())
    if read is None or not path.is_file():
        raise SweepError(f"{path} is not a .npz, .npy or .parquet file. Check the path.")
    with reading(path):
        keys, matrix = read(path)
    if matrix.dtype.kind not in "buif" or not matrix.size:
        raise SweepError(f"{path} holds no embeddings. Save a row of numbers for each image.")
    if matrix.shape[:1] != (len(keys),):
        raise SweepError(
            f"{path} has {counted(len(keys), 'path')} but embeddings of shape {matrix.shape}. "
            "Save one row for each path."
        )
    chosen = matrix.reshape(len(keys), -1)[locate(image_paths, keys, path)].astype(np.float64)
    if len(bad := np.flatnonzero(~np.isfinite(chosen).all(axis=1))):
        raise SweepError(
            f"{path} has missing, NaN or infinite values for {counted(len(bad), 'image')}: "
            f"{some(image_paths[row] for row in bad.tolist())}. Compute them again."
        )
    return chosen


def _read_npz(path: Path) -> Keyed:
    arrays = load_npz(path)
    if any(array.dtype.kind in "US" for array in arrays.values()):
        return _paths_and_matrix(path, arrays)
    lengths = np.array([array.size for array in arrays.values()])
    values = np.concatenate([array.ravel() for array in arrays.values()])
    return _rows(path, list(arrays), lengths, values)


def _read_npy(path: Path) -> Keyed:
    array = np.load(path, allow_pickle=False)
    if array.dtype.names:
        return _paths_and_matrix(path, {name: array[name] for name in array.dtype.names})
    listing = path.with_suffix(".txt")
    if not listing.exists():
        raise SweepError(
            f"{path} does not say which image each row belongs to. Write their paths to "
            f"{listing}, one a line, in the order of the rows."
        )
    return [line for line in read_text(listing).splitlines() if line.strip()], array


def _paths_and_matrix(path: Path, arrays: Arrays) -> Keyed:
    texts = [name for name, array in arrays.items() if array.dtype.kind in "US"]
    matrices = [name for name, array in arrays.items() if name not in texts and array.ndim > 1]
    keys = arrays[_choose(path, texts, _PATH_NAMES)].ravel().tolist()
    matrix = arrays[_choose(path, matrices, _MATRIX_NAMES)]
    return [key.decode() if isinstance(key, bytes) else key for key in keys], matrix


def _read_parquet(path: Path) -> Keyed:
    with pq.ParquetFile(path) as file:
        table = file.read()
    lists = [field.name for field in table.schema if pa.types.is_nested(field.type)]
    numbers = [field.name for field in table.schema if pa.types.is_primitive(field.type)]
    texts = [name for name in table.column_names if name not in {*lists, *numbers}]
    keys = [key or "" for key in table[_choose(path, texts, _PATH_NAMES)].cast("str").to_pylist()]
    if not lists:
        columns = [table[name].to_numpy() for name in _components(path, table.select(numbers))]
        return keys, np.array(columns).T
    vectors = table[_choose(path, lists, _MATRIX_NAMES)]
    lengths = pc.list_value_length(vectors).fill_null(0).to_numpy()
    return _rows(path, keys, lengths, pc.list_flatten(vectors).to_numpy())


def _components(path: Path, numbers: pa.Table) -> list[str]:
    """The columns that make up the embedding. A label among them would give the subject away."""
    series: dict[str, list[str]] = {}
    for name in numbers.column_names:
        if match := re.fullmatch(r"(\D*)\d+", name):
            series.setdefault(match[1], []).append(name)
    if series:
        chosen = series[_choose(path, list(series), _MATRIX_NAMES)]
    else:
        chosen = [field.name for field in numbers.schema if pa.types.is_floating(field.type)]
    if others := [name for name in numbers.column_names if name not in chosen]:
        notice(f"Columns of {path.name} that are not part of the embedding: {some(others)}")
    return chosen


def _choose(path: Path, fitting: list[str], usual: tuple[str, ...]) -> str:
    if (name := choose(fitting, usual)) is None:
        found = f"any of {some(map(repr, fitting))} could be them" if fitting else "there are none"
        raise SweepError(
            f"Cannot find the {usual[0]}s in {path}: {found}. Save them under the name "
            f"'{usual[0]}'."
        )
    return name


def _rows(path: Path, keys: list[str], lengths: np.ndarray, values: np.ndarray) -> Keyed:
    """Vectors that lie end to end as a matrix. An empty one becomes a row of NaN."""
    width = int(np.median(lengths[lengths > 0])) if lengths.any() else 1
    if len(odd := np.flatnonzero((lengths != width) & (lengths > 0))):
        raise SweepError(
            f"The embeddings in {path} differ in length from {width}: "
            f"{some(keys[row] for row in odd)}. Save one of the same length for each image path."
        )
    matrix = np.full((len(keys), width), np.nan)
    matrix[lengths > 0] = values.reshape(-1, width)
    return keys, matrix


_READERS = {".npz": _read_npz, ".npy": _read_npy, ".parquet": _read_parquet, ".pq": _read_parquet}
