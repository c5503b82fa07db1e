"""A block's Parquet file. Its footer holds the block's axes and a checksum of its pages."""

import io
import json
import zlib
from bisect import bisect_left
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from sys import intern

import pyarrow as pa
import pyarrow.parquet as pq

from sweep.errors import SweepError
from sweep.storage.blocks import Block
from sweep.storage.folder import Folder

AXES_KEY = b"sweep.axes"
CHECKSUM_KEY = b"sweep.crc32"  # "LENGTH:CRC" of the file's first LENGTH bytes
# Members' columns with these endings get no statistics, which would take a sixth of the writing.
_SELDOM_FILTERED = ("_method", "_strategy", "_matcher", "_kernel", "_params", "_cohort_norm")


def encode_table(table: pa.Table, block: Block | None = None) -> pa.Buffer:
    """Parquet with plain column types, as the Arrow schema would make pandas read categories."""
    sink = io.BytesIO()
    unique = {"config_id": "DELTA_BYTE_ARRAY"} if "norm" in table.column_names else {}
    groups = len(block.axes["part"]) if block and unique else 1  # so that dev can be read alone
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression="zstd",
        store_schema=False,
        use_dictionary=[n for n in table.column_names if n not in (*unique, "eer_threshold")],
        column_encoding=unique,
        write_statistics=[n for n in table.column_names if not n.endswith(_SELDOM_FILTERED)],
        write_batch_size=16384,
    ) as writer:
        writer.write_table(table, min(max(len(table) // groups, 1), 2**20))
        if block is not None:
            axes = json.dumps(block.axes, separators=(",", ":"))
            checksum = f"{sink.tell()}:{zlib.crc32(sink.getvalue())}"
            writer.add_key_value_metadata({AXES_KEY: axes, CHECKSUM_KEY: checksum})
    return pa.py_buffer(sink.getvalue())


def read_table(folder: Folder, name: str) -> pa.Table:
    return pq.ParquetFile(pa.py_buffer(folder.read(name))).read()


def read_columns(
    files: Folder, name: str, columns: Sequence[str], rows: int | None = None
) -> pa.Table:
    """Some columns: whole, or their first `rows`."""
    try:
        with files.open(name) as file:
            parquet = pq.ParquetFile(file)
            rows = rows or parquet.metadata.num_rows
            sizes = (parquet.metadata.row_group(n).num_rows for n in range(parquet.num_row_groups))
            groups = range(1 + bisect_left(list(accumulate(sizes)), rows))
            return parquet.read_row_groups(groups, columns, use_threads=False).slice(0, rows)
    except (OSError, pa.ArrowException) as error:
        raise SweepError(
            f"Cannot read {files / name}: {str(error).strip()}\nRun the sweep again to replace it."
        ) from None


def read_blocks(files: Folder, verify: bool = False) -> dict[str, Block | None]:
    """The block of each file in a table's folder, or None for a damaged one.

    Args:
        verify: check the pages too. Object storage has checksums of its own.
    """
    names, verify = files.names(), verify and bool(files.local)
    with ThreadPoolExecutor(2 if files.local else 16) as pool:
        blocks = pool.map(lambda name: _read_block(files, name, verify), names)
        return dict(zip(names, blocks, strict=True))


def _read_block(files: Folder, name: str, verify: bool) -> Block | None:
    try:
        with files.open(name) as file:
            footer = pq.read_metadata(file)
            notes = footer.metadata or {}
            if verify and not _is_sound(file, notes.get(CHECKSUM_KEY)):
                return None
        axes = json.loads(notes.get(AXES_KEY, "{}"))
    except ValueError:
        return None
    except OSError as error:
        is_garbled = (error.errno is None and files.local) or "thrift" in str(error)
        if is_garbled:
            return None
        raise SweepError(f"Cannot read {files / name}: {error}") from None
    block = Block({axis: list(map(intern, labels)) for axis, labels in axes.items()})
    return block if axes and len(block) == footer.num_rows else None


def _is_sound(file: pa.NativeFile, checksum: bytes | None) -> bool:
    if checksum is None:  # format 1 has none, so the test is whether its pages decode
        return pq.ParquetFile(file).read().num_rows > 0
    length, crc = map(int, checksum.split(b":"))
    return zlib.crc32(file.read_at(length, 0)) == crc
