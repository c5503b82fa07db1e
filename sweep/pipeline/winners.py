"""Choosing a sweep's winners and having them evaluated, in a run or later."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from sweep.digest import digest
from sweep.evaluation.fusers import LogisticBaseline
from sweep.evaluation.regression import Regression, regression_members
from sweep.evaluation.winners import Question, evaluate
from sweep.pipeline.graph import Graph
from sweep.pipeline.grid import Grid
from sweep.protocol.named_trials import NamedTrials
from sweep.protocol.scenario import Case, Scenario
from sweep.runner import Handle, Runner
from sweep.storage.configs import Config, System
from sweep.storage.ranking import Row
from sweep.storage.record import Record
from sweep.storage.scores import SavedScores
from sweep.storage.stored import Stored
from sweep.storage.summary import REGRESSION, Summary, Winner

AnySystem = System | LogisticBaseline | Regression

UNSAVED_HANDLES = 64  # scores are fetched this far behind, so that waiting holds up no task


def summarise(
    stored: Stored,
    metric: str,
    across: bool,
    regressions: Mapping[Case, Regression],
    trials: Callable[[Case, int], NamedTrials],
    scores: Callable[[Case, int, Sequence[Config]], Mapping[Config, Handle]],
    runner: Runner,
    meanwhile: Callable[[], None] | None = None,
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
        regressions=regressions,
    )
    return evaluate(question, winners, trials, scores, runner, meanwhile)


def system_of(stored: Stored, which: str | None, case: Case, repeat: int) -> AnySystem:
    """The winner of a name, or with None the best, or else the row of a `config_id`."""
    if not isinstance(found := stored.find(which, case, repeat), Winner):
        return System.of(found)
    if found.kind != "logistic":
        return System.of(found.config_in(repeat))
    if found.members:
        return regression_of(stored.record, found.members)
    best = {w.name: w for w in stored.outcome(case).winners if w.kind == "single"}
    methods = stored.record.members
    return LogisticBaseline(tuple(Config.of(best[name].config_in(repeat)) for name in methods))


def regression_for(grid: Grid, record: Record) -> Regression | None:
    """The one over a grid's fused methods, if they have enough configurations."""
    by_method = [grid.by_method[method] for method in grid.members]
    members = regression_members(by_method, [s.named.trials for s in grid.scenarios])
    return regression_of(record, members) if members else None


def regression_of(record: Record, members: Sequence[Config]) -> Regression:
    """A regression whose `config_id` changes with its members, and with their code and files."""
    config_id = f"{REGRESSION}-{digest([record.label(member) for member in members])}"
    return Regression(tuple(members), Config(REGRESSION, config_id=config_id))


def scores_of(
    graph: Graph, configs: Sequence[Config], scenario: Scenario, regression: Regression | None
) -> dict[Config, Handle]:
    """As `Graph.scores`, but the regression's `config` may be among the configurations."""
    if not regression or regression.config not in configs:
        return graph.scores(configs, scenario)
    others = graph.scores([config for config in configs if config != regression.config], scenario)
    return others | {regression.config: graph.regression(regression, scenario)}


def choose_and_save_winners(
    stored: Stored, graph: Graph, regressions: Mapping[Case, Regression]
) -> Summary:
    """A run's winners. Their scores and trials are saved, and listed in the record."""
    record, runner, scenarios = stored.record, graph.runner, graph.study.inputs.scenarios
    unsaved: deque[tuple[tuple[SavedScores, list[Config]], Handle]] = deque()
    names, places = set[str](), list[SavedScores]()
    last_round = None

    def save_all_but(count: int) -> None:
        due = (unsaved.popleft() for _ in range(len(unsaved) - count))
        for (saved, configs), vectors in runner.completed(due):
            names.update(saved.save(config, vectors[config]) for config in configs)

    def scores(case: Case, repeat: int, configs: Sequence[Config]) -> Mapping[Config, Handle]:
        nonlocal last_round
        if last_round != (last_round := (case.enrol, repeat)):
            graph.end_repeat()
        save_all_but(UNSAVED_HANDLES)
        saved = SavedScores(stored.folder, record, case, repeat)
        handles = scores_of(graph, configs, scenarios[case, repeat], regressions.get(case))
        places.append(saved)
        for handle in dict.fromkeys(handles.values()):
            unsaved.append(((saved, [c for c in handles if handles[c] is handle]), handle))
        return handles

    def trials(case: Case, repeat: int) -> NamedTrials:
        return scenarios[case, repeat].named

    def save_the_rest() -> None:
        names.update(saved.save_trials(trials(saved.case, saved.repeat)) for saved in places)
        save_all_but(0)

    inputs = regressions, trials, scores, runner, save_the_rest
    summary = summarise(stored, record.select, False, *inputs)
    record.saved_scores = sorted(names)
    return summary
