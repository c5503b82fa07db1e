"""Finding pair lists, and reading one in whichever layout it has."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from sweep.datasets.arrow_text import explaining_bad_text
from sweep.datasets.order import natural_key
from sweep.errors import SweepError
from sweep.protocol.pairs.columns import LAYOUTS, find_header, read_with_header, read_without_header
from sweep.protocol.pairs.lfw import is_lfw, read_lfw
from sweep.protocol.pairs.pair_list import PairList
from sweep.protocol.settings import PairFiles

_START_BYTES = 65_536


def read_pair_lists(pairs: Path | PairFiles) -> list[PairList]:
    """The one list, or dev's and eval's."""
    files = [pairs.dev, pairs.eval] if isinstance(pairs, PairFiles) else [pairs]
    return [read_pair_list(file) for file in files]


def read_pair_list(file: Path) -> PairList:
    try:
        with explaining_bad_text(file, LAYOUTS):
            with pa.input_stream(file) as stream:
                lines = stream.read(_START_BYTES).splitlines()[:100]
            start = b"\n".join(lines).decode("utf-8-sig")
            if not start.strip():
                raise SweepError(f"{file} is empty. {LAYOUTS}")
            if header := find_header(start):
                return read_with_header(file, start, header)
            return read_lfw(file) if is_lfw(start) else read_without_header(file, start)
    except OSError as error:
        cause = error if file.is_file() else "Check the path"
        raise SweepError(f"Cannot read the pair list {file}. {cause}.") from None


def find_pair_list(folder: Path, image_paths: Sequence[str]) -> Path | None:
    """A list with 'pair' in its name, in or beside the folder, that names only these images."""
    for place in (folder, folder.resolve().parent):
        files = (
            file for file in place.glob("*[Pp]air*") if file.suffix in (".txt", ".csv", ".tsv")
        )
        for file in sorted(files, key=lambda file: (file.stem != "pairs", natural_key(file.name))):
            with suppress(SweepError):
                read_pair_list(file).locate(image_paths)
                return file
    return None
