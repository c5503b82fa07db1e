"""Blocks: the unit of work, storage and resume.

A block is every combination of some labels along named axes, and has one row for each, in the
order of `itertools.product`. Its file records the axes, so what is left to do is a subtraction.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import ceil, prod

import numpy as np

from sweep.arrays import Indices
from sweep.digest import digest


@dataclass(frozen=True, eq=False)
class Block:
    axes: Mapping[str, Sequence[str]]

    def __len__(self) -> int:
        return prod(self.shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    @cached_property
    def key(self) -> str:
        return digest(list(self.axes.items()))

    @cached_property
    def _sets(self) -> dict[str, frozenset[str]]:
        return {axis: frozenset(labels) for axis, labels in self.axes.items()}

    def having(self, **axes: Sequence[str]) -> "Block":
        return Block({**self.axes, **axes})

    def within(self, other: "Block") -> "Block | None":
        """The part that also belongs to the other block, if there is one."""
        if list(self.axes) != list(other.axes):
            return None
        shared = {}
        for axis, labels in self.axes.items():
            shared[axis] = [label for label in labels if label in other._sets[axis]]
            if not shared[axis]:
                return None
        return Block(shared)

    def places_in(self, whole: "Block") -> tuple[Indices, ...]:
        """The index of this part in an array that has the shape of the whole."""
        places = []
        for axis, labels in self.axes.items():
            position = {label: place for place, label in enumerate(whole.axes[axis])}
            places.append([position[label] for label in labels])
        return np.ix_(*places)

    def minus(self, parts: Collection["Block"]) -> tuple[list["Block"], set["Block"]]:
        """What the given parts of this block leave uncovered, and which of them repeat rows."""
        if not parts:
            return [self], set()
        for axis, labels in self.axes.items():
            holders = defaultdict(list)
            for part in parts:
                for label in part.axes[axis]:
                    holders[label].append(part)
            groups = defaultdict(list)
            for label in labels:
                groups[tuple(holders[label])].append(label)
            if len(groups) > 1:
                pieces = [self.having(**{axis: same}).minus(by) for by, same in groups.items()]
                gaps = [gap for found, _ in pieces for gap in found]
                return gaps, set().union(*(repeated for _, repeated in pieces))
        return [], set(list(parts)[1:])

    def tiles(self, most: Mapping[str, int]) -> Iterator["Block"]:
        """Cut into blocks of even size, with at most so many labels along the given axes."""
        cuts = []
        for axis, labels in self.axes.items():
            size = ceil(len(labels) / ceil(len(labels) / most.get(axis, len(labels))))
            cuts.append([labels[start : start + size] for start in range(0, len(labels), size)])
        for pieces in product(*cuts):
            yield Block(dict(zip(self.axes, pieces, strict=True)))
