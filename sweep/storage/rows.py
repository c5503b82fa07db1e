"""The two tables' columns, and a block's rows."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweep.arrays import Floats
from sweep.datasets.arrow import arrow_array
from sweep.metrics.names import Measures
from sweep.metrics.simplex import WEIGHT_NAMES
from sweep.metrics.trials import Part
from sweep.storage.block_files import encode_table
from sweep.storage.blocks import Block
from sweep.storage.configs import CONFIG_COLUMNS, Config, combination_id

PLACE_COLUMNS = {"repeat": "int64", "probe_set": "string", "part": "string", "enrol": "int64"}
COUNT_COLUMNS = {"n_genuine": "int64", "n_impostor": "int64", "n_failed": "int64"}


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


def member_axes(block: Block) -> list[str]:
    """A fusion block has an axis for each member, named after its weight."""
    return [name for name in WEIGHT_NAMES if name in block.axes]


def block_weights(block: Block) -> Floats:
    return np.array([label.split("_") for label in block.axes["weights"]], dtype=np.float64)


def empty_columns(block: Block, measures: Measures) -> dict[str, NDArray[Any]]:
    counts = {name: np.zeros(block.shape, np.int64) for name in COUNT_COLUMNS}
    return {name: np.empty(block.shape) for name in measures.columns} | counts


def fill_columns(
    columns: dict[str, NDArray[Any]],
    where: tuple[Any, ...],
    part: Part,
    found: Mapping[str, Floats],
) -> None:
    """Put a part's metrics and counts into a block's columns.

    Args:
        where: an index from the axis `probe_set` on. The three axes before it have one label each.
    """
    counts = {name: getattr(part, name) for name in COUNT_COLUMNS}
    for name, values in {**found, **counts}.items():
        columns[name][0, 0, 0, *where] = values


def encode_block(
    block: Block, configs: Mapping[str, Config], measured: Mapping[str, NDArray[Any]]
) -> pa.Buffer:
    """A block's file. `measured` has the metrics and counts, in arrays of the block's shape."""
    axes, members = block.axes, member_axes(block)
    kinds = table_columns(len(members), [name for name in measured if name not in COUNT_COLUMNS])
    columns = {name: arrow_array(values.ravel()) for name, values in measured.items()}

    @cache
    def along(spanned: tuple[str, ...]) -> pa.Array:
        """Each row's position in the product of some axes."""
        shape = [len(labels) if axis in spanned else 1 for axis, labels in axes.items()]
        positions = np.arange(prod(shape), dtype=np.int32).reshape(shape)
        return arrow_array(np.broadcast_to(positions, block.shape).ravel())

    @cache
    def constant(value: Any, kind: str) -> pa.Array:
        return typed([value], kind).take(along(()))

    def typed(values: Sequence[Any], kind: str) -> pa.Array:
        array = arrow_array(values).cast(kind)
        return array.dictionary_encode() if kind == "string" else array

    def add(axis: str, small: Mapping[str, Sequence[Any]]) -> None:
        for name, values in small.items():
            if len(set(values)) == 1:
                columns[name] = constant(values[0], kinds[name])
            else:
                columns[name] = typed(values, kinds[name]).take(along((axis,)))

    for axis in ("repeat", "enrol"):
        add(axis, {axis: [int(label) if label else None for label in axes[axis]]})
    for axis in {"probe_set", "part", "norm"} & set(axes):
        add(axis, {axis: axes[axis]})
    for axis in members or ["config"]:
        prefix, chosen = f"{axis}_" if members else "", [configs[label] for label in axes[axis]]
        add(axis, {prefix + n: [getattr(c, n) for c in chosen] for n in CONFIG_COLUMNS})
    if members:
        import pyarrow.compute as pc

        add("weights", dict(zip(members, block_weights(block).T.tolist(), strict=True)))
        combinations = product(*([configs[label] for label in axes[m]] for m in members))
        starts = [combination_id(*choice) for choice in product(axes["norm"], combinations)]
        columns["config_id"] = pc.binary_join_element_wise(
            arrow_array(starts).take(along(("norm", *members))),
            arrow_array(axes["weights"]).take(along(("weights",))),
            arrow_array(["-"])[0],
        )
    return encode_table(pa.Table.from_arrays([columns[name] for name in kinds], list(kinds)), block)
