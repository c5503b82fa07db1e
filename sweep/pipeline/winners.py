"""Choosing a sweep's winners and having them evaluated, in a run or later."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from sweep.evaluation.winners import Question, evaluate
from sweep.pipeline.graph import Graph
from sweep.protocol.named_trials import NamedTrials
from sweep.protocol.scenario import Case
from sweep.runner import Handle, Runner
from sweep.storage.configs import Config
from sweep.storage.ranking import Row
from sweep.storage.scores import SavedScores
from sweep.storage.stored import Stored
from sweep.storage.summary import Summary

UNSAVED_HANDLES = 64  # scores are fetched this far behind, so that waiting holds up no task


def summarise(
    stored: Stored,
    metric: str,
    across: bool,
    trials: Callable[[Case, int], NamedTrials],
    scores: Callable[[Case, int, Sequence[Config]], Mapping[Config, Handle]],
    runner: Runner,
) -> Summary:
    """The winners by a metric, for each case or across the probe sets."""
    record = stored.record

    @cache
    def chosen(case: Case, repeat: int) -> list[Row]:
        return stored.ranking(case, metric, across, repeat).winners()

    def winners(case: Case, repeat: int) -> list[Row]:
        chooser = Case(record.probe_sets[0], case.enrol) if across else case
        return chosen(chooser, repeat if record.chooses_each_repeat else 0)

    question = Question(
        measures=record.measures,
        select=metric,
        across=across,
        parts=record.parts,
        repeats=record.repeats,
        seed=record.experiment["protocol"]["seed"],
        members=record.members,
        chooses_each_repeat=record.chooses_each_repeat,
        names=record.case_names,
    )
    return evaluate(question, winners, trials, scores, runner)


def choose_and_save_winners(stored: Stored, graph: Graph) -> Summary:
    """A run's winners. Their scores and trials are saved, and listed in the record."""
    record, runner, scenarios = stored.record, graph.runner, graph.study.inputs.scenarios
    unsaved: deque[tuple[SavedScores, Handle]] = deque()
    names: set[str] = set()
    last_round = None

    def save_all_but(count: int) -> None:
        due = (unsaved.popleft() for _ in range(len(unsaved) - count))
        for saved, vectors in runner.completed(due):
            names.update(saved.save(config, vector) for config, vector in vectors.items())

    def scores(case: Case, repeat: int, configs: Sequence[Config]) -> Mapping[Config, Handle]:
        nonlocal last_round
        if last_round != (last_round := (case.enrol, repeat)):
            graph.end_repeat()
        save_all_but(UNSAVED_HANDLES)
        saved = SavedScores(stored.folder, record, case, repeat)
        handles = graph.scores(configs, scenarios[case, repeat])
        names.add(saved.save_trials(scenarios[case, repeat].named))
        unsaved.extend((saved, handle) for handle in dict.fromkeys(handles.values()))
        return handles

    def trials(case: Case, repeat: int) -> NamedTrials:
        return scenarios[case, repeat].named

    summary = summarise(stored, record.select, False, trials, scores, runner)
    save_all_but(0)
    record.saved_scores = sorted(names)
    return summary
