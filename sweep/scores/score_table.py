"""Trials with whatever names, labels and scores are known of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from sweep.arrays import Flags, Floats, Indices
from sweep.datasets.arrow import arrow_array
from sweep.datasets.order import natural_key
from sweep.datasets.problems import counted
from sweep.digest import digest
from sweep.errors import SweepError, some
from sweep.scores.image_keys import locate
from sweep.scores.layouts import CLAIMED, PROBE, PROBE_SUBJECT, REFERENCE
from sweep.scores.names import Names, combined


@dataclass(frozen=True)
class ScoreTable:
    """A row for each trial."""

    source: str  # the file or files, for messages
    size: int
    names: dict[str, Names]  # any of probe_key, claimed_subject, reference_key and probe_subject
    genuine: Flags | None
    scores: dict[str, Floats]  # by system, as written. NaN is a failure to acquire

    def __len__(self) -> int:
        return self.size

    @property
    def has_subjects(self) -> bool:
        return CLAIMED in self.names

    @property
    def key(self) -> list[str]:
        """The columns that tell which trial a row is; none where only its position does."""
        roles = (PROBE, CLAIMED, REFERENCE) if PROBE in self.names else ()
        return [role for role in roles if role in self.names]

    @property
    def failed(self) -> Flags:
        """The trials that any system could not score."""
        return np.any([np.isnan(scores) for scores in self.scores.values()], axis=0)

    def fingerprint(self) -> str:
        """A hash of the scores and their keys, whatever the order of the rows."""
        keys = [self.names[role].in_order() for role in self.key]
        order = np.argsort(numbers := combined(keys))
        scores = (own[order] for own in self.scores.values())
        return digest([own.distinct for own in keys], numbers[order], *scores)

    def take(self, rows: Indices) -> "ScoreTable":
        return ScoreTable(
            self.source,
            len(rows),
            {role: names.take(rows) for role, names in self.names.items()},
            None if self.genuine is None else self.genuine[rows],
            {system: scores[rows] for system, scores in self.scores.items()},
        )

    def columns(self) -> dict[str, pa.Array]:
        """What is known of the trials apart from their scores, to write beside new ones."""
        roles = (PROBE, PROBE_SUBJECT, CLAIMED, REFERENCE)
        columns = {role: self.names[role].arrow() for role in roles if role in self.names}
        if self.genuine is not None and not self.has_subjects:
            columns["genuine"] = arrow_array(self.genuine)
        return columns

    def trial(self, row: int) -> str:
        keys = [self.names[role].at(row) for role in self.key[:2]]
        return " against ".join(keys) or f"trial {row + 1:,}"

    def trials(self, rows: Indices) -> str:
        """How many rows these are, and the first few."""
        names = ", ".join(map(self.trial, rows[:5].tolist()))
        return f"{counted(len(rows), 'trial')} ({names}{', ...' if len(rows) > 5 else ''})"

    def matrix(self, system: str, image_paths: Sequence[str], subjects: Sequence[str]) -> Floats:
        """A system's scores for these images against these subjects."""
        if self.key != [PROBE, CLAIMED]:
            raise SweepError(
                f"To join a sweep of images, {self.source} needs one score for each probe and "
                "subject, with the probe's path and both subjects. Use bob's CSV or four columns."
            )
        probes, claimed = self.names[PROBE], self.names[CLAIMED]
        column = {name: place for place, name in enumerate(claimed.distinct)}
        if unknown := [name for name in subjects if name not in column]:
            claims = some(sorted(column, key=natural_key), 3)
            raise SweepError(
                f"{self.source} has no scores against {counted(len(unknown), 'enrolled subject')}: "
                f"{some(unknown)}. It claims {claims}. Spell them alike."
            )
        rows = locate(image_paths, probes.distinct, Path(self.source))
        wanted = rows[:, None] * len(column) + np.array([column[name] for name in subjects])
        order = np.argsort(cells := probes.codes * len(column) + claimed.codes)
        places = order[np.searchsorted(cells[order], wanted).clip(max=len(self) - 1)]
        matrix = np.where(cells[places] == wanted, self.scores[system][places], np.nan)
        if len(missing := wanted[np.isnan(matrix)]):
            probe, claim = np.divmod(missing, len(column))
            names = {PROBE: Names(probes.distinct, probe), CLAIMED: Names(claimed.distinct, claim)}
            lacking = ScoreTable("", len(missing), names, None, {}).trials(np.arange(len(missing)))
            raise SweepError(
                f"{self.source} lacks {lacking}, or has NaN for them. A sweep of images needs a "
                "score for every probe against every enrolled subject."
            )
        return matrix


def stacked(tables: Sequence[ScoreTable], source: str) -> ScoreTable:
    """One table below the other, with the columns that all have."""
    first = tables[0]
    labels = [table.genuine for table in tables if table.genuine is not None]
    return ScoreTable(
        source,
        sum(map(len, tables)),
        {
            role: Names.joined([table.names[role] for table in tables])
            for role in first.names
            if all(role in table.names for table in tables)
        },
        np.concatenate(labels) if len(labels) == len(tables) else None,
        {
            system: np.concatenate([table.scores[system] for table in tables])
            for system in first.scores
            if all(system in table.scores for table in tables)
        },
    )
