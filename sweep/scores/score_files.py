"""Reading the score files and keys that other programs wrote."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats
from sweep.console import notice
from sweep.datasets.files import composed, tidy_path
from sweep.datasets.problems import counted
from sweep.errors import SweepError, some, suggest
from sweep.scores.labels import genuine_flags
from sweep.scores.layouts import (
    CLAIMED,
    PROBE,
    PROBE_SUBJECT,
    REFERENCE,
    Layout,
    read_key_file,
    read_score_file,
)
from sweep.scores.matching import MISSING_REMEDY, match, share_of_key
from sweep.scores.names import Names, combined, occurrences
from sweep.scores.numbers import is_number, read_numbers
from sweep.scores.score_table import ScoreTable, stacked
from sweep.scores.sources import ScoreSource, TwoFiles
from sweep.scores.tables import Cells

Systems = Mapping[str, ScoreSource]


def read_scores(systems: Systems) -> ScoreTable:
    """The systems' scores side by side, in the order of the first file. Labels are not needed."""
    return _read_part(systems).matched()


def read_parts(dev: Systems, held_out: Systems) -> list[ScoreTable]:
    """As `read_scores`, for dev and any eval files. One key may serve both."""
    if not held_out:
        return [read_scores(dev)]
    parts = _read_part(dev), _read_part(held_out)
    if parts[0].keys.keys() & parts[1].keys.keys() and any(parts[0].may_lack):
        raise SweepError(
            "With one key for dev and eval, a missing trial could belong to either. Give a key "
            "for each."
        )
    return [own.matched(other) for own, other in (parts, parts[::-1])]


class _Part(NamedTuple):
    systems: list[str]
    files: list[ScoreTable]
    may_lack: list[bool]
    keys: dict[Path, ScoreTable]

    def matched(self, other: "_Part | None" = None) -> ScoreTable:
        keys = [
            share_of_key(key, self.files, other.files) if other and path in other.keys else key
            for path, key in self.keys.items()
        ]
        table = match(self.files, self.may_lack, keys)
        return replace(table, scores={name: table.scores[name] for name in self.systems})


def _read_part(systems: Systems) -> _Part:
    by_file: dict[ScoreSource, dict[str, str | None]] = {}
    for name, source in systems.items():
        by_file.setdefault(replace(source, column=None), {})[name] = source.column
    with ThreadPoolExecutor(2) as pool:
        tables = list(pool.map(_read_source, by_file, by_file.values()))
    labels = {source.key: source.label for source in by_file if source.key}
    keys = {
        path: _checked(_trials(path, *read_key_file(path, own))) for path, own in labels.items()
    }
    return _Part(list(systems), tables, [source.missing_as_failures for source in by_file], keys)


def score_columns(file: Path, label: str | None = None) -> list[str]:
    """The headings of a file's systems. Without a header there is one, `score`."""
    layout = read_score_file(file, label, only_start=True)[1]
    if layout.ignored:
        notice(f"Columns of {file.name} that are ignored: {some(layout.ignored)}")
    return list(layout.scores)


def _read_source(source: ScoreSource, columns: Mapping[str, str | None]) -> ScoreTable:
    """`columns` has the heading of each system that is wanted."""
    if not isinstance(source.file, TwoFiles):
        return _checked(_read_file(source.file, source, columns))
    tables = []
    for file, is_genuine in zip(source.file, (True, False), strict=True):
        table = _read_file(file, source, columns)
        if table.genuine is not None and (table.genuine != is_genuine).any():
            kind = "genuine" if is_genuine else "impostor"
            raise SweepError(
                f"{file} is given as {kind} scores, but its own columns say otherwise of "
                f"{table.trials(np.flatnonzero(table.genuine != is_genuine))}. Give it as an "
                "ordinary score file or, if a comma marks its decimals, write a point."
            )
        tables.append(replace(table, genuine=np.full(len(table), is_genuine)))
    return _checked(stacked(tables, f"{source.file.genuine} with {source.file.impostor.name}"))


def _read_file(path: Path, source: ScoreSource, columns: Mapping[str, str | None]) -> ScoreTable:
    cells, layout = read_score_file(path, source.label)
    table = _trials(path, cells, layout)
    if cells.headings is None and len(cells.columns) == 2:
        _refuse_decimal_commas(path, cells)
    places = {name: _place(path, cells, layout, column) for name, column in columns.items()}
    forgiving = source.missing_as_failures
    return replace(
        table, scores={n: _scores(table, cells, at, forgiving) for n, at in places.items()}
    )


def _refuse_decimal_commas(path: Path, cells: Cells) -> None:
    """Lines such as 0,25 are one score to some programs and two columns to others."""
    whole, fraction = cells.sample(0), cells.sample(1)
    if cells.delimiter == "," and all(map(is_number, whole)) and all(map(str.isdigit, fraction)):
        raise SweepError(
            f"In the line '{whole[0]},{fraction[0]}' of {path}, the comma may mark decimals or "
            "separate columns. Write decimal points, or add a header."
        )


def _place(path: Path, cells: Cells, layout: Layout, column: str | None) -> int:
    if column is None:
        if len(layout.scores) > 1:
            raise SweepError(
                f"{path} has several columns of scores: {some(layout.scores)}. Choose one, as "
                f'column = "{next(iter(layout.scores))}" in the experiment.'
            )
        return next(iter(layout.scores.values()))
    headings = {heading: at for at, heading in enumerate(cells.headings or ())} | layout.scores
    if column not in headings:
        raise SweepError(f"{path} has no column '{column}'. {suggest(column, headings)}")
    return headings[column]


def _trials(path: Path, cells: Cells, layout: Layout) -> ScoreTable:
    """A file's names and labels."""
    size, genuine = len(cells.columns[0]), None
    names = {
        role: Names.of(cells.columns[at], tidy_path if role in (PROBE, REFERENCE) else composed)
        for role, at in layout.names.items()
    }
    if CLAIMED in names:
        people = Names.joined([names[PROBE_SUBJECT], names[CLAIMED]]).codes
        genuine = people[:size] == people[size:]
    elif layout.label is not None:
        genuine = genuine_flags(*Names.of(cells.columns[layout.label], str), path)
    return ScoreTable(str(path), size, names, genuine, {})


def _scores(table: ScoreTable, cells: Cells, at: int, missing_as_failures: bool) -> Floats:
    scores, absent = read_numbers(cells.columns[at], table.source)
    for bad, what, remedy in (
        (np.isinf(scores), "not a finite number", "Correct them, or write NaN for a failure"),
        (absent & (not missing_as_failures), "missing", f"Score them, or {MISSING_REMEDY}"),
    ):
        if len(rows := np.flatnonzero(bad)):
            examples = (
                f"{table.trial(r)}: {cells.columns[at][r].as_py()!r}" for r in rows[:5].tolist()
            )
            raise SweepError(
                f"{table.source} has {counted(len(rows), 'trial')} whose score is {what} "
                f"({', '.join(examples)}). {remedy}."
            )
    return scores


def _checked(table: ScoreTable) -> ScoreTable:
    """The table less its placeholder keys. Refuses empty names and contradictory trials."""
    names = dict(table.names)
    if PROBE in names and len(names[PROBE].distinct) == 1:
        others = [names[role] for role in table.key]
        if occurrences(combined(others)).any():  # a placeholder, such as x
            names = {role: names[role] for role in (PROBE_SUBJECT, CLAIMED) if role in names}
    if table.has_subjects and REFERENCE in names:
        has_one_template = (
            PROBE not in names or not occurrences(combined([names[PROBE], names[CLAIMED]])).any()
        )
        if has_one_template:
            del names[REFERENCE]
    table = replace(table, names=names)
    for role, column in names.items():
        if "" in column.distinct:
            row = int(np.argmax(column.codes == column.distinct.index("")))
            raise SweepError(
                f"Trial {row + 1:,} in {table.source} has no {role}. Fill it in or delete it."
            )
    if table.key:
        _check_repeats(table)
    if table.key and table.has_subjects:
        _check_probes(table)
    return table


def _check_repeats(table: ScoreTable) -> None:
    """A repeated trial is an error with subjects, and else a notice: published pairs repeat."""
    again = occurrences(combined([table.names[role] for role in table.key]))
    if not len(rows := np.flatnonzero(again == 1)):
        return
    if table.has_subjects:
        raise SweepError(
            f"{table.source} repeats {table.trials(rows)}. Keep one score for each probe and "
            "claimed subject. For several templates a subject, name them in a column "
            "bio_ref_template_id, or use bob's five columns."
        )
    notice(f"{table.source} repeats {table.trials(rows)}. Every row counts.")


def _check_probes(table: ScoreTable) -> None:
    probes, people = table.names[PROBE], table.names[PROBE_SUBJECT]
    person = np.zeros(len(probes.distinct), np.int64)
    person[probes.codes] = people.codes
    if len(rows := np.flatnonzero(person[probes.codes] != people.codes)):
        names = {
            probes.at(row): f"{people.at(row)} and {people.distinct[person[probes.codes[row]]]}"
            for row in rows[:1000].tolist()
        }
        raise SweepError(
            f"In {table.source}, a probe has more than one subject: "
            f"{some(f'{key} ({both})' for key, both in names.items())}. Give each probe a key of "
            "its own, such as its folder and file name."
        )
