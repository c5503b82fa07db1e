"""The stage that projects images or features on fitted bases, by the cheapest route.

The routes differ in their last bits, so which is taken never depends on the dimensions.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sweep.arrays import Floats
from sweep.datasets.pixels import Pixels
from sweep.methods.basis import Basis, VectorBasis
from sweep.pipeline.selection import Selection

FEW_TRAINING_IMAGES = 256  # products with this many cost as much as projecting on 128 axes


def project(
    bases: Sequence[Any], selections: Sequence[Selection], training: Selection | None = None
) -> list[Floats]:
    """Each basis's features of the first selection, then of the second, and so on.

    Args:
        bases: of one method. They share the work of expanding the pixels.
        training: what they were fitted on, if it is at hand.
    """
    if training is not None and all(_is_faster_by_products(basis, training) for basis in bases):
        return _by_products(bases, selections, training)
    return [features for selection in selections for features in _by_axes(bases, selection)]


def _is_faster_by_products(basis: Any, training: Selection) -> bool:
    source = training.batches[0]
    has_bytes = isinstance(source, Pixels) and source.are_bytes
    is_mixed = isinstance(basis, VectorBasis) and basis.mixtures is not None
    return has_bytes and is_mixed and len(training.place) <= FEW_TRAINING_IMAGES


def _by_products(
    bases: Sequence[VectorBasis], selections: Sequence[Selection], training: Selection
) -> list[Floats]:
    rows = [selection.place for selection in selections]
    products = training.batches[0].products(np.concatenate(rows), training.place)
    each = np.split(products, np.cumsum([len(own) for own in rows[:-1]], dtype=int))
    return [basis.from_products(own) for own in each for basis in bases]


def _by_axes(bases: Sequence[Any], selection: Selection) -> list[Floats]:
    if not (count := len(selection.place)):  # the gallery of a pair list
        return [basis.transform(np.ones((1, *selection.item_shape)))[:0] for basis in bases]
    source, size, found = selection.batches[0], bases[0].batch_size, []
    for span in (slice(start, start + size) for start in range(0, count, size)):
        if isinstance(source, Pixels) and isinstance(bases[0], Basis):
            rows = selection.place[span]
            batch = source.take(rows, divided=False), source.divisor[rows]
            found.append([basis.transform(*batch) for basis in bases])
        else:
            items = selection.take(span)
            found.append([basis.transform(items) for basis in bases])
    return [np.concatenate(batches) for batches in zip(*found, strict=True)]
