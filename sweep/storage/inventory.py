"""Comparing a table's files with the rows that it should have, and putting it in order."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from sys import intern

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sweep.console import notice
from sweep.digest import digest
from sweep.errors import SweepError, some
from sweep.storage.blocks import Block
from sweep.storage.folder import Folder
from sweep.storage.rows import AXES_KEY, encode_table

SUPERSEDED = "superseded"


def block_file(table: str, block: Block) -> str:
    return f"{table}/{block.key}.parquet"


@dataclass
class Inventory:
    """What a table lacks, and which of its files hold something else."""

    folder: Folder
    table: str
    missing: list[Block]
    unreadable: list[str]
    unwanted: dict[str, tuple[Block, Block | None]]  # what a file has, and what of it stays

    @classmethod
    def take(cls, folder: Folder, table: str, wanted: Sequence[Block]) -> "Inventory":
        """Reads only footers and changes nothing. A file may overlap one wanted block at most."""
        files = folder / table
        names = files.names()
        with ThreadPoolExecutor(1 if folder.local else 16) as pool:
            found = dict(zip(names, pool.map(lambda n: _read_block(files, n), names), strict=True))
        stored = {name: block for name, block in found.items() if block}
        staying: dict[str, Block] = {}
        missing = []
        for whole in wanted:
            parts = {part: name for name, block in stored.items() if (part := block.within(whole))}
            gaps, repeated = whole.minus(parts)
            if repeated:  # a file was copied by hand
                parts = {part: name for part, name in parts.items() if part not in repeated}
                gaps = whole.minus(parts)[0]
            missing += gaps
            staying |= {name: part for part, name in parts.items()}
        unwanted = {
            name: (block, staying.get(name))
            for name, block in stored.items()
            if len(staying.get(name, ())) < len(block)
        }
        return cls(folder, table, missing, [name for name in names if name not in stored], unwanted)

    @property
    def missing_rows(self) -> int:
        return sum(map(len, self.missing))

    def supersede(self) -> None:
        """Move out whatever does not belong. Stopping at any point loses and doubles no row."""
        for name in self.unreadable:
            kept_as = f"{SUPERSEDED}/unreadable/{digest(self._read(name))}-{name}"
            self.folder.move(f"{self.table}/{name}", kept_as)
        if self.unreadable:
            notice(
                f"Moved unreadable files to {self.folder / SUPERSEDED}: {some(self.unreadable)}."
            )
        rows = 0
        for name, (block, staying) in self.unwanted.items():
            path, rows = f"{self.table}/{name}", rows + len(block) - len(staying or ())
            kept_as = (
                f"{SUPERSEDED}/{self.table}/{digest(block.key, staying and staying.key)}.parquet"
            )
            if staying is None:
                self.folder.move(path, kept_as)
                continue
            table = pq.ParquetFile(pa.py_buffer(self._read(name))).read()
            flags = [np.isin(labels, staying.axes[axis]) for axis, labels in block.axes.items()]
            stays = reduce(np.logical_and.outer, flags).ravel()
            self.folder.write(kept_as, encode_table(table.filter(~stays)))
            self.folder.write(path, encode_table(table.filter(stays), staying))
        if rows:
            notice(
                f"Moved {rows:,} {self.table} rows outside the grid to {self.folder / SUPERSEDED}."
            )

    def _read(self, name: str) -> bytes:
        return self.folder.read(f"{self.table}/{name}")


def _read_block(files: Folder, name: str) -> Block | None:
    try:
        with files.open(name) as file:
            footer = pq.read_metadata(file)
    except pa.ArrowInvalid:
        return None
    except OSError as error:
        if "thrift" in str(error):  # how Arrow reports a garbled footer
            return None
        raise SweepError(f"Cannot read {files / name}: {error}") from None
    axes = json.loads((footer.metadata or {}).get(AXES_KEY, "{}"))
    block = Block({axis: list(map(intern, labels)) for axis, labels in axes.items()})
    return block if axes and len(block) == footer.num_rows else None
