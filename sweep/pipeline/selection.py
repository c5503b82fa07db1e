"""Some images' pixels or features, picked from the batches that hold them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sweep.arrays import Floats, Indices

PIECE_ITEMS = 64  # a power of two


class Selection(NamedTuple):
    """References to items in batches. Tasks read them from shared memory."""

    batches: list[Any]  # arrays or `Pixels`; on the driver, handles to them
    batch_of: Indices  # for each item
    place: Indices  # in its batch
    is_in_pieces: bool = False  # no span of it crosses a multiple of `PIECE_ITEMS`

    @classmethod
    def of(cls, batch: Any, rows: Indices) -> "Selection":
        return cls([batch], np.zeros_like(rows), rows)

    @classmethod
    def pieces_of(cls, batch: Any, count: int) -> "Selection":
        """All `count` items of one batch, in pieces."""
        return cls.of(batch, np.arange(count)).in_pieces()

    def in_pieces(self) -> "Selection":
        return self._replace(is_in_pieces=True)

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

    def spans(self, most: int) -> Iterator[slice]:
        """Runs of at most so many items."""
        size = min(PIECE_ITEMS, 1 << most.bit_length() - 1) if self.is_in_pieces else most
        return (slice(start, start + size) for start in range(0, len(self.place), size))

    def pieces(self, most: int) -> Iterator[Floats]:
        """The items of each span, to be read only: those that lie together are not copied."""
        for span in self.spans(most):
            numbers, place = self.batch_of[span], self.place[span]
            lie_together = (numbers == numbers[0]).all() and (np.diff(place) == 1).all()
            if lie_together and isinstance(batch := self.batches[numbers[0]], np.ndarray):
                yield batch[place[0] : place[-1] + 1]
            else:
                yield self.take(span)


def _rows(batch: Any, rows: Indices) -> Floats:
    return batch[rows] if isinstance(batch, np.ndarray) else batch.take(rows)
