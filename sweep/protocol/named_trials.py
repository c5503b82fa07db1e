"""Trials with the names of their probes and people."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.arrays import Floats
from sweep.metrics.trials import DisjointTrials, PairTrials, SubjectlessTrials, Trials

_KINDS: dict[str, type[Trials]] = {
    "disjoint": DisjointTrials,
    "pairs": PairTrials,
    "subjectless": SubjectlessTrials,
}
_SAVED_AS = {"probe_subjects": "owners"}  # its name in results folders


@dataclass(frozen=True)
class NamedTrials:
    """A probe set's trials with a name for each probe, and for each person, the enrolled first.

    `groups` gives each probe's value, as text, in the columns that results are broken down by.
    """

    trials: Trials
    probes: list[str]
    people: list[str]
    groups: dict[str, list[str | None]] = field(default_factory=dict)

    def table(self, scores: Floats) -> pa.Table:
        """A score vector with a row for each trial: probe by probe, or as pairs were listed.

        A trial is genuine exactly where `probe_subject` equals `claimed_subject`. Trials without
        subjects have `genuine` in place of those, and only the keys that their files had.
        """
        trials = self.trials
        entry = np.empty(len(trials), np.int64)
        entry[trials.order] = np.arange(len(trials))
        probes, claimed = (indices[entry] for indices in trials.pairs())
        keys, people = pa.array(self.probes, pa.string()), pa.array(self.people, pa.string())
        parts = pa.array([part.name for part in trials.parts])
        scored = {
            "score": scores[entry],
            "part": parts.take((entry >= trials.dev.span.stop).astype(np.int8)),
        }
        if isinstance(trials, SubjectlessTrials):
            sides = {"probe_key": probes, "reference_key": claimed}
            known = {name: keys.take(side) for name, side in sides.items() if self.probes[side[0]]}
            return pa.table(known | {"genuine": trials.genuine} | scored)
        subjects = people.take(trials.probe_subjects)
        columns = {
            "probe_key": keys.take(probes),
            "probe_subject": subjects.take(probes),
            "claimed_subject": (subjects if isinstance(trials, PairTrials) else people).take(
                claimed
            ),
            **scored,
        }
        if isinstance(trials, PairTrials):
            own, other = columns["probe_subject"], columns["claimed_subject"]
            reference = keys.take(claimed)
            # Other programs take the label from the two ids, so the claim follows the label.
            someone_else = pc.if_else(pc.equal(own, other), reference, other)
            columns |= {
                "claimed_subject": pc.if_else(trials.genuine, own, someone_else),
                "reference_key": reference,
                "reference_subject": other,
                "genuine": trials.genuine,
            }
        elif trials.cells is not None:
            template = np.arange(len(trials)) - np.searchsorted(trials.cells, trials.cells)
            if template.any():  # a subject's several templates are told apart by number
                columns["reference_key"] = pa.array(template + 1).cast(pa.string())
        return pa.table(columns)

    def arrays(self) -> dict[str, Any]:
        """Plain arrays, as a results folder stores them."""
        saved: dict[str, Any] = {"probes": np.array(self.probes), "people": np.array(self.people)}
        for one in fields(self.trials):
            if (value := getattr(self.trials, one.name)) is not None:
                saved[_SAVED_AS.get(one.name, one.name)] = value
        for name, kind in _KINDS.items():
            if type(self.trials) is kind:
                saved["kind"] = np.array(name)
        if self.groups:
            values = np.array(list(self.groups.values()), object)
            saved["groups"], saved["group_values"] = np.array(list(self.groups)), values.astype(str)
            saved["group_known"] = np.not_equal(values, np.array(None))
        return saved

    @classmethod
    def from_arrays(cls, saved: Mapping[str, Any]) -> Self:
        kind = _KINDS[str(saved["kind"])] if "kind" in saved else Trials
        given = {one.name: saved.get(_SAVED_AS.get(one.name, one.name)) for one in fields(kind)}
        arguments: dict[str, Any] = given | {"n_subjects": int(saved["n_subjects"])}
        groups = {}
        if "groups" in saved:
            values = np.where(saved["group_known"], saved["group_values"], np.array(None))
            groups = dict(zip(saved["groups"].tolist(), values.tolist(), strict=True))
        return cls(kind(**arguments), saved["probes"].tolist(), saved["people"].tolist(), groups)
