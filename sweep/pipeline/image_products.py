"""The inner products of 8-bit images, from which PCA needs no pixels at all.

They are exact, so a table that all repeats share holds just what each would compute for itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sweep.arrays import Floats, Indices
from sweep.datasets.pixels import Pixels
from sweep.methods import Method
from sweep.pipeline.selection import Selection

FEW_TRAINING_IMAGES = 256  # products with this many cost as much as projecting on 128 axes
MOST_TABLE_BYTES = 2**28
MOST_SHARE = 0.7  # of the products that the repeats would compute apart


def suits_products(source: Any, n_training: int) -> bool:
    has_bytes = isinstance(source, ProductTable) or (
        isinstance(source, Pixels) and source.are_bytes
    )
    return has_bytes and n_training <= FEW_TRAINING_IMAGES


def table_columns(trainings: Sequence[Indices], n_images: int) -> Indices | None:
    """The images of all these training sets, if a table of products with them pays."""
    columns = np.unique(np.concatenate(trainings))
    pays = len(columns) <= MOST_SHARE * sum(map(len, trainings))
    return columns if pays and 8 * n_images * len(columns) <= MOST_TABLE_BYTES else None


@dataclass(frozen=True)
class ProductTable:
    """Takes the place of `Pixels` where only products are wanted. Both lists of images ascend."""

    rows: Indices
    columns: Indices
    values: Floats

    def products(self, rows: Indices, others: Indices) -> Floats:
        places = np.searchsorted(self.rows, rows), np.searchsorted(self.columns, others)
        return self.values.take(places[1], axis=1).take(places[0], axis=0)


def tabulate(images: Selection, columns: Indices) -> ProductTable:
    return ProductTable(images.place, columns, images.batches[0].products(images.place, columns))


def fit_products(method: Method, dim: int, training: Selection) -> list[Any]:
    return [method.fit_products(training.batches[0].products(training.place, training.place), dim)]
