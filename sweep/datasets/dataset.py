"""A user's data as a table and pixels."""

import json
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import pyarrow as pa

from sweep.console import notice
from sweep.datasets.decoding import decode
from sweep.datasets.entry import Entry
from sweep.datasets.images import CHANNELS, undecoded_digest
from sweep.datasets.pixels import Pixels
from sweep.datasets.problems import Fault, Problems, counted
from sweep.datasets.readers.eyes import attach_eyes, left_first, tell_of_swapped
from sweep.datasets.readers.sources import list_entries
from sweep.datasets.scale import Scale
from sweep.datasets.settings import Data, Preprocess
from sweep.datasets.table import image_table
from sweep.digest import digest, short_hash
from sweep.errors import SweepError, some


@dataclass(frozen=True, eq=False)
class Dataset:
    """Images in natural order: a row of the table, pixels and a digest for each."""

    table: pa.Table
    pixels: Pixels | None  # None if the images were not decoded
    digests: list[str]  # of the grey pixels before preprocessing, or else of the files
    description: str
    scale: Scale = field(default_factory=Scale)

    @cached_property
    def fingerprint(self) -> str:
        """A short hash of the paths, the subjects and the digests."""
        parts = [self.table["path"].to_pylist(), self.table["subject"].to_pylist(), self.digests]
        return short_hash(json.dumps(parts).encode())


def load_dataset(
    data: Data,
    preprocess: Preprocess,
    *,
    decode_images: bool = True,
    only: Callable[[list[str]], Collection[str]] | None = None,
) -> Dataset:
    """Find, check, decode and preprocess the images. One error names all that is wrong.

    Args:
        decode_images: if false, there are no pixels, and a manifest's files need not exist.
        only: gets the paths of all images and returns those to keep. The rest are never opened.
    """
    problems = Problems()
    entries = list_entries(data, problems, only, need_files=decode_images)
    if preprocess.align and (decode_images or data.without_eyes == "skip"):
        entries = _with_eyes(entries, data, problems)
    elif data.eyes and not preprocess.align:
        notice('data.eyes has no effect without preprocess.align, such as align = "feret"')
    table = image_table(entries, data, problems)
    images = counted(len(entries), "synthetic image" if data.source == "synthetic" else "image")
    subjects = counted(len({entry.cells["subject"] for entry in entries}), "subject")
    if not decode_images:
        problems.refuse_if_any()
        digests = [undecoded_digest(e.image) or digest(os.fsencode(e.path)) for e in entries]
        return Dataset(table, None, digests, f"{images} of {subjects}")
    pixels, digests, scale = decode(entries, preprocess, problems)
    _, height, width = pixels.shape
    return Dataset(table, pixels, digests, f"{images} of {subjects}, {height} x {width}", scale)


def load_faces(
    images: Sequence[str | PathLike[str] | np.ndarray] | np.ndarray,
    preprocess: Preprocess,
    eyes: np.ndarray | None = None,
    scale: Scale | None = None,
) -> Pixels:
    """New images, as files or grey or colour arrays, through a sweep's preprocessing.

    Args:
        eyes: (n, 4), x and y of one eye and then of the other. Alignment needs them.
        scale: the sweep's `Dataset.scale`; by default that of 8-bit images.
    """
    if isinstance(images, str | PathLike) or not len(images) or _is_one_colour_image(images):
        raise SweepError("Give a list of one or more image files or arrays.")
    if preprocess.align and np.shape([] if eyes is None else eyes) != (len(images), 4):
        raise SweepError(
            f"The faces are aligned, so give eyes= of shape ({len(images)}, 4): for each image, "
            "x and y of one eye and then of the other."
        )
    problems = Problems()
    entries, swapped = [], []
    for row, image in enumerate(images):
        if isinstance(image, str | PathLike):
            entry = Entry(str(image), Path(image))
        else:
            entry = Entry(f"image {row}", image)
        entries.append(entry)
        if preprocess.align and eyes is not None:
            given = tuple(map(float, eyes[row]))
            try:
                entry.eyes = left_first(given)
                swapped += [entry.path] * (entry.eyes != given)
            except Fault as fault:
                problems.add(entry.path, fault)
    tell_of_swapped(swapped)
    return decode(entries, preprocess, problems, scale or Scale())[0]


def _is_one_colour_image(images: object) -> bool:
    return isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[2] in CHANNELS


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
