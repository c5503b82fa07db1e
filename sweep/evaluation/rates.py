"""A system's rates on the eval part of one repeat, each with its resamples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sweep.arrays import Floats, Indices
from sweep.evaluation.evidence import Census, Denominator, Evidence, Rate
from sweep.evaluation.thresholds import Thresholds
from sweep.metrics import names
from sweep.metrics.curves import open_set_scores, probe_ranks
from sweep.metrics.intervals import without_excess_noise
from sweep.metrics.names import Measures
from sweep.metrics.resampling import NOBODY, Array, Resampler, draw_people
from sweep.protocol.named_trials import NamedTrials

GroupKey = tuple[str, str | None]  # a column and one of its values


@dataclass(frozen=True)
class Draws:
    """Resamples of named people, which all repeats and all systems of a case share."""

    people: list[str]
    copies: Array

    @classmethod
    def of(cls, repeats: Sequence[NamedTrials], seed: int) -> "Draws":
        """From the first repeat where all have the same people, and otherwise from every fold."""
        if len(repeats) == 1:
            return cls(repeats[0].people, draw_people(repeats[0].trials.strata, seed))
        first_fold: dict[str, int] = {}
        for fold, named in enumerate(repeats):
            in_eval = named.trials.people(named.trials.eval.span)
            for person in np.unique(in_eval):
                first_fold.setdefault(named.people[person], fold)
        return cls(list(first_fold), draw_people(np.array(list(first_fold.values())), seed))

    def copies_of(self, people: list[str]) -> Array:
        if people == self.people:
            return self.copies
        rows = {person: row for row, person in enumerate(self.people)}
        return self.copies[[*(rows.get(person, NOBODY) for person in people), NOBODY]]


class EvalTrials:
    """The eval part of one repeat. Its methods take the scores of that part alone."""

    def __init__(self, named: NamedTrials, draws: Draws, measures: Measures) -> None:
        self.measures, self.dev, self.part = measures, named.trials.dev, named.trials.eval
        # Other tasks may be sent this object, so it keeps little, and that in few bytes.
        self._probe_names, self._people, self._columns = named.probes, named.people, named.groups
        self.probes = named.trials.pairs(self.part.span)[0].astype(np.int32)
        probing, claimed = named.trials.people(self.part.span)
        copies = draws.copies_of(named.people)
        self.resampler = Resampler(copies, probing, claimed, self.part.n_genuine)

    def census(self) -> Census:
        census = self._census(np.arange(len(self.probes)))
        return census | {"non_mated": self._evidence(self._non_mated)}

    def group_censuses(self) -> dict[GroupKey, Census]:
        return {key: self._census(trials) for key, (trials, _) in self._groups.items()}

    def rates(
        self, scores: Floats, measured: Mapping[str, float], thresholds: Thresholds
    ) -> dict[str, Rate]:
        """The rates among the part's `measured` metrics, then those at the thresholds."""
        part, resampler, measures = self.part, self.resampler, self.measures
        resampled = {"eer": resampler.eer(scores)}
        if part.offsets is not None:
            ranks = probe_ranks(scores, part.offsets)
            for rank in measures.ranks:
                resampled[names.RANK.name(rank)] = resampler.genuine_share(ranks <= rank)
        for fmr in measures.fmr:
            resampled[names.FNMR_AT.name(fmr)] = resampler.fnmr_at(scores, fmr)
        actual = self._verification_rates(scores, resampler, thresholds)
        if measures.fpir and part.n_non_mated:
            by_probe = open_set_scores(scores, part)
            for fpir in measures.fpir:
                resampled[names.FNIR_AT.name(fpir)] = self._open_set.fnmr_at(by_probe, fpir)
                both = names.ACTUAL_FPIR.name(fpir), names.ACTUAL_FNIR.name(fpir)
                threshold = thresholds.get(both[0], np.nan)
                actual |= self._errors(by_probe, self._open_set, threshold, *both, "non_mated")
        if "accuracy" in thresholds:
            actual["accuracy"] = self._accuracy(scores, thresholds["accuracy"])
        return {n: Rate(measured[n], values, "genuine") for n, values in resampled.items()} | actual

    def group_rates(
        self, scores: Floats, thresholds: Thresholds
    ) -> dict[GroupKey, dict[str, Rate]]:
        """Each group's FMR and FNMR at the thresholds, which all groups share."""
        return {
            key: self._verification_rates(scores[trials], resampler, thresholds)
            for key, (trials, resampler) in self._groups.items()
        }

    def _verification_rates(
        self, scores: Floats, resampler: Resampler, thresholds: Thresholds
    ) -> dict[str, Rate]:
        rates = self._errors(scores, resampler, thresholds["eer"], "fmr", "fnmr")
        for fmr in self.measures.fmr:
            both = names.ACTUAL_FMR.name(fmr), names.ACTUAL_FNMR.name(fmr)
            rates |= self._errors(scores, resampler, thresholds[both[0]], *both)
        return rates

    def _accuracy(self, scores: Floats, threshold: float) -> Rate:
        """Resamples keep the mix of genuine and impostor trials, which the list's author chose."""
        errors = self._errors(scores, self.resampler, threshold, "fmr", "fnmr")
        genuine = np.arange(len(scores)) < self.part.n_genuine
        mix = genuine.mean()
        wrong = mix * errors["fnmr"].resampled + (1 - mix) * errors["fmr"].resampled
        return Rate(float(np.mean((scores >= threshold) == genuine)), 1 - wrong, "all")

    def _errors(
        self,
        scores: Floats,
        resampler: Resampler,
        threshold: float,
        false_positive: str,
        false_negative: str,
        impostors: Denominator = "impostor",
    ) -> dict[str, Rate]:
        """The two error rates at a threshold, so named, where there are trials for them."""
        matched = scores[resampler.n_genuine :] >= threshold
        missed = scores[: resampler.n_genuine] < threshold
        rates = {}
        if len(matched):
            value = np.nan if np.isnan(threshold) else float(matched.mean())
            resampled = resampler.impostor_share(matched)
            if self.part.offsets is None:  # in a whole matrix, most of the variance is people's
                resampled = without_excess_noise(value, resampled, len(matched))
            rates[false_positive] = Rate(value, resampled, impostors)
        if len(missed):
            value = np.nan if np.isnan(threshold) else float(missed.mean())
            rates[false_negative] = Rate(value, resampler.genuine_share(missed), "genuine")
        return rates

    @cached_property
    def _non_mated(self) -> Indices:
        """The first trial of each non-mated probe."""
        return len(self.probes) - self.part.n_subjects * np.arange(self.part.n_non_mated, 0, -1)

    @cached_property
    def _open_set(self) -> Resampler:
        """Resamples the probes only. As for ranks, a gallery with fewer people would be easier."""
        n_mated = self.part.n_genuine
        probing = self.resampler.probing[np.append(np.arange(n_mated), self._non_mated)]
        return Resampler(self.resampler.copies, probing, np.full_like(probing, NOBODY), n_mated)

    @cached_property
    def _groups(self) -> dict[GroupKey, tuple[Indices, Resampler]]:
        return {key: (trials, self.resampler.among(trials)) for key, trials in self._group_trials()}

    def _group_trials(self) -> Iterator[tuple[GroupKey, Indices]]:
        for column, values in self._columns.items():
            codes = {value: code for code, value in enumerate(dict.fromkeys(values))}
            of_trial = np.array([codes[value] for value in values])[self.probes]
            ends = np.bincount(of_trial, minlength=len(codes)).cumsum()
            runs = np.split(np.argsort(of_trial, kind="stable"), ends[:-1])
            yield from (((column, v), run) for v, run in zip(codes, runs, strict=True) if len(run))

    def _census(self, trials: Indices) -> Census:
        genuine, impostor = np.split(trials, [np.searchsorted(trials, self.part.n_genuine)])
        return {
            "genuine": self._evidence(genuine),
            "impostor": self._evidence(impostor),
            "all": self._evidence(trials),
        }

    def _evidence(self, trials: Indices) -> Evidence:
        people = np.flatnonzero(np.bincount(self.resampler.probing[trials]))
        by_name: dict[str, int] = {}
        per_probe = np.bincount(self.probes[trials])
        present = np.flatnonzero(per_probe)  # few of them, in a small group
        for probe, count in zip(present.tolist(), per_probe[present].tolist(), strict=True):
            name = self._probe_names[probe]
            by_name[name] = by_name.get(name, 0) + count
        return Evidence({self._people[person] for person in people}, by_name)
