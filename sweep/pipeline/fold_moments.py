"""Fitting on folds: a fold's scatter matrix is computed once, for all repeats that train on it."""

from collections.abc import Sequence
from typing import Any

from sweep.arrays import Indices
from sweep.methods import Method
from sweep.methods.moments import Moments
from sweep.methods.pca import LARGE
from sweep.pipeline.selection import Selection
from sweep.protocol.scenario import Roles

LEAST_FOLDS = 3
MOST_GROWTH = 4  # of the matrices over the items that they are made from


def shared_folds(method: Method, roles: Roles, item_size: int) -> Sequence[Indices]:
    """The folds to fit from, or none if that saves little. Only the training set decides."""
    folds, count = roles.train_folds, len(roles.train)
    is_large = count > item_size >= LARGE and len(folds) >= LEAST_FOLDS
    has_room = len(folds) * moments_bytes(item_size) <= MOST_GROWTH * 8 * count * item_size
    return folds if method.from_moments and is_large and has_room else ()


def moments_bytes(item_size: int) -> int:
    return 4 * item_size**2


def moments_of(fold: Selection) -> Moments:
    return Moments.of(fold.take())


def fit_folds(method: Method, dim: int, folds: Sequence[Moments]) -> list[Any]:
    return [method.fit_moments(folds, dim)]
