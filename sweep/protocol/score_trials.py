"""The trials of score files that come without images, divided into dev and eval."""

from collections.abc import Sequence
from dataclasses import replace
from math import sqrt

import numpy as np

from sweep.arrays import Flags, Floats, Indices
from sweep.console import notice
from sweep.datasets.order import natural_key
from sweep.errors import SweepError, some
from sweep.metrics.trials import DisjointTrials, Part, SubjectlessTrials, Trials
from sweep.protocol.draws import Draw, draw_holdout, draw_positions, random_keys
from sweep.protocol.named_trials import NamedTrials
from sweep.protocol.settings import Protocol
from sweep.scores.layouts import CLAIMED, PROBE, PROBE_SUBJECT, REFERENCE
from sweep.scores.matching import shared_trials
from sweep.scores.names import Names, combined
from sweep.scores.score_table import ScoreTable, stacked

MOST_BUNDLES = 500  # of the genuine or impostor trials of a part, for resampling without subjects


def trials_of_files(
    parts: Sequence[ScoreTable], protocol: Protocol
) -> tuple[NamedTrials, dict[str, Floats]]:
    """The trials that every system scored, and each system's score vector.

    Args:
        parts: dev and eval; or all trials, from which the protocol's holdout is drawn as a
            sweep of images with that seed would draw it.
    """
    if isinstance(protocol.holdout, str):
        raise SweepError(
            "protocol.holdout as a condition needs images, but score files bring their own "
            "trials. Give a fraction, or add [data]."
        )
    _check_parts(parts)
    files = parts[0]
    if not files.has_subjects:
        named, table = _without_subjects(parts, protocol.holdout, protocol.seed)
    elif parts[1:]:
        named, table = _side_by_side(*(_by_subject(own, 0, 0) for own in parts))
    else:
        named, table = _by_subject(files, protocol.holdout, protocol.seed)
    for part in named.trials.parts:
        if not part.n_genuine or not part.n_impostor:
            raise _lacks_a_kind(part, files, len(named.trials.parts) > len(parts))
    return named, {system: scores[named.trials.order] for system, scores in table.scores.items()}


def _check_parts(parts: Sequence[ScoreTable]) -> None:
    for table in parts:
        if table.genuine is None:
            raise SweepError(
                f"Nothing says which trials of {table.source} are genuine. Name the column of "
                "labels with --label, give a --key, or give --genuine and --impostor files."
            )
        if table.failed.all():
            empty = [name for name, scores in table.scores.items() if np.isnan(scores).all()]
            raise SweepError(
                f"No trial of {table.source} has a score from {some(empty) or 'every system'}. "
                "Check that the files name their trials alike and hold more than NaN."
            )
    if parts[0].has_subjects != parts[-1].has_subjects:
        raise SweepError(
            f"Only one of {parts[0].source} and {parts[-1].source} names subjects. Give dev and "
            "eval the same layout."
        )
    if parts[1:] and len(shared := shared_trials(parts[1], parts[0])):
        notice(f"Eval shares {parts[1].trials(shared)} with dev, so its figures are optimistic.")


def _by_subject(table: ScoreTable, holdout: float, seed: int) -> tuple[NamedTrials, ScoreTable]:
    """The trials, and the table's scored rows in the order of their cells."""
    claimed = table.names[CLAIMED].in_order(natural_key)
    subjects, probing = claimed.distinct, table.names[PROBE_SUBJECT].in_order()
    others = sorted(set(probing.distinct) - set(subjects))
    people, drawn = [*subjects, *others], draw_holdout(subjects, others, holdout, seed)
    held_out = np.array([person in drawn for person in people])
    person = Names.joined([Names(people, claimed.codes[:0]), probing]).codes

    scored = np.flatnonzero(~(failed := table.failed))
    if PROBE in table.names:
        probes = table.names[PROBE].take(scored).in_order(natural_key)
    else:  # each row is a probe of its own
        probes = Names([str(row + 1) for row in scored.tolist()], np.arange(len(scored)))
    probe_subjects = np.zeros(len(probes.distinct), np.int64)
    probe_subjects[probes.codes] = person[scored]
    cells = probes.codes * len(subjects) + claimed.codes[scored]
    if templates := table.names.get(REFERENCE):
        order = np.lexsort((templates.in_order().codes[scored], cells))
    else:
        order = np.argsort(cells)
    cells = cells[order]
    is_full = len(cells) == len(probes.distinct) * len(subjects) and np.diff(cells).all()
    trials = Trials(
        probe_subjects,
        len(subjects),
        held_out,
        None if is_full else cells,
        n_failed=_failures(failed, held_out[person], 2 if drawn else 1),
    )
    return NamedTrials(trials, probes.distinct, people), table.take(scored[order])


def _side_by_side(*parts: tuple[NamedTrials, ScoreTable]) -> tuple[NamedTrials, ScoreTable]:
    """Dev and eval, each with its own gallery. Someone who is in both counts as two people."""
    named, each = [own for own, _ in parts], [own.trials for own, _ in parts]
    in_eval = np.repeat([False, True], [len(own.people) for own in named])
    is_enrolled = np.concatenate([np.arange(len(t.held_out)) < t.n_subjects for t in each])
    order = np.argsort(~is_enrolled, kind="stable")
    numbers = np.split(np.argsort(order), [len(named[0].people)])  # of each part's people
    n_subjects, cells = int(is_enrolled.sum()), None
    if any(own.cells is not None for own in each):
        pieces = []
        for own, number, shift in zip(each, numbers, (0, len(named[0].probes)), strict=True):
            own_cells = np.arange(len(own)) if own.cells is None else own.cells
            probe, claimed = np.divmod(own_cells, own.n_subjects)
            pieces.append((probe + shift) * n_subjects + number[claimed])
        cells = np.concatenate(pieces)
    failed = np.array([own.dev.n_failed for own in each])
    trials = (DisjointTrials if cells is None else Trials)(
        np.concatenate([n[own.probe_subjects] for n, own in zip(numbers, each, strict=True)]),
        n_subjects,
        in_eval[order],
        cells,
        n_failed=failed if failed.any() else None,
    )
    people = named[0].people + named[1].people
    both = NamedTrials(trials, named[0].probes + named[1].probes, [people[at] for at in order])
    return both, stacked([replace(table, names={}) for _, table in parts], "")


def _without_subjects(
    parts: Sequence[ScoreTable], holdout: float, seed: int
) -> tuple[NamedTrials, ScoreTable]:
    """The holdout takes its share of the genuine and of the impostor trials."""
    table = stacked([_sorted_by_key(own) for own in parts], "")
    genuine, in_eval = np.asarray(table.genuine), np.arange(len(table)) >= len(parts[0])
    for kind, draw in ((genuine, Draw.HOLDOUT), (~genuine, Draw.HOLDOUT_IMPOSTORS)):
        if holdout and not parts[1:]:
            rows = np.flatnonzero(kind)
            in_eval[rows[draw_positions(len(rows), holdout, seed, draw)]] = True
    n_failed = _failures(table.failed, in_eval, 2 if in_eval.any() else 1)
    scored = np.flatnonzero(~table.failed)
    if (holdout or parts[1:]) and not in_eval[scored].any():
        raise SweepError("The holdout has no scored trial. Raise it, or use a holdout of 0.")
    table, genuine, in_eval = table.take(scored), genuine[scored], in_eval[scored]

    unnamed = Names([""], np.zeros(len(table), np.int64))
    images = Names.joined([table.names.get(role, unnamed) for role in (PROBE, REFERENCE)])
    bundles = _bundles(in_eval + 2 * genuine, seed)
    count = int(bundles.max()) + 1
    trials = SubjectlessTrials(
        np.zeros(len(images.distinct), np.int64),
        count,
        np.zeros(count, bool),
        n_failed=n_failed,
        listed=np.ascontiguousarray(images.codes.reshape(2, -1).T, np.int32),
        genuine=genuine,
        pair_in_eval=in_eval,
        bundles=bundles,
    )
    return NamedTrials(trials, images.distinct, list(map(str, range(count)))), table


def _sorted_by_key(table: ScoreTable) -> ScoreTable:
    """The rows sorted by key, so that the holdout does not depend on their order in the file."""
    if not table.key:
        return table
    names = {role: table.names[role].in_order() for role in table.key}
    order = np.argsort(combined(list(names.values())), kind="stable")
    return replace(table, names=names).take(order)


def _bundles(strata: Indices, seed: int) -> Indices:
    """A bundle number for each trial. Intervals resample bundles where there are no subjects.

    Each stratum is dealt at random into bundles of its own, at most `MOST_BUNDLES` of them.
    """
    bundles, count = np.zeros(len(strata), np.int64), 0
    for stratum in np.flatnonzero(np.bincount(strata)):
        rows = np.flatnonzero(strata == stratum)
        shuffled = np.argsort(random_keys(len(rows), seed, Draw.BUNDLES))
        bundles[rows] = count + shuffled % MOST_BUNDLES
        count += min(len(rows), MOST_BUNDLES)
    return bundles


def _failures(failed: Flags, in_eval: Flags, n_parts: int) -> Indices | None:
    """How many trials failed in each part, or None if none did."""
    return np.bincount(in_eval[failed], minlength=n_parts) if failed.any() else None


def _lacks_a_kind(part: Part, files: ScoreTable, is_drawn: bool) -> SweepError:
    check = "Check the labels"
    if files.has_subjects:
        check = "A trial is genuine when its two subject ids are the same text. Check the ids"
    return SweepError(
        f"Part '{part.name}' of the trials has no {'impostor' if part.n_genuine else 'genuine'} "
        f"score. {check}{', or use a holdout of 0' if is_drawn else ''}."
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
