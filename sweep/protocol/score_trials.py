"""Scores that other systems computed."""

from math import sqrt

import numpy as np

from sweep.arrays import Floats
from sweep.errors import SweepError
from sweep.metrics.trials import Part, Trials
from sweep.protocol.draws import draw_holdout
from sweep.protocol.named_trials import NamedTrials
from sweep.protocol.settings import Protocol
from sweep.scores.score_files import ScoreSet


def trials_of_files(files: ScoreSet, protocol: Protocol) -> NamedTrials:
    """The files' own trials, parted as a sweep of images with that seed would part them."""
    if isinstance(protocol.holdout, str):
        raise _needs_images("protocol.holdout as a condition")
    if isinstance(protocol.enrol, list):
        raise _needs_images("protocol.enrol as a list")
    if protocol.pairs or protocol.disjoint:
        raise _needs_images("protocol.pairs" if protocol.pairs else "protocol.disjoint")
    others = sorted(set(files.probe_subjects) - set(files.subjects))
    held_out = draw_holdout(files.subjects, others, protocol.holdout, protocol.seed)
    people = [*files.subjects, *others]
    number = {person: index for index, person in enumerate(people)}
    is_full = len(files.cells) == len(files.probe_keys) * len(files.subjects)
    trials = Trials(
        np.array([number[person] for person in files.probe_subjects]),
        len(files.subjects),
        np.array([person in held_out for person in people]),
        None if is_full else files.cells,
    )
    named = NamedTrials(trials, files.probe_keys, people)
    for part in named.trials.parts:
        if not part.n_genuine or not part.n_impostor:
            lacking = "impostor" if part.n_genuine else "genuine"
            raise SweepError(
                f"Part '{part.name}' of the trials has no {lacking} "
                "score. A trial is genuine when its two subject ids are the same text. Check the "
                "ids, or use a holdout of 0."
            )
    return named


def _needs_images(setting: str) -> SweepError:
    return SweepError(
        f"{setting} needs images, but score files bring their own trials. Remove it, or add [data]."
    )


def check_direction(name: str, scores: Floats, part: Part, are_distances: bool) -> None:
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
