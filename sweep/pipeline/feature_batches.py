"""The chains' outputs, computed in batches of images that serve every repeat."""

from functools import cached_property
from math import ceil

import numpy as np

from sweep.arrays import Indices
from sweep.pipeline import stages
from sweep.pipeline.chains import Chain
from sweep.pipeline.selection import PIECE_ITEMS, Selection
from sweep.pipeline.study import Study
from sweep.runner import Handle, Runner

BATCH_VALUES = 2**22  # of the source, unless that would make too many batches
MOST_BATCHES = 256  # a task that reads a chain's output may be handed all of them


class FeatureBatches:
    """Asks for each step on each batch at most once, and only when some image of it is needed."""

    def __init__(self, study: Study, runner: Runner) -> None:
        self._study, self._runner = study, runner
        self._sources: dict[str | None, Handle] = {}
        self._batches: dict[tuple[str, int], Handle] = {}

    def select(self, chain: Chain, rows: Indices) -> Selection:
        """What a chain gives for these rows of the image table."""
        if not chain.links:
            return Selection.of(self._source(chain), rows)
        starts, positions = self._starts(chain), self._position[rows]
        number_of = np.searchsorted(starts, positions, "right") - 1
        numbers, batch_of = np.unique(number_of, return_inverse=True)
        # Even no rows need one batch, which tells their shape.
        batches = [self._batch(chain, number) for number in numbers.tolist() or [0]]
        return Selection(batches, batch_of, positions - starts[number_of])

    def source_runs(self, chain: Chain, rows: Indices) -> list[Selection]:
        """What the chain starts from for these rows, in runs of whole pieces that suit a task."""
        size = PIECE_ITEMS * max(1, round(self._batch_size(chain) / PIECE_ITEMS))
        runs = (rows[start : start + size] for start in range(0, len(rows), size))
        return [Selection.of(self._source(chain), run) for run in runs]

    def _source(self, chain: Chain) -> Handle:
        if chain.source not in self._sources:
            self._sources[chain.source] = self._runner.share(self._study.source(chain.source))
        return self._sources[chain.source]

    def _batch(self, chain: Chain, number: int) -> Handle:
        if (chain.key, number) not in self._batches:
            start, stop = self._starts(chain)[number : number + 2]
            rows, link = self._study.inputs.used_images[start:stop], chain.links[-1]
            memory = 16 * len(rows) * sum(layout.size for layout in chain.layouts[-2:])
            what = f"The step {link.name} of the features '{chain.name}'"
            items = self.select(chain.shortened(), rows)
            self._batches[chain.key, number] = self._runner.call(
                stages.apply_step, what, memory, link, items, chain.layout.shape
            )
        return self._batches[chain.key, number]

    def _starts(self, chain: Chain) -> Indices:
        """Of each batch among the used images, and then their end.

        Images that only probe have batches of their own, which are not computed if they stream.
        """
        inputs, size = self._study.inputs, self._batch_size(chain)
        enrolling, used = len(inputs.enrolling_images), len(inputs.used_images)
        return np.r_[0:enrolling:size, enrolling:used:size, used]

    def _batch_size(self, chain: Chain) -> int:
        images = len(self._study.inputs.used_images)
        return max(ceil(BATCH_VALUES / chain.layouts[0].size), ceil(images / MOST_BATCHES))

    @cached_property
    def _position(self) -> Indices:
        """Each row's place among the used images."""
        used = self._study.inputs.used_images
        position = np.zeros(used.max() + 1, np.int64)
        position[used] = np.arange(len(used))
        return position
