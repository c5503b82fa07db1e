"""A user's data as a table and pixels."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import pyarrow as pa

from sweep.console import notice
from sweep.datasets.decoding import decode
from sweep.datasets.entry import Entry
from sweep.datasets.images import grey_levels
from sweep.datasets.pixels import Pixels
from sweep.datasets.problems import Fault, Problems, counted
from sweep.datasets.readers.eyes import attach_eyes, left_first, tell_of_swapped
from sweep.datasets.readers.sources import list_entries
from sweep.datasets.settings import Data, Preprocess
from sweep.datasets.table import image_table
from sweep.errors import SweepError, some


@dataclass(frozen=True, eq=False)
class Dataset:
    """Images in natural order: a row of the table, a face and a digest for each."""

    table: pa.Table
    pixels: Pixels
    digests: list[str]  # of the grey pixels before preprocessing
    description: str

    @cached_property
    def fingerprint(self) -> str:
        """A short hash of the paths, the subjects and the digests."""
        parts = [self.table["path"].to_pylist(), self.table["subject"].to_pylist(), self.digests]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def load_dataset(data: Data, preprocess: Preprocess) -> Dataset:
    """Find, check, decode and preprocess the images. One error names all that is wrong."""
    problems = Problems()
    entries = list_entries(data, problems)
    if preprocess.align:
        entries = _with_eyes(entries, data, problems)
    elif data.eyes:
        notice('data.eyes has no effect without preprocess.align, such as align = "feret"')
    table = image_table(entries, data, problems)
    pixels, digests = decode(entries, preprocess, problems)
    count, height, width = pixels.shape
    images = counted(count, "synthetic image" if data.source == "synthetic" else "image")
    subjects = counted(len({entry.cells["subject"] for entry in entries}), "subject")
    return Dataset(table, pixels, digests, f"{images} of {subjects}, {height} x {width}")


def load_faces(
    images: Sequence[str | PathLike[str] | np.ndarray] | np.ndarray,
    preprocess: Preprocess,
    eyes: np.ndarray | None = None,
) -> Pixels:
    """New images, as files or 2-D arrays, through a sweep's preprocessing.

    Alignment needs `eyes`, of shape (n, 4): x and y of one eye and then of the other.
    """
    if isinstance(images, str | PathLike) or not len(images):
        raise SweepError("Give a list of one or more image files or 2-D arrays.")
    if preprocess.align and np.shape([] if eyes is None else eyes) != (len(images), 4):
        raise SweepError(
            f"The faces are aligned, so give eyes of shape ({len(images)}, 4): for each image, "
            "x and y of one eye and then of the other."
        )
    problems = Problems()
    entries, swapped = [], []
    for row, image in enumerate(images):
        name = str(image) if isinstance(image, str | PathLike) else f"image {row}"
        try:
            entry = Entry(name, Path(image) if isinstance(image, str | PathLike) else _grey(image))
            if preprocess.align and eyes is not None:
                given = tuple(map(float, eyes[row]))
                entry.eyes = left_first(given)
                swapped += [name] * (entry.eyes != given)
            entries.append(entry)
        except Fault as fault:
            problems.add(name, fault)
    tell_of_swapped(swapped)
    return decode(entries, preprocess, problems)[0]


def _grey(image: np.ndarray) -> np.ndarray:
    image = np.asarray(image)
    if image.ndim != 2 or not image.size or image.dtype.kind not in "buif":
        remedy = "Give a list of grey images, each an array of numbers of shape (height, width)."
        raise Fault("Arrays that are not images", remedy, f"shape {image.shape}")
    return grey_levels(image)


def _with_eyes(entries: list[Entry], data: Data, problems: Problems) -> list[Entry]:
    missing = [entry.path for entry in attach_eyes(entries, data.eyes, problems)]
    if data.without_eyes == "skip" and 0 < len(missing) < len(entries):
        notice(f"Left out {counted(len(missing), 'image')} without eyes: {some(missing, 3)}")
        return [entry for entry in entries if entry.eyes]
    remedy = f"Add them to {data.eyes or 'the manifest'}"
    if len(missing) < len(entries):
        remedy += ', or leave the images out with data.without_eyes = "skip".'
    else:
        remedy += ". A list of eyes has a line 'name x y x y' for each image."
    for path in missing:
        problems.add(path, Fault("Images without eye positions", remedy))
    return entries
