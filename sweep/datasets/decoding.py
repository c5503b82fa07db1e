"""Many images, decoded and preprocessed into one array."""

import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from sweep.console import progress
from sweep.datasets.entry import Entry
from sweep.datasets.images import (
    as_image,
    pillow_quiet,
    pixel_digest,
    read_grey,
    read_size,
    to_grey,
)
from sweep.datasets.memory import check_fits
from sweep.datasets.pixels import Pixels
from sweep.datasets.preprocess import CodedImage, ellipse_mask, preprocess_image
from sweep.datasets.problems import Fault, Problems, counted
from sweep.datasets.scale import Extent, Scale
from sweep.datasets.settings import Preprocess

_BATCH = 64
_MAX_THREADS = 8
# Smaller images spend their time in Python, where threads only get in each other's way.
_PIXELS_WORTH_A_THREAD = 50_000

T = TypeVar("T")


def decode(
    entries: list[Entry], settings: Preprocess, problems: Problems, scale: Scale | None = None
) -> tuple[Pixels, list[str], Scale]:
    """The entries' pixels, digests and scale, which is measured unless given.

    Refuses with these and all earlier problems, if any.
    """
    count = len(entries)
    codes = np.empty((0, 0, 0), np.uint8)
    offset, divisor, digests = np.zeros(count), np.ones(count), [""] * count
    by_size: dict[tuple[int, ...], list[str]] = {}
    rows, scaled = dict(enumerate(entries)), scale.apply_to_new if scale else None
    while rows:  # images that need the scale are measured first, and read again once it is known
        extents = {}
        for row, outcome in _each(partial(_load, settings, scaled), rows, problems, "Loading"):
            if isinstance(outcome, Extent):
                extents[row] = outcome
            elif outcome:
                image, digests[row] = outcome
                by_size.setdefault(image.codes.shape, []).append(entries[row].path)
                if len(by_size) == 1:
                    codes = _room_for(image.codes, count, codes)
                    codes[row], offset[row], divisor[row] = image
        scale = scale or Scale.measure({rows[row].path: extents[row] for row in extents}, problems)
        rows, scaled = {row: entries[row] for row in extents}, scale.apply
    if len(by_size) > 1:
        _add_mixed_sizes(by_size, problems)
    problems.refuse_if_any()
    mask = ellipse_mask(settings.mask, codes.shape[1:]) if settings.mask else None
    return Pixels(codes, offset, divisor, mask), digests, scale or Scale()


def survey(entries: list[Entry], problems: Problems) -> list[tuple[int, ...]]:
    """The images' sizes, and the faults that show without decoding them."""
    return [size for _, size in _each(_size, dict(enumerate(entries)), problems, "Looking at")]


def _size(entry: Entry) -> tuple[int, ...]:
    image = entry.image
    return read_size(image) if isinstance(image, Path) else as_image(image).shape[:2]


def _load(
    settings: Preprocess, scaled: Callable[[np.ndarray], np.ndarray] | None, entry: Entry
) -> tuple[CodedImage, str] | Extent | None:
    """The preprocessed image and its digest, or only its extent if it has to wait for a scale."""
    values = read_grey(entry.image) if isinstance(entry.image, Path) else as_image(entry.image)
    if settings.align and not entry.eyes:
        return None  # refused already, and read only to name any damage as well
    if scaled is None and values.dtype != np.uint8:
        return Extent.of(values)
    grey = to_grey(scaled(values) if scaled else values)
    return preprocess_image(grey, entry.eyes, settings), pixel_digest(grey)


def _each(
    work: Callable[[Entry], T], entries: dict[int, Entry], problems: Problems, doing: str
) -> Iterator[tuple[int, T]]:
    """Each row with its result, with no more than a batch in memory. Faults go to `problems`."""

    def attempt(row: int) -> T | Fault:
        try:
            return work(entries[row])
        except Fault as fault:
            return fault

    rows = list(entries)
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS))
    with pillow_quiet(), pool, progress(f"{doing} images", len(rows)) as advance:
        for start in range(0, len(rows), _BATCH):
            batch = rows[start : start + _BATCH]
            outcomes = (pool.map if _is_large(entries[batch[0]]) else map)(attempt, batch)
            for row, outcome in zip(batch, outcomes, strict=True):
                advance(1)
                if isinstance(outcome, Fault):
                    problems.add(entries[row].path, outcome)
                else:
                    yield row, outcome


def _is_large(entry: Entry) -> bool:
    try:
        return math.prod(_size(entry)) >= _PIXELS_WORTH_A_THREAD
    except Fault:
        return False


def _room_for(image: np.ndarray, count: int, codes: np.ndarray) -> np.ndarray:
    """The array of all images, made or widened so that it can hold this one too."""
    dtype = np.result_type(image, codes)
    if codes.size and dtype == codes.dtype:
        return codes
    check_fits(
        count * image.size * dtype.itemsize,
        f"{counted(count, 'image')} of {image.shape[0]} x {image.shape[1]}",
        "Set a smaller preprocess.size, or take fewer images with data.pattern.",
    )
    return codes.astype(dtype) if codes.size else np.zeros((count, *image.shape), dtype)


def _add_mixed_sizes(by_size: dict[tuple[int, ...], list[str]], problems: Problems) -> None:
    usual, *odd = sorted(by_size, key=lambda size: -len(by_size[size]))
    cause = (
        f"Mixed sizes. The most common is {usual[0]} x {usual[1]} ({len(by_size[usual]):,}, such "
        f"as {by_size[usual][0]}), and these differ"
    )
    remedy = (
        f"Set preprocess.size (height and width, such as {list(usual)}) or preprocess.align, "
        "or move them away. 'sweep init' writes a file with such a setting."
    )
    for height, width in odd:
        for path in by_size[height, width]:
            problems.add(path, Fault(cause, remedy, f"{height} x {width}"))
