"""Trials with the names of their probes and people."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweep.metrics.trials import Trials


@dataclass(frozen=True)
class NamedTrials:
    """A probe set's trials with a name for each probe, and for each person, the enrolled first."""

    trials: Trials
    probes: list[str]
    people: list[str]

    def table(self, scores: NDArray[np.float64]) -> pa.Table:
        """A score vector with a row for each trial, probe by probe."""
        by_probe = np.argsort(self.trials.order)
        probes, claimed = (indices[by_probe] for indices in self.trials.pairs())
        people, parts = pa.array(self.people, pa.string()), self.trials.parts
        part_of = np.repeat(np.arange(len(parts)), [p.span.stop - p.span.start for p in parts])
        return pa.table(
            {
                "probe_key": pa.array(self.probes, pa.string()).take(probes),
                "probe_subject": people.take(self.trials.owners[probes]),
                "claimed_subject": people.take(claimed),
                "score": scores[by_probe],
                "part": pa.array([part.name for part in parts]).take(part_of[by_probe]),
            }
        )

    def arrays(self) -> dict[str, Any]:
        """Plain arrays, as a results folder stores them."""
        trials = self.trials
        return {
            "probes": np.array(self.probes),
            "people": np.array(self.people),
            "owners": trials.owners,
            "n_subjects": trials.n_subjects,
            "held_out": trials.held_out,
        } | ({} if trials.cells is None else {"cells": trials.cells})

    @classmethod
    def from_arrays(cls, saved: Mapping[str, Any]) -> Self:
        trials = Trials(
            saved["owners"], int(saved["n_subjects"]), saved["held_out"], saved.get("cells")
        )
        return cls(trials, saved["probes"].tolist(), saved["people"].tolist())
