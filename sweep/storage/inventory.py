"""Comparing a table's files with the rows that it should have, and putting it in order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sweep.console import notice
from sweep.digest import digest
from sweep.errors import some
from sweep.storage import format_1
from sweep.storage.block_files import encode_table, read_blocks, read_table
from sweep.storage.blocks import Block
from sweep.storage.folder import Folder
from sweep.storage.record import Record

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
    def take(
        cls, folder: Folder, record: Record, table: str, wanted: Sequence[Block]
    ) -> "Inventory":
        """Changes nothing. A file may overlap one wanted block at most.

        Args:
            record: the one under which the files were written.
        """
        found = read_blocks(folder / table, verify=True)
        stored = {n: format_1.upgraded_block(block, record) for n, block in found.items() if block}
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
        return cls(folder, table, missing, [name for name in found if name not in stored], unwanted)

    @property
    def missing_rows(self) -> int:
        return sum(map(len, self.missing))

    @property
    def has_strays(self) -> bool:
        return bool(self.unreadable or self.unwanted)

    def supersede(self) -> None:
        """Move out whatever does not belong. Stopping at any point loses and doubles no row."""
        for name in self.unreadable:
            kept_as = (
                f"{SUPERSEDED}/unreadable/{digest(self.folder.read(f'{self.table}/{name}'))}-{name}"
            )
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
            table = read_table(self.folder, path)
            stays = np.zeros(block.shape, bool)
            stays[staying.places_in(block)] = True
            self.folder.write(kept_as, encode_table(table.filter(~stays.ravel())))
            self.folder.write(path, encode_table(table.filter(stays.ravel()), staying))
        if rows:
            notice(
                f"Moved {rows:,} {self.table} rows outside the grid to {self.folder / SUPERSEDED}."
            )
