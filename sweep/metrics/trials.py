"""The order in which a probe set's scores are kept."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Indices


@dataclass(frozen=True)
class Part:
    """A run of a score vector: genuine scores, then impostor scores probe by probe.

    Impostors of the probe with genuine score p are `offsets[p]:offsets[p + 1]` within the run.
    There are no offsets, and so no ranks, unless every probe meets every subject.
    """

    name: str
    span: slice
    n_genuine: int
    offsets: Indices | None
    n_non_mated: int = 0  # probes of people who are not enrolled, whose scores end the run

    @property
    def n_subjects(self) -> int:
        """How many subjects each probe meets, or 0 where there are no ranks."""
        return 0 if self.offsets is None else int(self.offsets[1] - self.offsets[0]) + 1

    @property
    def n_impostor(self) -> int:
        return self.span.stop - self.span.start - self.n_genuine


@dataclass(frozen=True)
class Trials:
    """Which probe is compared with which subject.

    Attributes:
        owners: each probe's subject; numbers from `n_subjects` up are people who are not enrolled.
        n_subjects: how many subjects are enrolled.
        held_out: for each person, whether their probes are `eval`. With none, there is one part.
        cells: the ascending flat positions of the trials in the probes x subjects matrix, or
            None for all of it.
    """

    owners: Indices
    n_subjects: int
    held_out: NDArray[np.bool_]
    cells: Indices | None = None

    def __len__(self) -> int:
        return len(self.owners) * self.n_subjects if self.cells is None else len(self.cells)

    def __reduce__(self) -> tuple[Any, ...]:
        """The cached order is cheaper to work out again than to send."""
        return Trials, (self.owners, self.n_subjects, self.held_out, self.cells)

    @cached_property
    def _probes_by_part(self) -> dict[str, NDArray[np.bool_]]:
        in_eval = self.held_out[self.owners]
        return {"dev": ~in_eval, "eval": in_eval} if self.held_out.any() else {"all": ~in_eval}

    def _genuine(self) -> Indices:
        """The positions of the genuine trials, in the order of the cells."""
        enrolled = np.flatnonzero(self.owners < self.n_subjects)
        cells = enrolled * self.n_subjects + self.owners[enrolled]
        return cells if self.cells is None else np.flatnonzero(np.isin(self.cells, cells))

    def _probe_of(self, positions: Indices) -> Indices:
        return (positions if self.cells is None else self.cells[positions]) // self.n_subjects

    def _per_probe(self) -> Indices:
        if self.cells is None:
            return np.full(len(self.owners), self.n_subjects)
        return np.bincount(self.cells // self.n_subjects, minlength=len(self.owners))

    @cached_property
    def parts(self) -> list[Part]:
        """The parts in their order. The first is the one on which choices are made."""
        parts, start = [], 0
        genuine_probes, per_probe = self._probe_of(self._genuine()), self._per_probe()
        for name, probes in self._probes_by_part.items():
            n_genuine, size = int(probes[genuine_probes].sum()), int(per_probe[probes].sum())
            offsets = n_genuine + np.arange(n_genuine + 1) * (self.n_subjects - 1)
            span = slice(start, start + size)
            if self.cells is None:
                parts.append(Part(name, span, n_genuine, offsets, int(probes.sum()) - n_genuine))
            else:
                parts.append(Part(name, span, n_genuine, None))
            start += size
        return parts

    @property
    def dev(self) -> Part:
        """The part on which choices are made: `dev`, or else `all`."""
        return self.parts[0]

    @property
    def eval(self) -> Part:
        """The part that is reported: `eval`, or else `all`."""
        return self.parts[-1]

    @cached_property
    def order(self) -> Indices:
        """Indexing scores that are in the order of the cells by this gives the score vector."""
        genuine, per_probe = self._genuine(), self._per_probe()
        enrolled = self.owners < self.n_subjects
        runs = []
        for probes in self._probes_by_part.values():
            impostor = np.repeat(probes & enrolled, per_probe)
            impostor[genuine] = False
            runs.append(genuine[probes[self._probe_of(genuine)]])
            runs.append(np.flatnonzero(impostor))
            runs.append(np.flatnonzero(np.repeat(probes & ~enrolled, per_probe)))
        return np.concatenate(runs)

    def subjects_in(self, part: Part) -> int:
        """How many subjects have a genuine trial in the part."""
        probes = self._probe_of(self._genuine())
        return len(np.unique(self.owners[probes[self._probes_by_part[part.name][probes]]]))

    def pairs(self) -> tuple[Indices, Indices]:
        """The probe and the claimed subject of each entry of the score vector."""
        return np.divmod(
            self.order if self.cells is None else self.cells[self.order], self.n_subjects
        )

    def people(self) -> tuple[Indices, Indices]:
        """The person who probes and the person who is claimed, in each entry of the vector."""
        probes, claimed = self.pairs()
        return self.owners[probes], claimed

    @property
    def strata(self) -> Indices:
        """A number for each person. Resampling keeps the count of people with each number."""
        return self.held_out + 2 * (np.arange(len(self.held_out)) >= self.n_subjects)
