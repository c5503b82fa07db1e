"""Putting several files' trials side by side: by key where they have one, and else by row."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sweep.arrays import Flags, Indices
from sweep.console import notice
from sweep.errors import SweepError, some
from sweep.scores.layouts import CLAIMED, PROBE, PROBE_SUBJECT
from sweep.scores.names import Names, combined, occurrences
from sweep.scores.score_table import ScoreTable, stacked

MISSING_REMEDY = "count them as failures with --missing-as-failures"
_SAME_ORDER = "Without keys, files need the same trials in the same order."
_TWO_CLASSES = " If they are one system's two classes, give them as --genuine and --impostor."


def match(
    files: Sequence[ScoreTable], may_lack: Sequence[bool], keys: Sequence[ScoreTable]
) -> ScoreTable:
    """One table with all the files' systems, in the order of the first.

    Args:
        may_lack: for each file, whether the trials that it lacks count as its failures.
        keys: labels for the trials. One without labels lists the genuine ones.
    """
    tables = [*files, *keys]
    trials, places = _all_trials(tables)
    scores = {}
    for file, rows, is_excused in zip(files, places, may_lack, strict=False):
        if len(rows) < len(trials) and not is_excused:
            raise SweepError(
                f"{_what_files_lack(trials, tables, places, len(files))} Give every file the same "
                f"trials, spelt alike, or {MISSING_REMEDY}."
            )
        for system, own in file.scores.items():
            scores[system] = np.full(len(trials), np.nan)
            scores[system][rows] = own
    for at, key in enumerate(keys, len(files)):
        listed = _among(places[at], len(trials))
        if key.genuine is None:
            notice(f"{key.source} has no labels, so it is taken to list the genuine trials.")
            tables[at], places[at] = (
                replace(trials, source=key.source, genuine=listed),
                np.arange(len(trials)),
            )
        elif not listed.all():
            raise SweepError(
                f"The key {key.source} lacks {trials.trials(np.flatnonzero(~listed))}. Add them "
                "to it, or delete their scores."
            )
    return replace(trials, genuine=_labels(trials, tables, places), scores=scores)


def share_of_key(
    key: ScoreTable, files: Sequence[ScoreTable], other_part: Sequence[ScoreTable]
) -> ScoreTable:
    """A key that serves two parts, less the trials that only the other part's files have."""
    if not key.key or any(table.key != key.key for table in (*files, *other_part)):
        return key
    listed, *scored = _identities([key, *files, *other_part])
    found = [np.isin(listed, own) for own in scored]
    is_ours, is_theirs = (np.any(own, axis=0) for own in (found[: len(files)], found[len(files) :]))
    return key.take(np.flatnonzero(is_ours | ~is_theirs))


def shared_trials(one: ScoreTable, other: ScoreTable) -> Indices:
    """The rows of one table whose keys show that the other has them too."""
    if not one.key or one.key != other.key:
        return np.empty(0, np.int64)
    ours, theirs = _identities([one, other])
    return np.flatnonzero(np.isin(ours, theirs))


def _all_trials(tables: Sequence[ScoreTable]) -> tuple[ScoreTable, list[Indices]]:
    """Every trial once, and where each table's rows are among them."""
    keyed = [table for table in tables if table.key]
    first = keyed[0] if keyed else max(tables, key=lambda table: table.has_subjects)
    trials, places = replace(first, genuine=None, scores={}), [np.arange(len(first))] * len(keyed)
    for table in keyed:
        if table.key != first.key:
            raise SweepError(
                f"{first.source} names its trials by {some(first.key)}, and {table.source} by "
                f"{some(table.key)}, so they cannot be matched. Give both the same layout."
            )
    if keyed[1:]:
        trials, places = _by_key(keyed, trials)
    for table in tables:
        if not table.key and len(table) != len(first):
            is_unlabelled = all(one.genuine is None for one in tables)
            raise SweepError(
                f"{first.source} has {len(first):,} trials and {table.source} has {len(table):,}. "
                "Without keys they are matched row by row, so give both the same trials in the "
                "same order, with NaN for a failure." + (_TWO_CLASSES if is_unlabelled else "")
            )
    if len(keyed) < len(tables) > 1:
        unnamed = some((table.source for table in tables if not table.key), 3)
        notice(f"Matched row by row, as no keys name the trials of {unnamed}")
    found = iter(places)
    return trials, [next(found) if table.key else np.arange(len(table)) for table in tables]


def _by_key(tables: Sequence[ScoreTable], first: ScoreTable) -> tuple[ScoreTable, list[Indices]]:
    identities = _identities(tables)
    if all(np.array_equal(own, identities[0]) for own in identities):
        return first, [np.arange(len(first))] * len(tables)
    _, rows, trial = np.unique(np.concatenate(identities), return_index=True, return_inverse=True)
    order = np.argsort(rows)
    places = np.split(np.argsort(order)[trial], np.cumsum([len(table) for table in tables[:-1]]))
    if len(rows) > len(first):
        first = stacked([first, *tables[1:]], first.source).take(rows[order])
    return first, places


def _identities(tables: Sequence[ScoreTable]) -> list[Indices]:
    """A number for each row of each table, equal for the same trial or the same repeat of it."""
    columns = [Names.joined([table.names[role] for table in tables]) for role in tables[0].key]
    ends = np.cumsum([len(table) for table in tables[:-1]])
    numbers = combined(columns)
    again = np.concatenate([occurrences(own) for own in np.split(numbers, ends)])
    if again.any():
        numbers = np.unique(numbers, return_inverse=True)[1] * (again.max() + 1) + again
    return np.split(numbers, ends)


def _among(rows: Indices, size: int) -> Flags:
    return np.bincount(rows, minlength=size) > 0


def _what_files_lack(
    trials: ScoreTable, tables: Sequence[ScoreTable], places: Sequence[Indices], n_files: int
) -> str:
    sentences = []
    for file, rows in zip(tables[:n_files], places, strict=False):
        has = _among(rows, len(trials))
        for other, its_rows in zip(tables, places, strict=True):
            if len(missing := its_rows[~has[its_rows]]):
                sentences.append(f"{file.source} lacks {trials.trials(missing)} of {other.source}.")
                break
    return " ".join(sentences[:3])


def _labels(
    trials: ScoreTable, tables: Sequence[ScoreTable], places: Sequence[Indices]
) -> Flags | None:
    """Which trials are genuine. All tables that know must agree, also on the subjects."""
    labels, told_by = np.zeros(len(trials), bool), np.full(len(trials), -1)
    for at, (table, rows) in enumerate(zip(tables, places, strict=True)):
        if table.has_subjects and trials.has_subjects and at:
            _check_subjects(trials.take(rows), table)
        if table.genuine is None:
            continue
        if len(differing := rows[(told_by[rows] >= 0) & (labels[rows] != table.genuine)]):
            remedy = "" if table.key and trials.key else _SAME_ORDER
            raise SweepError(
                f"{tables[told_by[differing[0]]].source} and {table.source} disagree on the labels "
                f"of {trials.trials(differing)}. {remedy or 'Correct one of them.'}"
            )
        labels[rows], told_by[rows] = table.genuine, at
    if (told_by < 0).all():
        return None
    if len(unknown := np.flatnonzero(told_by < 0)):
        raise SweepError(f"No file has labels for {trials.trials(unknown)}. Give them with --key.")
    return labels


def _check_subjects(one: ScoreTable, other: ScoreTable) -> None:
    for role in (PROBE_SUBJECT,) if other.key else (PROBE_SUBJECT, CLAIMED):
        ours, theirs = one.names[role], other.names[role]
        if len(
            rows := np.flatnonzero(np.not_equal(*np.split(Names.joined([ours, theirs]).codes, 2)))
        ):
            where = other.names[PROBE].at if other.key else other.trial
            differing = (
                f"{where(r)} ({ours.at(r)} or {theirs.at(r)})" for r in rows[:1000].tolist()
            )
            raise SweepError(
                f"{one.source} and {other.source} disagree on the subject of "
                f"{some(dict.fromkeys(differing))}. "
                f"{'Correct one of them.' if other.key else _SAME_ORDER}"
            )
