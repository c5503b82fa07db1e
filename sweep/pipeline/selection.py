"""Some images' pixels or features, picked from the batches that hold them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sweep.arrays import Floats, Indices


class Selection(NamedTuple):
    """References to items in batches. Only `take` copies, so tasks read from shared memory."""

    batches: list[Any]  # arrays or `Pixels`; on the driver, handles to them
    batch_of: Indices  # for each item
    place: Indices  # in its batch

    @classmethod
    def of(cls, batch: Any, rows: Indices) -> "Selection":
        return cls([batch], np.zeros_like(rows), rows)

    @property
    def item_shape(self) -> tuple[int, ...]:
        return self.batches[0].shape[1:]

    def take(self, span: slice = slice(None)) -> Floats:
        """A new array (items, *item_shape)."""
        batch_of, place = self.batch_of[span], self.place[span]
        if len(self.batches) == 1:
            return _rows(self.batches[0], place)
        items = np.empty((len(place), *self.item_shape))
        for at, (batch, row) in enumerate(zip(batch_of.tolist(), place.tolist(), strict=True)):
            items[at] = self.batches[batch][row]
        return items

    def pieces(self, size: int) -> Iterator[Floats]:
        return (self.take(slice(at, at + size)) for at in range(0, len(self.place), size))


def _rows(batch: Any, rows: Indices) -> Floats:
    return batch[rows] if isinstance(batch, np.ndarray) else batch.take(rows)
