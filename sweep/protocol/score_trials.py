"""Scores that other systems computed."""

from math import sqrt

import numpy as np
from numpy.typing import NDArray

from sweep.errors import SweepError
from sweep.metrics.trials import Part, Trials
from sweep.protocol.draws import draw_holdout
from sweep.protocol.galleries import Protocol
from sweep.protocol.named_trials import NamedTrials
from sweep.scores.score_files import ScoreSet


def name_trials(
    probes: list[str],
    owners: list[str],
    enrolled: list[str],
    others: list[str],
    held_out: frozenset[str],
    cells: NDArray[np.int64] | None = None,
) -> NamedTrials:
    people = [*enrolled, *others]
    number = {person: index for index, person in enumerate(people)}
    trials = Trials(
        np.array([number[owner] for owner in owners]),
        len(enrolled),
        np.array([person in held_out for person in people]),
        cells,
    )
    return NamedTrials(trials, probes, people)


def trials_of_files(files: ScoreSet, protocol: Protocol) -> NamedTrials:
    """The files' own trials, parted as a sweep of images with that seed would part them."""
    others = sorted(set(files.probe_subjects) - set(files.subjects))
    held_out = draw_holdout(files.subjects, others, protocol.holdout, protocol.seed)
    is_full = len(files.cells) == len(files.probe_keys) * len(files.subjects)
    cells = None if is_full else files.cells
    named = name_trials(
        files.probe_keys, files.probe_subjects, files.subjects, others, held_out, cells
    )
    for part in named.trials.parts:
        if not part.n_genuine or not part.n_impostor:
            lacking = "impostor" if part.n_genuine else "genuine"
            raise SweepError(
                f"Part '{part.name}' of the trials has no {lacking} "
                "score. A trial is genuine when its two subject ids are the same text. Check the "
                "ids, or use a holdout of 0."
            )
    return named


def check_direction(
    name: str, scores: NDArray[np.float64], part: Part, are_distances: bool
) -> None:
    """Refuse scores that are far worse than chance, which are most likely upside down."""
    from sweep.metrics.curves import Distributions  # SciPy, which other plans do without

    auc = Distributions(scores[part.span], part.n_genuine).auc()
    if auc < min(0.35, 0.5 - 2.5 * sqrt(1 / (12 * part.n_genuine))):
        remedy = (
            "They were taken as distances; if higher means more alike, remove that setting."
            if are_distances
            else f"If they are distances, say so: --distances {name}, "
            "or distances = true in the experiment."
        )
        raise SweepError(
            f"The scores of '{name}' are far worse than chance (AUC {auc:.2f}). {remedy}"
        )
