"""A metric of every fusion, averaged over repeats and cases, one tile of the grid at a time.

A block's rows are dense and ordered, so its column is an array with the block's axes. Averaging
is then adding arrays, in memory that does not grow with the table.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from sweep.arrays import Floats
from sweep.protocol.scenario import Case
from sweep.storage.block_files import read_columns
from sweep.storage.blocks import Block
from sweep.storage.folder import Folder
from sweep.storage.record import enrol_label
from sweep.storage.rows import member_axes


class FusionMeans:
    """
    Args:
        files: the folder of the table `fusion`.
        blocks: those of its files, by name. Each is of one case and repeat.

    Attributes:
        tiles: blocks over the norm, each member and the weights, which hold each fusion once.
    """

    def __init__(
        self, files: Folder, blocks: Mapping[str, Block], scenarios: Sequence[tuple[Case, int]]
    ) -> None:
        self._files = files
        by_place: dict[tuple[str, ...], dict[str, tuple[str, Block]]] = {
            (case.probe_set, enrol_label(case.enrol), str(repeat)): {} for case, repeat in scenarios
        }
        for name, block in blocks.items():
            place = tuple(block.axes[axis][0] for axis in ("probe_set", "enrol", "repeat"))
            if place in by_place:
                tile = Block({a: block.axes[a] for a in ("norm", *member_axes(block), "weights")})
                by_place[place][tile.key] = name, tile
        self._scenarios = list(by_place.values())
        self.tiles = [tile for _, tile in self._scenarios[0].values()]

    def shared_labels(self, axis: str) -> set[str]:
        """A member's configurations that were fused in every scenario."""
        return set.intersection(
            *(
                {x for _, tile in files.values() for x in tile.axes[axis]}
                for files in self._scenarios
            )
        )

    def mean(self, tile: Block, column: str) -> Floats:
        """On dev. It is NaN for a fusion that some scenario lacks, and where the column is null."""
        total, count = np.zeros(tile.shape), np.zeros(tile.shape, np.int32)
        for files in self._scenarios:
            if tile.key in files:
                total += self._read(*files[tile.key], column)
                count += 1
                continue
            for name, other in files.values():  # a grid that grew was cut in other ways
                if shared := tile.within(other):
                    total[shared.places_in(tile)] += self._read(name, other, column)[
                        shared.places_in(other)
                    ]
                    count[shared.places_in(tile)] += 1
        total[count < len(self._scenarios)] = np.nan
        return total / len(self._scenarios)

    def _read(self, name: str, tile: Block, column: str) -> Floats:
        values = read_columns(self._files, name, [column], len(tile))[column]
        dev = values.combine_chunks()  # the first part's rows come first
        if dev.null_count:
            return np.full(tile.shape, np.nan)
        return np.frombuffer(dev.buffers()[1], np.float64, len(tile)).reshape(tile.shape)
