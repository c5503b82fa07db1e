"""A column of names, held as numbers so that millions of rows are quick to compare."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sweep.arrays import Flags, Indices
from sweep.datasets.arrow import arrow_array


class Names(NamedTuple):
    distinct: list[str]
    codes: Indices  # each row's position in `distinct`

    @classmethod
    def of(cls, column: pa.ChunkedArray, tidy: Callable[[str], str]) -> "Names":
        """Names that `tidy` spells alike become one."""
        encoded = column.cast(pa.string()).dictionary_encode("encode").combine_chunks()
        written = [tidy(name or "") for name in encoded.dictionary.to_pylist()]
        return cls.joined([cls(written, np.from_dlpack(encoded.indices).astype(np.int64))])

    @classmethod
    def joined(cls, columns: Sequence["Names"]) -> "Names":
        """One column below the other."""
        place: dict[str, int] = {}
        codes = [
            np.array([place.setdefault(name, len(place)) for name in own.distinct], np.int64)
            for own in columns
        ]
        return cls(
            list(place),
            np.concatenate([c[own.codes] for c, own in zip(codes, columns, strict=True)]),
        )

    def take(self, rows: Indices | Flags) -> "Names":
        return Names(self.distinct, self.codes[rows])

    def in_order(self, key: Callable[[str], Any] = str) -> "Names":
        """The same rows, with only the names that they use, sorted."""
        used = np.flatnonzero(np.bincount(self.codes)).tolist()
        used.sort(key=lambda at: key(self.distinct[at]))
        place = np.zeros(len(self.distinct), np.int64)
        place[used] = np.arange(len(used))
        return Names([self.distinct[at] for at in used], place[self.codes])

    def at(self, row: int) -> str:
        return self.distinct[self.codes[row]]

    def arrow(self) -> pa.Array:
        return arrow_array(self.distinct).take(arrow_array(self.codes))


def combined(columns: Sequence[Names]) -> Indices:
    """A number for each row, which is equal where all the columns are and sorts as they do."""
    numbers, span = columns[0].codes, len(columns[0].distinct)
    for column in columns[1:]:
        if span * len(column.distinct) >= 2**63:
            numbers, span = np.unique(numbers, return_inverse=True)[1], len(numbers)
        numbers, span = numbers * len(column.distinct) + column.codes, span * len(column.distinct)
    return numbers


def occurrences(numbers: Indices) -> Indices:
    """For each row, how many rows above it have the same number."""
    counts = np.zeros(len(numbers), np.int64)
    if np.diff(np.sort(numbers)).all():
        return counts
    order = np.argsort(numbers, kind="stable")
    counts[order] = np.arange(len(numbers)) - np.searchsorted(numbers[order], numbers[order])
    return counts
