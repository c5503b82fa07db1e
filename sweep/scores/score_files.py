"""Scores from other systems: checked, and matched trial by trial.

A trial is one probe compared with one claimed subject.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.datasets.arrow import arrow_array
from sweep.datasets.files import composed, tidy_path
from sweep.datasets.order import natural_key
from sweep.datasets.problems import counted
from sweep.errors import SweepError, some
from sweep.scores.image_keys import locate
from sweep.scores.score_columns import read_columns
from sweep.scores.score_formats import HEADINGS

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_MAY_BE_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"


@dataclass(frozen=True)
class ScoreSet:
    """The scores that one or more files give to the same trials."""

    probe_keys: list[str]  # in natural order
    probe_subjects: list[str]  # one for each key
    subjects: list[str]  # the claimed ones, in natural order
    cells: np.ndarray  # of each trial, ascending: probe * len(subjects) + claimed subject
    scores: list[np.ndarray]  # for each file, aligned with `cells`
    files: Sequence[Path] = ()

    def matrix(self, member: int, probe_keys: Sequence[str], subjects: Sequence[str]) -> np.ndarray:
        """One file's scores for these image paths against these subjects."""
        file = self.files[member]
        column = {name: place for place, name in enumerate(self.subjects)}
        if unknown := [name for name in subjects if name not in column]:
            raise SweepError(
                f"{file} has no scores against {counted(len(unknown), 'enrolled subject')}: "
                f"{some(unknown)}. It claims {some(self.subjects, 3)}. Spell them alike."
            )
        rows = locate(probe_keys, self.probe_keys, file)
        wanted = rows[:, None] * len(column) + np.array([column[name] for name in subjects])
        places = np.searchsorted(self.cells, wanted).clip(max=len(self.cells) - 1)
        if len(missing := wanted[self.cells[places] != wanted]):
            raise SweepError(
                f"{file} lacks {self._name(missing)}. A sweep needs a score for every probe "
                "against every enrolled subject."
            )
        return self.scores[member][places]

    def _name(self, cells: np.ndarray) -> str:
        pairs = (divmod(cell, len(self.subjects)) for cell in cells[:5].tolist())
        names = ", ".join(f"{self.probe_keys[p]} against {self.subjects[s]}" for p, s in pairs)
        return f"{counted(len(cells), 'trial')} ({names}{', ...' if len(cells) > 5 else ''})"


def read_scores(path: Path) -> pa.Table:
    """A file's trials in its own order: probe_key, probe_subject, claimed_subject and score."""
    table = _table(path)
    _trials(table, path)
    return table


def match_trials(paths: Sequence[Path]) -> ScoreSet:
    """The files' scores side by side. They must hold the same trials, in any order."""
    with ThreadPoolExecutor(2) as pool:
        first, *others = pool.map(lambda path: _trials(_table(path), path), paths)
    for other in others:
        _check_same_trials(first, other)
    scores = [one.scores[0] for one in (first, *others)]
    return ScoreSet(
        first.probe_keys, first.probe_subjects, first.subjects, first.cells, scores, tuple(paths)
    )


def _table(path: Path) -> pa.Table:
    table = read_columns(path)
    if not len(table):
        raise SweepError(f"{path} has no trials. Give it a row for each score.")
    scores = _numbers(table["score"], path).combine_chunks()
    if not pc.all(pc.is_finite(scores), skip_nulls=False).as_py():
        bad = np.flatnonzero(~np.isfinite(scores.to_numpy(zero_copy_only=False)))
        examples = ", ".join(
            "{probe_key} against {claimed_subject}: {score!r}".format(**row)
            for row in table.take(bad[:5]).to_pylist()
        )
        raise SweepError(
            f"{path} has {counted(len(bad), 'trial')} whose score is missing or not a finite "
            f"number ({examples}). Score them, or delete those trials from every file."
        )
    return table.set_column(3, "score", scores)


def _numbers(column: pa.ChunkedArray, path: Path) -> pa.ChunkedArray:
    """The scores as floats; NULL for text that is no number."""
    try:
        return column.cast(pa.float64(), safe=False)
    except pa.ArrowException:
        if column.type not in (pa.string(), pa.large_string()):
            raise SweepError(f"The scores in {path} are {column.type}. Save numbers.") from None
    texts = pc.replace_substring(column, "\N{MINUS SIGN}", "-")
    with_comma = texts.filter(pc.match_substring(texts, ","))
    if len(with_comma):
        has_points = pc.any(pc.match_substring(texts, ".")).as_py()
        if has_points or pc.all(pc.match_substring_regex(with_comma, _MAY_BE_THOUSANDS)).as_py():
            raise SweepError(
                f"In the score '{with_comma[0]}' of {path}, the comma may mark decimals or "
                "thousands. Write every score with a decimal point and no thousands marks."
            )
        texts = pc.replace_substring(texts, ",", ".")
    return pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, None).cast(pa.float64())


def _trials(table: pa.Table, path: Path) -> ScoreSet:
    (keys, probe), (people, person), (subjects, claimed) = (
        _coded(table, column, path) for column in list(HEADINGS)[:3]
    )
    person_of = np.zeros(len(keys), np.int64)
    person_of[probe] = person
    if len(rows := np.flatnonzero(person_of[probe] != person)):
        other = dict(zip(probe[rows].tolist(), person[rows].tolist(), strict=True))
        names = (f"{keys[p]} ({people[q]} and {people[person_of[p]]})" for p, q in other.items())
        raise SweepError(
            f"In {path}, a probe has more than one subject: {some(names)}. Give each probe a key "
            "of its own, such as its folder and file name."
        )
    cells = probe * len(subjects) + claimed
    order = np.argsort(cells)
    cells, scores = cells[order], np.from_dlpack(table["score"].combine_chunks())[order]
    trials = ScoreSet(keys, [people[at] for at in person_of], subjects, cells, [scores], (path,))
    if len(repeated := cells[1:][cells[1:] == cells[:-1]]):
        raise SweepError(
            f"{path} repeats {trials._name(np.unique(repeated))}. Keep one score for each probe "
            "and claimed subject; for a subject with several templates, combine their scores."
        )
    return trials


def _coded(table: pa.Table, column: str, path: Path) -> tuple[list[str], np.ndarray]:
    """A column's distinct names in natural order, and each row's place among them."""
    encoded = table[column].dictionary_encode(null_encoding="encode").combine_chunks()
    tidy = tidy_path if column == "probe_key" else composed
    written = [tidy(name or "") for name in encoded.dictionary.to_pylist()]
    indices: np.ndarray = np.from_dlpack(encoded.indices)
    if "" in written:
        row = table.take(arrow_array([int(np.argmax(indices == written.index("")))])).to_pylist()
        raise SweepError(f"A trial in {path} has no {column}: {row[0]}. Fill it in or delete it.")
    names = sorted(set(written), key=natural_key)
    place = {name: at for at, name in enumerate(names)}
    return names, np.array([place[name] for name in written], np.int64)[indices]


def _check_same_trials(one: ScoreSet, other: ScoreSet) -> None:
    same_names = (one.probe_keys, one.subjects) == (other.probe_keys, other.subjects)
    if not (same_names and np.array_equal(one.cells, other.cells)):
        lacks = [
            f"{b.files[0]} lacks {a._name(missing)} of {a.files[0]}."
            for a, b in ((one, other), (other, one))
            if len(missing := _not_in(a, b))
        ]
        raise SweepError(f"{' '.join(lacks)} Give every file the same trials, spelt alike.")
    pairs = zip(one.probe_keys, one.probe_subjects, other.probe_subjects, strict=True)
    if differing := [f"{key} ({a} or {b})" for key, a, b in pairs if a != b]:
        raise SweepError(
            f"{one.files[0]} and {other.files[0]} disagree on the subject of {some(differing)}. "
            "Correct one of them."
        )


def _not_in(one: ScoreSet, other: ScoreSet) -> np.ndarray:
    """The cells of one's trials that the other lacks."""

    def places(names: list[str], among: list[str]) -> np.ndarray:
        place = {name: at for at, name in enumerate(among)}
        return np.array([place.get(name, -1) for name in names], np.int64)

    probe, claimed = np.divmod(one.cells, len(one.subjects))
    probe = places(one.probe_keys, other.probe_keys)[probe]
    claimed = places(one.subjects, other.subjects)[claimed]
    there = np.isin(probe * len(other.subjects) + claimed, other.cells)
    return one.cells[(probe < 0) | (claimed < 0) | ~there]
