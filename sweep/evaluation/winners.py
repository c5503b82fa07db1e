"""Evaluating the winners of every case, for a run and for a later question alike."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from sweep.console import progress
from sweep.evaluation.assessment import (
    Assessment,
    CurveAxes,
    assess,
    assess_system,
    censuses,
    shared_thresholds,
)
from sweep.evaluation.fusers import LogisticBaseline
from sweep.evaluation.outcomes import CaseEvaluation, choices_of
from sweep.evaluation.rates import Draws, EvalTrials
from sweep.evaluation.regression import Regression
from sweep.metrics.names import Measures
from sweep.protocol.named_trials import NamedTrials
from sweep.protocol.scenario import Case
from sweep.runner import Handle, Runner
from sweep.storage.configs import Config, System
from sweep.storage.ranking import Row
from sweep.storage.summary import Outcome, Summary

MANY_TRIALS = 2 * 10**6  # with more, each winner is assessed by a task of its own
BYTES_PER_TRIAL = 80  # of a stage's working memory
BYTES_PER_MEMBER = 24  # more for each trial and fused method, for the logistic baseline


@dataclass(frozen=True)
class Question:
    """What to measure, and how the winners were chosen."""

    measures: Measures
    select: str
    across: bool  # all probe sets of a size have the same winners, and get one threshold
    parts: list[str]
    repeats: int
    seed: int
    members: list[str]  # the fused methods, for the logistic baseline
    chooses_each_repeat: bool  # pair lists with folds
    names: Mapping[Case, str]  # each case's display name, in order: the keys of `probe_sets`
    regressions: Mapping[Case, Regression] = field(default_factory=dict)


def evaluate(
    question: Question,
    winners: Callable[[Case, int], list[Row]],
    trials: Callable[[Case, int], NamedTrials],
    scores: Callable[[Case, int, Sequence[Config]], Mapping[Config, Handle]],
    runner: Runner,
    meanwhile: Callable[[], None] | None = None,
) -> Summary:
    """The winners' metrics, curves and intervals. Each callable takes a case and a repeat.

    Args:
        winners: each method's best row, best first, then the best fusion if there is one. Rows
            have their configuration's columns, `loss`, `rank1` and `tied`.
        scores: for each configuration, the handle of a mapping that holds its score vector. It is
            asked once for each case and repeat: size by size, and within a size repeat by repeat.
        meanwhile: the caller's own work, for when the last task has been started.
    """
    jobs = _Jobs(question, winners, trials, scores, runner)
    outcomes: dict[Case, Outcome] = {}
    with progress("Winners", len(question.names) * question.repeats) as advance:
        for (case, repeat), assessment in runner.completed(jobs.all(meanwhile)):
            jobs.cases[case].assessments[repeat] = assessment
            if len(jobs.cases[case].assessments) == question.repeats:
                outcomes[case] = jobs.cases.pop(case).outcome()
            advance(1)
    return Summary(
        select=question.select,
        across=question.across,
        parts=question.parts,
        repeats=question.repeats,
        chooses_each_repeat=question.chooses_each_repeat,
        probe_sets={name: outcomes[case] for case, name in question.names.items()},
    )


Job = tuple[tuple[Case, int], Handle]


@dataclass
class _Jobs:
    """Starts the assessment of each case in each repeat, only when the runner asks for it."""

    question: Question
    winners: Callable[[Case, int], list[Row]]
    trials: Callable[[Case, int], NamedTrials]
    scores: Callable[[Case, int, Sequence[Config]], Mapping[Config, Handle]]
    runner: Runner
    cases: dict[Case, CaseEvaluation] = field(default_factory=dict)

    def all(self, meanwhile: Callable[[], None] | None) -> Iterator[Job]:
        question = self.question
        for enrol in dict.fromkeys(case.enrol for case in question.names):
            cases = [case for case in question.names if case.enrol == enrol]
            draws: dict[Case, Handle] = {}
            for repeat in range(question.repeats):
                for together in [cases] if question.across else [[case] for case in cases]:
                    yield from self._assess(together, repeat, draws)
        if meanwhile:
            meanwhile()

    def _assess(self, cases: list[Case], repeat: int, draws: dict[Case, Handle]) -> Iterator[Job]:
        """For cases that share their winners and thresholds."""
        question, measures = self.question, self.question.measures
        named = {case: self.trials(case, repeat) for case in cases}
        if repeat == 0:
            draws |= {case: self._begin(case, named[case], len(cases) > 1) for case in cases}
        if repeat == 0 or question.chooses_each_repeat:
            rows, regression = self.winners(cases[0], repeat), question.regressions.get(cases[0])
            choices = choices_of(rows, question.members, regression)
        else:
            choices = self.cases[cases[0]].choices[0]
        systems = [choice.system for choice in choices]
        configs = list(dict.fromkeys(config for system in systems for config in system.members))
        scored = {c: list(dict.fromkeys(self.scores(c, repeat, configs).values())) for c in cases}
        per_trial = BYTES_PER_TRIAL + BYTES_PER_MEMBER * len(question.members)

        thresholds = None
        if len(cases) > 1:
            memory = per_trial * sum(len(own.trials) for own in named.values())
            inputs = systems, measures, [own.trials.dev for own in named.values()], *scored.values()
            what = "Fixing the thresholds of all probe sets"
            thresholds = self.runner.call(shared_thresholds, what, memory, *inputs)
        for case, own in named.items():
            evaluation = self.cases[case]
            evaluation.choices[repeat] = choices
            inputs = systems, measures, evaluation.axes, own, draws[case], thresholds, scored[case]
            what = f"Assessing the winners of {question.names[case]}"
            memory = per_trial * len(own.trials)
            if thresholds is None and len(own.trials) > MANY_TRIALS:
                shared = self.runner.call(EvalTrials, what, memory, own, draws[case], measures)
                handle = self._assess_apart(
                    what, memory, systems, evaluation.axes, shared, scored[case]
                )
            else:
                handle = self.runner.call(assess, what, memory, *inputs)
            yield (case, repeat), handle

    def _assess_apart(
        self,
        what: str,
        memory: int,
        systems: Sequence[System | LogisticBaseline],
        axes: CurveAxes,
        trials: Handle,
        scored: list[Handle],
    ) -> Handle:
        """What `assess` gives, from a task for each system. The slowest, the fusions, go first."""
        found = [
            self.runner.call(assess_system, what, memory, system, axes, trials, None, scored)
            for system in reversed(systems)
        ]
        counted = self.runner.call_for_several(2, censuses, what, memory, trials)
        return self.runner.call(Assessment, what, 0, found[::-1], *counted)

    def _begin(self, case: Case, first: NamedTrials, is_shared: bool) -> Handle:
        """Open a case, and share the resamples of its people."""
        question = self.question
        each = question.chooses_each_repeat
        self.cases[case] = CaseEvaluation(case, first.trials, question.select, each, is_shared)
        folds = [self.trials(case, fold) for fold in range(1, question.repeats if each else 1)]
        return self.runner.share(Draws.of([first, *folds], question.seed))
