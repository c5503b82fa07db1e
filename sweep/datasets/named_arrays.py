"""Arrays by name, as packs and files of embeddings hold them."""

import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from sweep.datasets.delimited import squashed
from sweep.datasets.memory import check_fits
from sweep.errors import SweepError

Arrays = dict[str, np.ndarray]


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Explain the errors of zipfile, NumPy, Arrow and the MATLAB readers, which share no type."""
    try:
        yield
    except SweepError:
        raise
    except Exception as error:
        if "allow_pickle" in str(error):
            raise SweepError(
                f"{file} holds pickled Python objects, which could run code and are never loaded. "
                "Save plain arrays, and names as np.array(names, str)."
            ) from None
        raise SweepError(f"Cannot read {file} ({error}). Save or download it again.") from None


def load_npz(file: Path) -> Arrays:
    with zipfile.ZipFile(file) as archive:
        check_fits(sum(item.file_size for item in archive.infolist()), file.name, "Split it.")
    with np.load(file, allow_pickle=False) as arrays:
        return {name: np.asarray(arrays[name]) for name in arrays.files}


def choose(fitting: Collection[str], usual: Sequence[str]) -> str | None:
    """The name that comes first among the usual ones or their plurals, or else the only name."""
    known = (
        name
        for wanted in usual
        for spelling in (wanted, wanted + "s")
        for name in fitting
        if squashed(name) == spelling
    )
    return next(known, next(iter(fitting)) if len(fitting) == 1 else None)
