"""The chains' outputs, computed in batches of images that serve every repeat."""

from functools import cached_property
from math import ceil, prod

import numpy as np

from sweep.arrays import Indices
from sweep.pipeline import stages
from sweep.pipeline.chains import Chain
from sweep.pipeline.selection import Selection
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
            if chain.source not in self._sources:
                self._sources[chain.source] = self._runner.share(self._study.source(chain.source))
            return Selection.of(self._sources[chain.source], rows)
        batch_of, place = np.divmod(self._position[rows], self._batch_size(chain))
        numbers, batch_of = np.unique(batch_of, return_inverse=True)
        # Even no rows need one batch, which tells their shape.
        return Selection([self._batch(chain, n) for n in numbers.tolist() or [0]], batch_of, place)

    def _batch(self, chain: Chain, number: int) -> Handle:
        if (chain.key, number) not in self._batches:
            size, link = self._batch_size(chain), chain.links[-1]
            rows = self._study.inputs.used_images[number * size : (number + 1) * size]
            memory = 16 * size * sum(prod(layout.shape) for layout in chain.layouts[-2:])
            what = f"The step {link.name} of the features '{chain.name}'"
            items = self.select(chain.shortened(), rows)
            self._batches[chain.key, number] = self._runner.call(
                stages.apply_step, what, memory, link, items, chain.layout.shape
            )
        return self._batches[chain.key, number]

    def _batch_size(self, chain: Chain) -> int:
        images = len(self._study.inputs.used_images)
        return max(ceil(BATCH_VALUES / prod(chain.layouts[0].shape)), ceil(images / MOST_BATCHES))

    @cached_property
    def _position(self) -> Indices:
        """Each row's place among the used images."""
        used = self._study.inputs.used_images
        position = np.zeros(used.max() + 1, np.int64)
        position[used] = np.arange(len(used))
        return position
