"""Finding files, reading text files, and matching the names that users write to them."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

from sweep.console import notice
from sweep.datasets.entry import Entry
from sweep.datasets.images import EXTENSION, is_image
from sweep.datasets.problems import counted
from sweep.errors import SweepError, some

MAX_TEXT_BYTES = 500_000_000

_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")
_SLASHES = re.compile(r"[\\/]{2,}|\\")
_THIS_FOLDER = re.compile(r"(^|(?<=/))\./")
_CSU_EXTENSION = re.compile(r"\.(sfi|nrm)$")  # Colorado State's lists name their own formats

Named = TypeVar("Named", Entry, str)


def walk(folder: Path) -> tuple[dict[str, Path], list[str]]:
    """The files below a folder by relative path, and the hidden things that were not entered."""
    files: dict[str, Path] = {}
    hidden: list[str] = []

    def visit(here: Path, prefix: str, above: tuple[Path, ...]) -> None:
        with os.scandir(here) as found:
            items = sorted(found, key=lambda item: item.name)
        for item in items:
            path, file = prefix + composed(item.name), here / item.name
            if item.name.startswith(".") or item.name in _SYSTEM_FOLDERS:
                hidden.append(path)
            elif not item.is_dir():
                if item.is_file() or not file.exists():  # a broken link is to be named, too
                    files[path] = file
            elif path == "results" or (file / "mlflow.db").exists() or file.resolve() in above:
                hidden.append(path)  # a sweep's own figures, or a link that leads in a circle
            else:
                visit(file, path + "/", (*above, file.resolve()))

    try:
        visit(folder, "", (folder.resolve(),))
    except OSError as error:
        raise SweepError(
            f"Cannot list {error.filename}: {error.strerror}. Check the path and its permissions."
        ) from None
    return files, hidden


def find_images(folder: Path) -> list[Entry]:
    """Every image below a folder. The user is told what else there was."""
    files, hidden = walk(folder)
    entries: list[Entry] = []
    others: list[str] = []
    for path, file in files.items():
        if is_image(file):
            entries.append(Entry(path, file))
        else:
            others.append(path)
    if not entries:
        holds = f"It holds {some(others)}. " if others else ""
        raise SweepError(
            f"There are no images in {folder}. {holds}Give a folder of images (unpack an archive "
            "first), or the file itself for a CSV manifest or a .mat or .npz pack."
        )
    if others := others + hidden:
        notice(f"Passed over {counted(len(others), 'hidden or non-image file')}: {some(others, 3)}")
    return entries


def read_text(file: Path) -> str:
    """The text of a manifest, a list or an eye file."""
    try:
        if file.stat().st_size > MAX_TEXT_BYTES:
            raise SweepError(f"{file} is over the limit of {MAX_TEXT_BYTES:,} bytes for a list.")
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SweepError(
            f"{file} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: 'CSV UTF-8')."
        ) from None
    except OSError as error:
        raise SweepError(f"Cannot read {file}: {error.strerror}. Check the path.") from None


def composed(text: str) -> str:
    """Accents as keyboards type them; macOS stores them apart from their letters."""
    return unicodedata.normalize("NFC", text)


def tidy_path(written: str) -> str:
    """A path as a user wrote it, with forward slashes and without './'."""
    path = _SLASHES.sub("/", composed(written.strip()))
    return _THIS_FOLDER.sub("", path) if "./" in path else path


def without_extension(path: str) -> str:
    return _CSU_EXTENSION.sub("", EXTENSION.sub("", path))


class NameIndex(Generic[Named]):
    """Finds entries or paths by names that may lack or add folders, or differ in extension."""

    def __init__(self, images: Iterable[Named]) -> None:
        self._by_ending: dict[str, list[Named]] = {}
        self._by_path: dict[str, list[Named]] = {}
        for image in images:
            for path in _spellings(image if isinstance(image, str) else image.path):
                self._by_path.setdefault(path, []).append(image)
                for ending in _endings(path):
                    self._by_ending.setdefault(ending, []).append(image)

    def find(self, name: str) -> list[Named]:
        for path in _spellings(tidy_path(name)):
            for ending in _endings(path):
                if found := self._by_path.get(ending) or self._by_ending.get(path):
                    return found
        return []


def file_finder(folder: Path) -> Callable[[str], Path | None]:
    """A function that finds a path from the folder, in any case and with or without extension."""

    @cache
    def names_in(parent: Path) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for file in parent.iterdir():
            for spelling in _spellings(composed(file.name)):
                names.setdefault(spelling, []).append(file.name)
        return names

    def find(path: str) -> Path | None:
        here = folder
        try:
            if (folder / path).is_file():
                return folder / path
            for name in Path(path).parts:
                matches = names_in(here).get(name.casefold(), [])
                here /= matches[0] if len(matches) == 1 else name
            return here if here.is_file() else None
        except (OSError, ValueError):
            return None

    return find


def _spellings(path: str) -> Iterable[str]:
    return dict.fromkeys([path.casefold(), without_extension(path.casefold())])


def _endings(path: str) -> list[str]:
    names = path.split("/")
    return ["/".join(names[start:]) for start in range(len(names))]
