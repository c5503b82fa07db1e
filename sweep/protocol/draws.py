"""The protocol's random choices. Each depends on the seed and on positions, never on names."""

from collections.abc import Collection, Sequence
from enum import IntEnum
from fractions import Fraction

import numpy as np

from sweep.arrays import Floats, Indices
from sweep.datasets.order import natural_key
from sweep.errors import SweepError


class Draw(IntEnum):
    """Each choice has its own stream of numbers, so that changing one leaves the others alone."""

    GALLERY = 1
    TRAINING = 2
    HOLDOUT = 3
    HOLDOUT_IMPOSTORS = 4
    COHORT = 5
    HOLDOUT_PAIRS = 6
    BUNDLES = 7


def random_keys(count: int, seed: int, draw: Draw, repeat: int = 0) -> Floats:
    """A random number for each of `count` positions; the lowest are the ones drawn."""
    return np.random.default_rng([int(draw), repeat, seed]).random(count)


def draw_positions(
    count: int, fraction: float, seed: int, draw: Draw, barred: Sequence[int] = ()
) -> Indices:
    """That fraction of `count` positions, rounded down. The barred are passed over."""
    queue = np.argsort(random_keys(count, seed, draw))
    wanted = int(Fraction(str(fraction)) * count)  # in floats, 0.29 * 100 is under 29
    return queue[~np.isin(queue, barred)][:wanted]


def draw_subjects(
    subjects: Sequence[str], fraction: float, seed: int, draw: Draw, barred: Collection[str] = ()
) -> frozenset[str]:
    """That fraction of the subjects, whatever order they are given in."""
    ordered = sorted(set(subjects), key=natural_key)
    taken = [at for at, name in enumerate(ordered) if name in barred]
    return frozenset(
        ordered[at] for at in draw_positions(len(ordered), fraction, seed, draw, taken)
    )


def draw_holdout(
    enrolled: Sequence[str], others: Sequence[str], fraction: float, seed: int
) -> frozenset[str]:
    """The subjects whose probes are part `eval`: that fraction of the enrolled and of the others.

    The two groups are drawn apart, so impostors do not change which enrolled are held out.
    """
    held_out = draw_subjects(enrolled, fraction, seed, Draw.HOLDOUT)
    if fraction and not held_out:
        raise SweepError(
            f"holdout = {fraction} of {len(enrolled):,} enrolled subjects is none of them, so "
            "the eval part has no genuine score. Raise holdout, or set it to 0."
        )
    return held_out | draw_subjects(others, fraction, seed, Draw.HOLDOUT_IMPOSTORS)
