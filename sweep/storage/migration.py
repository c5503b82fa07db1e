"""Rewriting the tables of an earlier format, before rows are added to them."""

import duckdb

from sweep.storage import format_1
from sweep.storage.block_files import encode_table, read_blocks, read_table
from sweep.storage.folder import Folder
from sweep.storage.record import Record
from sweep.storage.rows import COUNT_COLUMNS, member_axes


def migrate(folder: Folder, record: Record) -> None:
    """Each file is replaced whole under its own name, so this can be cut off and repeated."""
    with duckdb.connect(config={"threads": 1}) as connection:
        for table in ("single", "fusion"):
            for name, block in read_blocks(folder / table, verify=True).items():
                if block is None or "enrol" in block.axes:
                    continue
                rows = read_table(folder, f"{table}/{name}")
                names = rows.column_names
                metrics = [n for n in names[names.index("eer") :] if n not in COUNT_COLUMNS]
                columns = format_1.upgraded_columns(record, len(member_axes(block)), metrics)
                rows = connection.from_arrow(rows).select(columns).to_arrow_table()
                upgraded = format_1.upgraded_block(block, record)
                folder.write(f"{table}/{name}", encode_table(rows, upgraded))
