"""A few fusions' rows. The blocks' axes say where they are, so only their files are read."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from sweep.datasets.arrow import arrow_array
from sweep.storage.block_files import read_columns
from sweep.storage.blocks import Block
from sweep.storage.configs import System, weights_id
from sweep.storage.record import enrol_of
from sweep.storage.rows import member_axes
from sweep.storage.stored import Stored

_Wanted = Mapping[tuple[str, ...], Sequence[tuple[int, System]]]  # by the members' labels


def fusion_rows(
    stored: Stored, systems: Sequence[System], columns: Sequence[str]
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row of these fusions, with the position of its fusion in `systems`.

    A row has `probe_set`, `enrol`, `part` and the given columns.
    """
    wanted = defaultdict(list)
    for number, system in enumerate(systems):
        wanted[tuple(map(stored.record.label, system.members))].append((number, system))
    for name, block in stored.fusion_blocks.items() if systems else ():
        if not (cells := list(_cells(block, wanted))):
            continue
        numbers, places = zip(*cells, strict=True)
        positions = arrow_array(np.ravel_multi_index(tuple(np.transpose(places)), block.shape))
        values = read_columns(stored.folder / "fusion", name, columns).take(positions).to_pylist()
        for number, place, row in zip(numbers, places, values, strict=True):
            at = {axis: own[i] for (axis, own), i in zip(block.axes.items(), place, strict=True)}
            row |= {"probe_set": at["probe_set"], "part": at["part"]}
            yield number, row | {"enrol": enrol_of(at["enrol"])}


def _cells(block: Block, wanted: _Wanted) -> Iterator[tuple[int, tuple[int, ...]]]:
    """The number of each wanted fusion that a block holds, and the index of each of its rows."""
    members = member_axes(block)
    held = [set(block.axes[member]) for member in members]
    present = [
        labels
        for labels in wanted
        if len(labels) == len(held) and all(map(set.__contains__, held, labels))
    ]
    if not present:
        return
    index = {axis: {label: i for i, label in enumerate(own)} for axis, own in block.axes.items()}
    for labels in present:
        for number, system in wanted[labels]:
            fixed = dict(zip(members, labels, strict=True))
            fixed |= {"norm": system.norm, "weights": weights_id(system.weights)}
            if all(label in index[axis] for axis, label in fixed.items()):
                choices = (
                    [own[fixed[axis]]] if axis in fixed else own.values()
                    for axis, own in index.items()
                )
                yield from ((number, place) for place in product(*choices))
