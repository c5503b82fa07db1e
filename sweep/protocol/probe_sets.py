"""Which images each probe set takes in each repeat."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from sweep.arrays import Flags, Indices
from sweep.datasets.arrow import arrow_array
from sweep.datasets.problems import counted
from sweep.datasets.sql import holds
from sweep.errors import some
from sweep.protocol.images import Images
from sweep.protocol.settings import Protocol

GALLERY_PREFIX = "gallery_"


class ProbeSets:
    """Chooses each repeat's probes, and remembers what it left out so as to say it once."""

    def __init__(self, images: Images, protocol: Protocol, candidates: Flags) -> None:
        self.images, self.protocol, self.candidates = images, protocol, candidates
        self.same_in_every_repeat = {
            name: holds(images.table, condition, f"protocol.probes.{name}")
            for name, condition in protocol.probes.items()
            if GALLERY_PREFIX not in condition.lower()
        }
        self.original_of: dict[int, int] = {}
        self.unmatched: set[int] = set()

    def choose(self, train: Indices, gallery: Indices) -> dict[str, Indices]:
        meets = dict(self.same_in_every_repeat)
        if len(meets) < len(self.protocol.probes):
            table = self._with_gallery_columns(gallery)
            for name, condition in self.protocol.probes.items():
                if name not in meets:
                    meets[name] = holds(table, condition, f"protocol.probes.{name}")
        free = self.candidates.copy()
        free[gallery] = False
        wanted = np.any(list(meets.values()), axis=0)
        self.unmatched.add(int((free & ~wanted).sum()))
        if not self.protocol.keep_duplicates:
            seen = np.concatenate([train, gallery])
            original = np.full(len(free), -1)
            original[self.images.picture[seen]] = seen
            original = original[self.images.picture]
            leaks = np.flatnonzero(free & wanted & (original >= 0))
            self.original_of.update(zip(leaks.tolist(), original[leaks].tolist(), strict=True))
            free[leaks] = False
        return {name: np.flatnonzero(free & meets[name]) for name in self.protocol.probes}

    def _with_gallery_columns(self, gallery: Indices) -> pa.Table:
        """The table, with each subject's first enrolled image beside it; NULL for impostors."""
        table = self.images.table
        codes, first = np.unique(self.images.subject[gallery], return_index=True)
        reference = np.full(len(self.images.names), -1)
        reference[codes] = gallery[first]
        rows = reference[self.images.subject].tolist()
        enrolled = table.take(arrow_array([None if row < 0 else row for row in rows]))
        for name in enrolled.column_names:
            if GALLERY_PREFIX + name not in table.column_names:
                table = table.append_column(GALLERY_PREFIX + name, enrolled[name])
        return table

    def tell_what_was_left_out(self, tell: Callable[[str], None]) -> None:
        if self.original_of:
            pairs = (self.images.same_pixels(pair) for pair in self.original_of.items())
            tell(
                f"Left out {counted(len(self.original_of), 'probe')} with the pixels of a training "
                f"or gallery image: {some(pairs, 10)}. protocol.keep_duplicates = true keeps them."
            )
        fewest, most = min(self.unmatched), max(self.unmatched)
        if most:
            span = "" if fewest == most else f"{fewest:,} to "
            tell(f"Left out {span}{counted(most, 'image')} that no probe set takes.")
