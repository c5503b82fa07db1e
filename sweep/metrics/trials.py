"""A probe set's trials, and the order in which their scores are kept.

A system's scores are one *score vector*: dev's, then eval's, each with its genuine scores first.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Flags, Indices

WHOLE = slice(None)


@dataclass(frozen=True)
class Part:
    """A run of a score vector: genuine scores, then impostor scores probe by probe.

    Impostors of the probe with genuine score p are `offsets[p]:offsets[p + 1]` within the run.
    There are no offsets, and so no ranks, unless its probes all meet the same subjects, once each.
    """

    name: str
    span: slice
    n_genuine: int
    offsets: Indices | None
    n_non_mated: int = 0  # probes of people who are not enrolled, whose scores end the run
    n_failed: int = 0  # trials that could not be scored, which the run leaves out

    @property
    def n_subjects(self) -> int:
        """How many subjects each probe meets, or 0 where there are no ranks."""
        return 0 if self.offsets is None else int(self.offsets[1] - self.offsets[0]) + 1

    @property
    def n_impostor(self) -> int:
        return self.span.stop - self.span.start - self.n_genuine

    @property
    def fta(self) -> float:
        """The share of the trials that could not be scored: failures to acquire."""
        return self.n_failed / (self.n_failed + self.n_genuine + self.n_impostor)


@dataclass(frozen=True)
class Trials:
    """Which probe is compared with which subject.

    Attributes:
        probe_subjects: each probe's person; those from `n_subjects` up are not enrolled.
        n_subjects: how many subjects are enrolled.
        held_out: for each person, whether their probes are `eval`. With none, there is one part.
        cells: the ascending flat positions of the trials in the probes x subjects matrix, or
            None for all of it. A position repeats for each further template of the subject.
        in_eval: for each probe, whether it is `eval`, where some person has probes in both parts.
            `held_out` then marks those who have any image in `eval`.
        n_failed: for each part, how many further trials could not be scored, if any.
    """

    probe_subjects: Indices
    n_subjects: int
    held_out: Flags
    cells: Indices | None = None
    in_eval: Flags | None = None
    n_failed: Indices | None = None

    def __len__(self) -> int:
        return len(self.probe_subjects) * self.n_subjects if self.cells is None else len(self.cells)

    def __getstate__(self) -> dict[str, Any]:
        """Only the fields: the cached order is cheaper to work out again than to send."""
        return {one.name: getattr(self, one.name) for one in fields(self)}

    @cached_property
    def probes_by_part(self) -> dict[str, Flags]:
        """For each part, which probes it has."""
        in_eval = self.held_out[self.probe_subjects] if self.in_eval is None else self.in_eval
        return {"dev": ~in_eval, "eval": in_eval} if self.held_out.any() else {"all": ~in_eval}

    def _genuine(self) -> Indices:
        """The positions of the genuine trials, in the order of the cells."""
        enrolled = np.flatnonzero(self.probe_subjects < self.n_subjects)
        cells = enrolled * self.n_subjects + self.probe_subjects[enrolled]
        return cells if self.cells is None else np.flatnonzero(np.isin(self.cells, cells))

    def _probe_of(self, positions: Indices) -> Indices:
        return (positions if self.cells is None else self.cells[positions]) // self.n_subjects

    def _per_probe(self) -> Indices:
        if self.cells is None:
            return np.full(len(self.probe_subjects), self.n_subjects)
        return np.bincount(self.cells // self.n_subjects, minlength=len(self.probe_subjects))

    @cached_property
    def parts(self) -> list[Part]:
        """The parts in their order. The first is the one on which choices are made."""
        parts = self._scored_parts()
        if self.n_failed is None:
            return parts
        return [replace(p, n_failed=int(n)) for p, n in zip(parts, self.n_failed, strict=True)]

    def _scored_parts(self) -> list[Part]:
        parts, start = [], 0
        genuine_probes, per_probe = self._probe_of(self._genuine()), self._per_probe()
        for name, probes in self.probes_by_part.items():
            n_genuine, size = int(probes[genuine_probes].sum()), int(per_probe[probes].sum())
            span = slice(start, start + size)
            if gallery := self._common_gallery(probes, n_genuine):
                offsets = n_genuine + np.arange(n_genuine + 1) * (gallery - 1)
                parts.append(Part(name, span, n_genuine, offsets, int(probes.sum()) - n_genuine))
            else:
                parts.append(Part(name, span, n_genuine, None))
            start += size
        return parts

    def _common_gallery(self, probes: Flags, n_genuine: int) -> int:
        """How many subjects these probes meet, if all meet the same ones once; or else 0.

        Ranks break ties on dev, so a trial that eval lacks must not take them from dev.
        """
        if self.cells is None:
            return self.n_subjects
        cells = self.cells[probes[self.cells // self.n_subjects]]
        met = int(np.count_nonzero(np.bincount(cells % self.n_subjects)))
        all_mated = np.count_nonzero(self.probe_subjects[probes] < self.n_subjects) == n_genuine
        is_full = len(cells) == np.count_nonzero(probes) * met and np.diff(cells).all()
        return met if is_full and all_mated else 0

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
        enrolled = self.probe_subjects < self.n_subjects
        runs = []
        for probes in self.probes_by_part.values():
            impostor = np.repeat(probes & enrolled, per_probe)
            impostor[genuine] = False
            runs.append(genuine[probes[self._probe_of(genuine)]])
            runs.append(np.flatnonzero(impostor))
            runs.append(np.flatnonzero(np.repeat(probes & ~enrolled, per_probe)))
        return np.concatenate(runs)

    def subjects_in(self, part: Part) -> int:
        """How many subjects have a genuine trial in the part."""
        probes = self._probe_of(self._genuine())
        return len(np.unique(self.probe_subjects[probes[self.probes_by_part[part.name][probes]]]))

    def pairs(self, span: slice = WHOLE) -> tuple[Indices, Indices]:
        """The probe and the claimed subject of each entry in a span of the score vector."""
        order = self.order[span]
        return np.divmod(order if self.cells is None else self.cells[order], self.n_subjects)

    def people(self, span: slice = WHOLE) -> tuple[Indices, Indices]:
        """The person who probes and the person who is claimed, in each of those entries."""
        probes, claimed = self.pairs(span)
        return self.probe_subjects[probes], claimed

    @property
    def strata(self) -> Indices:
        """A number for each person. Resampling keeps the count of people with each number."""
        return self.held_out + 2 * (np.arange(len(self.held_out)) >= self.n_subjects)


@dataclass(frozen=True)
class DisjointTrials(Trials):
    """Each probe meets only the subjects of its own part.

    The cells are dev's matrix of probes x subjects, and then eval's.
    """

    @cached_property
    def _galleries(self) -> list[tuple[Indices, Indices, Trials]]:
        """For each part: its probes, its people (the enrolled first), and its trials alone."""
        galleries = []
        for is_eval in (False, True):
            belongs = self.held_out == is_eval
            probes, people = np.flatnonzero(belongs[self.probe_subjects]), np.flatnonzero(belongs)
            alone = Trials(
                np.searchsorted(people, self.probe_subjects[probes]),
                int(belongs[: self.n_subjects].sum()),
                np.zeros(len(people), bool),
            )
            galleries.append((probes, people, alone))
        return galleries

    def __len__(self) -> int:
        return sum(len(alone) for *_, alone in self._galleries)

    def _scored_parts(self) -> list[Part]:
        dev, held_out = (alone for *_, alone in self._galleries)
        return [
            replace(dev.dev, name="dev"),
            replace(held_out.dev, name="eval", span=slice(len(dev), len(self))),
        ]

    @cached_property
    def order(self) -> Indices:
        dev, held_out = (alone for *_, alone in self._galleries)
        return np.concatenate([dev.order, len(dev) + held_out.order])

    def pairs(self, span: slice = WHOLE) -> tuple[Indices, Indices]:
        all_probes, all_claimed = [], []
        for probes, people, alone in self._galleries:
            probe, claimed = alone.pairs()
            all_probes.append(probes[probe])
            all_claimed.append(people[claimed])
        return np.concatenate(all_probes)[span], np.concatenate(all_claimed)[span]


@dataclass(frozen=True, kw_only=True)
class PairTrials(Trials):
    """Listed comparisons of one image with another, which have no ranks.

    Every image is a probe and every person counts as enrolled. The cells are the list's lines.

    Attributes:
        listed: (pairs, 2), the two probes of each pair.
        genuine: each pair's label, which holds whatever `probe_subjects` says.
        pair_in_eval: for each pair, whether it is `eval`. With none, there is one part.
    """

    listed: NDArray[np.integer[Any]]
    genuine: Flags
    pair_in_eval: Flags

    def __len__(self) -> int:
        return len(self.genuine)

    def _pairs_by_part(self) -> dict[str, Flags]:
        in_eval = self.pair_in_eval
        return {"dev": ~in_eval, "eval": in_eval} if in_eval.any() else {"all": ~in_eval}

    @cached_property
    def probes_by_part(self) -> dict[str, Flags]:
        """An image can be in both parts."""
        found = np.zeros((2, len(self.probe_subjects)), bool)
        for start in range(0, len(self), run := 2**16):  # NumPy widens indices, so a few at a time
            part = self.pair_in_eval[start : start + run, None].view(np.int8)
            found[part, self.listed[start : start + run]] = True
        return dict(zip(self._pairs_by_part(), found, strict=False))

    def _scored_parts(self) -> list[Part]:
        parts, start = [], 0
        for name, pairs in self._pairs_by_part().items():
            stop = start + int(np.count_nonzero(pairs))
            n_genuine = int(np.count_nonzero(pairs & self.genuine))
            parts.append(Part(name, slice(start, stop), n_genuine, None))
            start = stop
        return parts

    @cached_property
    def order(self) -> Indices:
        parts, kinds = self._pairs_by_part().values(), (self.genuine, ~self.genuine)
        return np.concatenate([np.flatnonzero(pairs & kind) for pairs in parts for kind in kinds])

    def subjects_in(self, part: Part) -> int:
        probes = self.listed[self._pairs_by_part()[part.name] & self.genuine, 0]
        return len(np.unique(self.probe_subjects[probes]))

    def pairs(self, span: slice = WHOLE) -> tuple[Indices, Indices]:
        """The first and the second image of each entry in a span of the score vector."""
        first, second = self._sides(span).astype(np.int64, order="C")
        return first, second

    def people(self, span: slice = WHOLE) -> tuple[Indices, Indices]:
        first, second = (self.probe_subjects[side] for side in self._sides(span))
        return first, second

    def _sides(self, span: slice) -> NDArray[np.integer[Any]]:
        return self.listed.take(self.order[span], axis=0).T


@dataclass(frozen=True, kw_only=True)
class SubjectlessTrials(PairTrials):
    """Labelled trials of unknown people, which are therefore resampled trial by trial.

    Resampling random bundles of trials varies as much as resampling single ones, at a cost that
    does not grow with the list. The bundles take the place of people, and none mixes parts or
    labels.

    Attributes:
        bundles: each trial's.
    """

    bundles: Indices

    def subjects_in(self, part: Part) -> int:
        return 0

    def people(self, span: slice = WHOLE) -> tuple[Indices, Indices]:
        """Nobody is claimed, which -1 stands for."""
        bundles = self.bundles[self.order[span]]
        return bundles, np.full(len(bundles), -1)

    @property
    def strata(self) -> Indices:
        strata = np.zeros(self.n_subjects, np.int64)
        strata[self.bundles] = self.pair_in_eval + 2 * self.genuine
        return strata
