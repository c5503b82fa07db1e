"""From the [data] table to a list of images, each with its subject and other cells."""

from collections.abc import Callable, Collection
from pathlib import Path

from sweep.datasets.decoding import survey
from sweep.datasets.entry import Entry
from sweep.datasets.files import NameIndex, find_images
from sweep.datasets.order import natural_key
from sweep.datasets.problems import Fault, Problems
from sweep.datasets.readers import synthetic
from sweep.datasets.readers.feret import feret_cells, without_grey_copies
from sweep.datasets.readers.layouts import apply_pattern, recognise
from sweep.datasets.readers.lists import read_list
from sweep.datasets.readers.manifest import read_manifest
from sweep.datasets.readers.packs import read_arrays, read_pack, stacked_entries
from sweep.datasets.settings import Data, Pack
from sweep.errors import SweepError, some, suggest

MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt")


def list_entries(
    data: Data,
    problems: Problems,
    only: Callable[[list[str]], Collection[str]] | None = None,
    need_files: bool = True,
) -> list[Entry]:
    """The images in natural order, or those that `only` keeps. No image file is decoded yet."""
    entries = sorted(_from_origin(data, problems), key=lambda entry: natural_key(entry.path))
    if data.lists:
        _mark_listed(entries, data.lists, problems)
    if data.pattern:
        entries = apply_pattern(entries, data.pattern)
    if data.path and data.path.is_dir():
        entries = without_grey_copies(entries)
    if "subject" not in entries[0].cells:
        if data.path and data.path.is_file():
            raise SweepError(
                f"{data.path} has no column named subject, only "
                f"{some(['path', *entries[0].cells], 12)}. Add or rename one, or give "
                "data.pattern a group named subject."
            )
        entries = _recognised(entries, problems)
    if only:
        kept = set(only([entry.path for entry in entries]))
        entries = [entry for entry in entries if entry.path in kept]
    if need_files:
        for absent in filter(None, (entry.absent for entry in entries)):
            problems.add(*absent)
        entries = [entry for entry in entries if not entry.absent]
    if not entries:
        problems.refuse_if_any()
        raise SweepError("None of the images is used. Check that data.path is the right data set.")
    for entry in entries:
        for column, text in (feret_cells(entry.path) or {}).items():
            entry.cells.setdefault(column, text)
        if not entry.cells["subject"]:
            remedy = "Fill in the manifest or the pack's labels, or correct data.pattern."
            problems.add(entry.path, Fault("Images without a subject", remedy))
    return entries


def _recognised(entries: list[Entry], problems: Problems) -> list[Entry]:
    try:
        return recognise(entries)
    except SweepError as error:
        survey(entries[:200], problems)  # few enough for the refusal to stay quick
        problems.refuse_if_any(f"{error}\nBesides:")
        raise


def _from_origin(data: Data, problems: Problems) -> list[Entry]:
    if data.arrays is not None:
        return read_arrays(data.arrays, data.pack or Pack())
    if data.path is None:
        return _olivetti() if data.source == "olivetti" else _synthetic(data.synthetic)
    path, suffix = data.path, data.path.suffix.lower()
    if not path.exists():
        beside = [item.name for item in path.parent.glob("[!.]*") if item.suffix != ".toml"]
        hint = suggest(path.name, beside, otherwise="Correct data.path.")
        raise SweepError(f"There is no file or folder {path}. {hint}")
    if path.is_dir():
        return find_images(path)
    if suffix in MANIFEST_SUFFIXES:
        return read_manifest(path, data.images or path.parent, problems)
    if suffix in (".mat", ".npz"):
        return read_pack(path, data.pack or Pack())
    if suffix == ".srt":
        return _from_list(path, data.images or path.parent, problems)
    raise SweepError(
        f"Cannot take images from {path}. Give a folder of images, a .csv manifest, a .srt list "
        "or a .mat or .npz pack. Unpack an archive first, and save a spreadsheet as 'CSV UTF-8'."
    )


def _from_list(file: Path, folder: Path, problems: Problems) -> list[Entry]:
    entries = {}
    for entry, subject in read_list(file, NameIndex(find_images(folder)), problems):
        if entry.cells.setdefault("subject", subject) != subject:
            fault = Fault(f"Images on two lines of {file.name}", "Keep each on its subject's line.")
            problems.add(entry.path, fault)
        entries[entry.path] = entry
    return list(entries.values())


def _mark_listed(entries: list[Entry], lists: dict[str, Path], problems: Problems) -> None:
    index = NameIndex(entries)
    for column, file in lists.items():
        if column.lower() in ("subject", *entries[0].cells):
            raise SweepError(f"data.lists.{column} is a column already. Choose another name.")
        listed = {entry.path for entry, _ in read_list(file, index, problems)}
        for entry in entries:
            entry.cells[column.lower()] = str(entry.path in listed)


def _synthetic(settings: synthetic.Synthetic) -> list[Entry]:
    table, images = synthetic.generate(settings)
    return [
        Entry(row.pop("path"), image, {column: str(value) for column, value in row.items()})
        for row, image in zip(table.to_pylist(), images, strict=True)
    ]


def _olivetti() -> list[Entry]:
    from sklearn.datasets import fetch_olivetti_faces

    try:
        faces = fetch_olivetti_faces()
    except OSError as error:
        raise SweepError(
            f"Cannot download the Olivetti faces ({error}). Check the network, or use "
            'source = "synthetic", which needs none.'
        ) from None
    return stacked_entries(faces.images, {"subject": faces.target})
