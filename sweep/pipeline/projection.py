"""The stage that projects images or features on fitted bases, by the cheapest route.

The routes differ in their last bits, so which is taken never depends on the dimensions.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sweep.arrays import Floats
from sweep.datasets.pixels import Pixels
from sweep.methods.basis import Basis, ProductBasis, VectorBasis
from sweep.pipeline.image_products import suits_products
from sweep.pipeline.selection import Selection


class Unprojected(NamedTuple):
    """Stands for features that the task which matches them makes itself."""

    basis: Any
    items: Selection
    key: str  # the same for the same items


def project_together(wanted: Iterable[Unprojected]) -> dict[tuple[Any, str], Floats | Selection]:
    """The features of each, by its basis and key. The bases must have one `batch_size`."""
    by_key: dict[str, dict[Any, Selection]] = {}
    for basis, items, key in wanted:
        by_key.setdefault(key, {})[basis] = items
    found: dict[tuple[Any, str], Floats | Selection] = {}
    for key, by_basis in by_key.items():
        items, *_ = by_basis.values()
        for basis, features in zip(by_basis, _by_axes(list(by_basis), items), strict=True):
            in_pieces = Selection.pieces_of(features, len(features))
            found[basis, key] = in_pieces if items.is_in_pieces else features
    return found


def project(
    bases: Sequence[Any], selections: Sequence[Selection], training: Selection | None = None
) -> list[list[Floats]]:
    """For each selection, each basis's features of it.

    Args:
        bases: with one `batch_size`. They share the work of expanding the pixels.
        training: what they were fitted on, if it is at hand.
    """
    if training is not None and suits_products(training.batches[0], len(training.place)):
        by_products = [b.by_products if isinstance(b, VectorBasis) else b for b in bases]
        if all(isinstance(basis, ProductBasis) for basis in by_products):
            return _by_products(by_products, selections, training)
    return [_by_axes(bases, selection) for selection in selections]


def _by_products(
    bases: Sequence[Any], selections: Sequence[Selection], training: Selection
) -> list[list[Floats]]:
    rows = [selection.place for selection in selections]
    products = training.batches[0].products(np.concatenate(rows), training.place)
    each = np.split(products, np.cumsum([len(own) for own in rows[:-1]], dtype=int))
    return [[basis.from_products(own) for basis in bases] for own in each]


def _by_axes(bases: Sequence[Any], selection: Selection) -> list[Floats]:
    if not len(selection.place):  # the gallery of a pair list
        return [basis.transform(np.ones((1, *selection.item_shape)))[:0] for basis in bases]
    source, size = selection.batches[0], bases[0].batch_size
    batches: Iterator[tuple[Floats, ...]]
    if not isinstance(bases[0], Basis):  # a user's class may overwrite its input
        batches = ((selection.take(span),) for span in selection.spans(size))
    elif isinstance(source, Pixels):
        row_sets = (selection.place[span] for span in selection.spans(size))
        batches = ((source.take(rows, divided=False), source.divisor[rows]) for rows in row_sets)
    else:
        batches = ((items,) for items in selection.pieces(size))
    found = [[basis.transform(*batch) for basis in bases] for batch in batches]
    return [np.concatenate(own) for own in zip(*found, strict=True)]
