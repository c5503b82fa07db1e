"""The winners of several sweeps side by side, and each sweep's best against the first's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sweep.arrays import Floats, Indices
from sweep.errors import SweepError, suggest
from sweep.evaluation.assessment import measured
from sweep.evaluation.estimates import difference, merge
from sweep.evaluation.evidence import Rate
from sweep.evaluation.rates import Draws, EvalTrials
from sweep.evaluation.thresholds import fix_thresholds
from sweep.metrics.names import Measures, metric_title
from sweep.metrics.trials import SubjectlessTrials
from sweep.protocol.named_trials import NamedTrials
from sweep.protocol.scenario import Case
from sweep.storage.summary import (
    Difference,
    Outcome,
    Summary,
    Winner,
    interval_ends,
    with_same_columns,
)

BEST = "overall"  # names the row of each sweep's overall winner


@dataclass(frozen=True)
class Entry:
    """A sweep to compare. The callables take one of its own cases and a repeat."""

    name: str
    summary: Summary
    trials: Callable[[Case, int], NamedTrials]
    scores: Callable[[Case, int], Floats]  # the score vector of the case's overall winner


@dataclass(frozen=True)
class Line:
    """A row of the table, with a winner for each sweep that has one of this name."""

    case: str
    winner: str
    cells: list[Winner | None]
    is_overall: bool = False  # a method may have that name too


@dataclass(frozen=True)
class Pairing:
    """A sweep's overall winner less the first sweep's, or why they cannot be paired."""

    case: str
    sweep: str
    against: str
    difference: Difference | None
    why_not: str = ""

    def sentence(self) -> str:
        if self.difference:
            return self.difference.describe(self.sweep, self.against)
        return f"{self.sweep} and {self.against} get no paired interval: {self.why_not}."


@dataclass(frozen=True)
class SideBySide:
    metric: str
    sweeps: list[str]  # the columns
    lines: list[Line]
    pairings: list[Pairing]
    outcomes: dict[str, list[Outcome | None]]  # each sweep's, by the case that lines name
    notes: list[str]  # how the winners were chosen

    def rows(self) -> list[dict[str, Any]]:
        """A flat row for each cell. Those of overall winners have their paired difference."""
        paired = {(one.case, one.sweep): one.difference for one in self.pairings}
        wanted = [self.metric + ending for ending in ("", "_low", "_high", "_sd", "_se")]
        rows = []
        for line in self.lines:
            columns = zip(self.sweeps, self.outcomes[line.case], line.cells, strict=True)
            for sweep, outcome, winner in columns:
                if outcome is None or winner is None:
                    continue
                row: dict[str, Any] = {"probe_set": outcome.probe_set, "enrol": outcome.enrol}
                row |= {"winner": line.winner, "sweep": sweep, "title": winner.title}
                row |= {name: v for name, v in winner.statistics().items() if name in wanted}
                if line.is_overall and (found := paired.get((line.case, sweep))):
                    row["difference"] = found.difference
                    row |= interval_ends("difference", found.interval)
                    row["verdict"] = found.verdict()
                rows.append(row)
        return with_same_columns(rows)


def compare(entries: Sequence[Entry], metric: str | None = None, seed: int = 0) -> SideBySide:
    """By `metric`, or else by the one that chose every sweep's winners, or else by the EER."""
    names = [entry.name for entry in entries]
    selects = {entry.summary.select for entry in entries}
    metric = metric or (selects.pop() if len(selects) == 1 else "eer")
    outcomes = [outcome for entry in entries for outcome in entry.summary.probe_sets.values()]
    known = list(dict.fromkeys(name for one in outcomes for name in one.overall.metrics))
    if metric not in known:
        raise SweepError(f"None of the sweeps measured '{metric}'. {suggest(metric, known)}")

    lines, pairings = [], []
    for case, own in (matched := _matched_cases(entries)).items():
        lines += _lines(case, own)
        for entry, outcome in zip(entries[1:], own[1:], strict=True):
            if own[0] and outcome:
                found = _paired((entries[0], entry), (own[0], outcome), metric, seed)
                result = (None, found) if isinstance(found, str) else (found, "")
                pairings.append(Pairing(case, entry.name, names[0], *result))
    return SideBySide(metric, names, lines, pairings, matched, _notes_on_choosing(entries))


def _notes_on_choosing(entries: Sequence[Entry]) -> list[str]:
    alike: dict[str, list[str]] = {}
    for entry in entries:
        alike.setdefault(entry.summary.basis(), []).append(entry.name)
    return [
        f"{', '.join(own)}: {basis}" if len(alike) > 1 else basis for basis, own in alike.items()
    ]


def _matched_cases(entries: Sequence[Entry]) -> dict[str, list[Outcome | None]]:
    """Each case's outcome in each sweep.

    Probe sets must match only if some sweep has several, and likewise enrolment sizes.
    """
    sweeps = [list(entry.summary.probe_sets.values()) for entry in entries]
    by_name = any(len({one.probe_set for one in own}) > 1 for own in sweeps)
    by_size = any(len({one.enrol for one in own}) > 1 for own in sweeps)
    all_names = " / ".join(dict.fromkeys(own[0].probe_set for own in sweeps))
    cases: dict[str, list[Outcome | None]] = {}
    for column, own in enumerate(sweeps):
        for outcome in own:
            label = outcome.probe_set if by_name else all_names
            label += f", enrol {outcome.enrol}" if by_size and outcome.enrol else ""
            cases.setdefault(label, [None] * len(sweeps))[column] = outcome
    return cases


def _lines(case: str, outcomes: Sequence[Outcome | None]) -> list[Line]:
    """Each method, then the fusion and its baseline, then the overall winners."""
    columns = [
        {(w.kind != "single", w.name): w for w in one.winners if w.kind != "overall"} if one else {}
        for one in outcomes
    ]
    keys = sorted(dict.fromkeys(key for own in columns for key in own), key=lambda key: key[0])
    lines = [Line(case, key[1], [own.get(key) for own in columns]) for key in keys]
    return [*lines, Line(case, BEST, [one.overall if one else None for one in outcomes], True)]


def _paired(
    entries: tuple[Entry, Entry], outcomes: tuple[Outcome, Outcome], metric: str, seed: int
) -> Difference | str:
    """The second overall winner less the first, or why there is no such difference."""
    if any(metric not in one.overall.intervals for one in outcomes) or any(
        one.overall.metrics[metric] is None for one in outcomes
    ):
        return f"they do not both have {metric_title(metric)} with an interval"
    first, second = entries
    cases = [Case(one.probe_set, one.enrol) for one in outcomes]
    repeats, measures = range(first.summary.repeats), Measures.needed_for(metric)
    if second.summary.repeats != len(repeats):
        return "their numbers of repeats differ"
    folds = repeats if first.summary.chooses_each_repeat else repeats[:1]
    draws, censuses = None, []
    rates: tuple[list[dict[str, Rate]], ...] = [], []
    for repeat in repeats:
        named = first.trials(cases[0], repeat), second.trials(cases[1], repeat)
        if (as_first := _alignment(*named)) is None:
            return "their eval trials differ"
        draws = draws or Draws.of([first.trials(cases[0], fold) for fold in folds], seed)
        trials = EvalTrials(named[0], draws, measures)
        censuses.append(trials.census())
        for side, order in enumerate((np.arange(len(as_first)), as_first)):
            vector, own = entries[side].scores(cases[side], repeat), named[side].trials
            thresholds = fix_thresholds([(vector[own.dev.span], own.dev)], measures)
            for name, values in outcomes[side].overall.thresholds.items():
                if (stored := values[repeat]) is not None:  # as probe sets may have shared it
                    thresholds[name] = stored
            scores = vector[own.eval.span][order]
            metrics = measured(scores, trials.part, measures)
            rates[side].append(trials.rates(scores, metrics, thresholds))
    found = difference(metric, rates[1], rates[0], merge(censuses))
    assert found is not None
    return found


def _alignment(first: NamedTrials, second: NamedTrials) -> Indices | None:
    """What puts the second's eval scores in the first's order, or None if the trials differ."""
    probes = np.unique(first.probes + second.probes, return_inverse=True)[1]
    people = np.unique(first.people + second.people, return_inverse=True)[1]
    keys = []
    for named, (probe_shift, person_shift) in (
        (first, (0, 0)),
        (second, (len(first.probes), len(first.people))),
    ):
        trials, part = named.trials, named.trials.eval
        probe = probes[probe_shift + trials.pairs(part.span)[0]]
        if isinstance(trials, SubjectlessTrials):
            claimed = probes[probe_shift + trials.pairs(part.span)[1]]
        else:
            claimed = people[person_shift + trials.people(part.span)[1]]
        pair = probe * max(len(people), len(probes)) + claimed
        keys.append(2 * pair + (np.arange(len(probe)) < part.n_genuine))
    ours, theirs = (np.argsort(own, kind="stable") for own in keys)
    if not np.array_equal(keys[0][ours], keys[1][theirs]):
        return None
    return theirs[np.argsort(ours)]
