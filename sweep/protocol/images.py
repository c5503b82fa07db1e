"""The image table in the form that protocols work on."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweep.arrays import Flags, Indices
from sweep.datasets.dataset import Dataset
from sweep.datasets.order import natural_key
from sweep.errors import SweepError, suggest


@dataclass(frozen=True, eq=False)
class Images:
    """Each array has an entry for each row of the table."""

    table: pa.Table
    paths: NDArray[np.object_]
    names: list[str]  # all subjects, in natural order
    subject: Indices  # positions in `names`
    picture: Indices  # equal where the pixels are equal
    groups: dict[str, NDArray[np.object_]]  # the values of the columns to report by, as text

    @classmethod
    def of(cls, dataset: Dataset, groups: Sequence[str] = ()) -> Self:
        table = dataset.table
        for column in groups:
            if column not in table.column_names:
                raise SweepError(
                    f"metrics.groups: the image table has no column '{column}'. "
                    + suggest(column, table.column_names)
                )
        subjects = table["subject"].to_pylist()
        names = sorted(set(subjects), key=natural_key)
        code = {name: index for index, name in enumerate(names)}
        return cls(
            table,
            _texts(table, "path"),
            names,
            np.array([code[name] for name in subjects], np.int64),
            np.unique(np.asarray(dataset.digests), return_inverse=True)[1],
            {column: _texts(table, column) for column in groups},
        )

    def __len__(self) -> int:
        return len(self.subject)

    def same_pixels(self, rows: Iterable[int]) -> str:
        """Names images as copies of one another."""
        return " = ".join(self.paths[row] for row in rows)

    def names_in(self, chosen: Indices | Flags) -> list[str]:
        """The subjects of some images."""
        return [self.names[code] for code in np.unique(self.subject[chosen])]

    def of_subjects(self, names: Collection[str]) -> Flags:
        wanted = set(names)
        return np.array([name in wanted for name in self.names])[self.subject]

    def of_same_subjects(self, chosen: Indices | Flags) -> Flags:
        """All images of the subjects of some images."""
        return np.isin(self.subject, self.subject[chosen])

    def labels(self, rows: Indices) -> Indices:
        """A code from 0 for the subject of each image, in natural order."""
        return np.unique(self.subject[rows], return_inverse=True)[1]

    def groups_of(self, rows: Indices) -> dict[str, list[Any]]:
        return {column: values[rows].tolist() for column, values in self.groups.items()}


def _texts(table: pa.Table, column: str) -> NDArray[np.object_]:
    try:
        return np.array(table[column].cast(pa.string()).to_pylist(), object)
    except pa.ArrowException:
        raise SweepError(
            f"metrics.groups: the column '{column}' holds {table[column].type}, which cannot name "
            "groups. End its expression in ::text."
        ) from None
