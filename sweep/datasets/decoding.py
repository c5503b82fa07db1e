"""Many images, decoded and preprocessed into one array."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np

from sweep.console import progress
from sweep.datasets.entry import Entry
from sweep.datasets.images import digest, pillow_quiet, read_grey, read_size
from sweep.datasets.memory import check_fits
from sweep.datasets.pixels import Pixels
from sweep.datasets.preprocess import Face, ellipse_mask, preprocess_image
from sweep.datasets.problems import Fault, Problems, counted
from sweep.datasets.settings import Preprocess

_BATCH = 64
_MAX_THREADS = 8
# Quicker images spend their time in Python, where threads only get in each other's way.
_SECONDS_WORTH_A_THREAD = 0.0005

Outcome = tuple[Face, str] | Fault | None


def decode(
    entries: list[Entry], settings: Preprocess, problems: Problems
) -> tuple[Pixels, list[str]]:
    """The entries' pixels and digests. Refuses with these and all earlier problems, if any."""
    count = len(entries)
    codes = np.empty((0, 0, 0), np.uint8)
    offset, divisor = np.zeros(count), np.ones(count)
    digests = []
    by_size: dict[tuple[int, ...], list[str]] = {}
    with pillow_quiet(), progress("Loading images", count) as advance:
        for row, outcome in enumerate(_outcomes(entries, settings)):
            advance(1)
            if isinstance(outcome, Fault):
                problems.add(entries[row].path, outcome)
            if not isinstance(outcome, tuple):
                continue
            face, hashed = outcome
            by_size.setdefault(face.codes.shape, []).append(entries[row].path)
            if len(by_size) > 1:
                continue
            if not codes.size or not np.can_cast(face.codes.dtype, codes.dtype):
                codes = _room_for(face.codes, count, codes[:row])
            codes[row], offset[row], divisor[row] = face
            digests.append(hashed)
    if len(by_size) > 1:
        _add_mixed_sizes(by_size, problems)
    problems.refuse_if_any()
    mask = ellipse_mask(settings.mask, codes.shape[1:]) if settings.mask else None
    return Pixels(codes, offset, divisor, mask), digests


def survey(entries: list[Entry], problems: Problems) -> list[tuple[int, ...]]:
    """The images' sizes, and the faults that show without decoding them."""
    sizes = []
    with pillow_quiet(), progress("Looking at images", len(entries)) as advance:
        for entry in entries:
            image = entry.image
            try:
                sizes.append(read_size(image) if isinstance(image, Path) else image.shape)
            except Fault as fault:
                problems.add(entry.path, fault)
            advance(1)
    return sizes


def _outcome(settings: Preprocess, entry: Entry) -> Outcome:
    try:
        grey = read_grey(entry.image) if isinstance(entry.image, Path) else entry.image
        if settings.align and not entry.eyes:
            return None  # refused already, and read only to name any damage as well
        return preprocess_image(grey, entry.eyes, settings), digest(grey)
    except Fault as fault:
        return fault


def _outcomes(entries: list[Entry], settings: Preprocess) -> Iterator[Outcome]:
    """Each entry's outcome, in order, with no more than a batch waiting in memory."""
    work = partial(_outcome, settings)
    seconds = []
    for entry in entries[:5]:
        started = perf_counter()
        outcome = work(entry)
        seconds.append(perf_counter() - started)
        yield outcome
    rest = entries[len(seconds) :]
    if not rest or sorted(seconds)[len(seconds) // 2] < _SECONDS_WORTH_A_THREAD:
        yield from map(work, rest)
        return
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        for start in range(0, len(rest), _BATCH):
            yield from pool.map(work, rest[start : start + _BATCH])


def _room_for(face: np.ndarray, count: int, earlier: np.ndarray) -> np.ndarray:
    """An array for all images, of a type that holds this one and the earlier ones."""
    dtype = np.result_type(face, earlier)
    check_fits(
        count * face.size * dtype.itemsize,
        f"{counted(count, 'image')} of {face.shape[0]} x {face.shape[1]}",
        "Set a smaller preprocess.size, or take fewer images with data.pattern.",
    )
    codes = np.empty((count, *face.shape), dtype)
    if earlier.size:
        codes[: len(earlier)] = earlier
    return codes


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
