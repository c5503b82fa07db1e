"""The two tables' columns, and a block's rows as Parquet bytes."""

import json
from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from sweep.datasets.arrow import arrow_array
from sweep.metrics.simplex import WEIGHT_NAMES
from sweep.storage.blocks import Block
from sweep.storage.configs import CONFIG_COLUMNS, Config, team_id

AXES_KEY = b"sweep.axes"
PLACE_COLUMNS = {"repeat": "int64", "probe_set": "string", "part": "string"}
COUNT_COLUMNS = {"n_genuine": "int64", "n_impostor": "int64"}


def config_columns(members: int) -> dict[str, str]:
    """The columns that describe a fusion of so many members, or with 0 a single configuration."""
    if not members:
        return CONFIG_COLUMNS
    names = WEIGHT_NAMES[:members]
    columns = {"config_id": "string", "norm": "string", **dict.fromkeys(names, "double")}
    return columns | {
        f"{n}_{column}": kind for n in names for column, kind in CONFIG_COLUMNS.items()
    }


def table_columns(members: int, metrics: Sequence[str]) -> dict[str, str]:
    return (
        PLACE_COLUMNS | config_columns(members) | dict.fromkeys(metrics, "double") | COUNT_COLUMNS
    )


def encode_block(
    block: Block, configs: Mapping[str, Config], measured: Mapping[str, NDArray[Any]]
) -> pa.Buffer:
    """A block's file. `measured` has the metrics and counts, in arrays of the block's shape."""
    axes = block.axes
    members = [name for name in WEIGHT_NAMES if name in axes]
    kinds = table_columns(len(members), [name for name in measured if name not in COUNT_COLUMNS])
    columns = {name: _from_numpy(values) for name, values in measured.items()}

    def along(spanned: Sequence[str]) -> pa.Array:
        """Each row's position in the product of some axes."""
        shape = [len(labels) if axis in spanned else 1 for axis, labels in axes.items()]
        positions = np.arange(prod(shape), dtype=np.int32).reshape(shape)
        return _from_numpy(np.broadcast_to(positions, block.shape))

    def add(positions: pa.Array, small: Mapping[str, Sequence[Any]]) -> None:
        for name, values in small.items():
            array = arrow_array(values).cast(kinds[name])
            columns[name] = (array.dictionary_encode() if kinds[name] == "string" else array).take(
                positions
            )

    add(along(["repeat"]), {"repeat": [int(label) for label in axes["repeat"]]})
    for axis in {"probe_set", "part", "norm"} & set(axes):
        add(along([axis]), {axis: axes[axis]})
    for axis in members or ["config"]:
        prefix, chosen = f"{axis}_" if members else "", [configs[label] for label in axes[axis]]
        add(along([axis]), {prefix + n: [getattr(c, n) for c in chosen] for n in CONFIG_COLUMNS})
    if members:
        import pyarrow.compute as pc

        add(along(["weights"]), dict(zip(members, block_weights(block).T.tolist(), strict=True)))
        teams = product(axes["norm"], *([configs[label] for label in axes[m]] for m in members))
        starts = arrow_array([team_id(norm, team) for norm, *team in teams])  # type: ignore[arg-type]
        columns["config_id"] = pc.binary_join_element_wise(
            starts.take(along(["norm", *members])),
            arrow_array(axes["weights"]).take(along(["weights"])),
            arrow_array(["-"])[0],
        )
    return encode_table(pa.Table.from_arrays([columns[name] for name in kinds], list(kinds)), block)


def block_weights(block: Block) -> NDArray[np.float64]:
    return np.array([label.split("_") for label in block.axes["weights"]], dtype=np.float64)


def encode_table(table: pa.Table, block: Block | None = None) -> pa.Buffer:
    """Parquet with plain column types, as the Arrow schema would make pandas read categories."""
    sink = pa.BufferOutputStream()
    unique = {"config_id": "DELTA_BYTE_ARRAY"} if "norm" in table.column_names else {}
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression="zstd",
        store_schema=False,
        use_dictionary=[n for n in table.column_names if n not in (*unique, "eer_threshold")],
        column_encoding=unique,
        write_batch_size=16384,
    ) as writer:
        writer.write_table(table)
        if block is not None:
            writer.add_key_value_metadata({AXES_KEY: json.dumps(block.axes, separators=(",", ":"))})
    return sink.getvalue()


def _from_numpy(values: NDArray[Any]) -> pa.Array:
    """Flat, with NaN as null. `pyarrow.array` would import pandas."""
    flat = np.ascontiguousarray(values).ravel()
    known = flat == flat
    validity = None if known.all() else pa.py_buffer(np.packbits(known, bitorder="little"))
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(flat.dtype), len(flat), [validity, pa.py_buffer(flat)]
    )
