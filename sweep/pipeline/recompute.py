"""Scores and winners of a stored sweep, worked out in this process by the sweep's own stages."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import cached_property
from typing import Any

from sweep.arrays import Floats
from sweep.console import notice
from sweep.errors import SweepError
from sweep.evaluation.assessment import Contest, system_scores
from sweep.experiment.loading import load_experiment
from sweep.experiment.schema import Experiment
from sweep.metrics.norms import fit_norm
from sweep.metrics.search import measure
from sweep.pipeline import NUMERICS
from sweep.pipeline.continuity import describe, what_changed
from sweep.pipeline.recognizer import Member, Recognizer
from sweep.pipeline.stages import perform
from sweep.pipeline.study import Study
from sweep.pipeline.tree import Tree
from sweep.protocol.named_trials import NamedTrials
from sweep.storage.configs import Config, System
from sweep.storage.scores import SavedScores
from sweep.storage.stored import Stored
from sweep.storage.summary import Summary


class _Here:
    def share(self, value: Any) -> Any:
        return value

    def call(self, stage: Callable[..., Any], what: str, memory: int, *inputs: Any) -> Any:
        return perform(stage, what, *inputs)


class Recomputer:
    """Uses saved scores where there are some, and otherwise the images.

    Args:
        experiment: where the inputs are, if not where the sweep found them.
    """

    def __init__(self, stored: Stored, experiment: Experiment | None = None) -> None:
        self.stored, self._experiment = stored, experiment

    def scores(self, system: System, repeat: int, probe_set: str) -> tuple[NamedTrials, Floats]:
        """A row's trials and its score vector."""
        named = self._saved(repeat, probe_set).load_trials()
        vectors = self._vectors(system.active().members, repeat, probe_set)
        return named, system_scores(system, vectors, named.trials.parts[0])

    def answer(self, metric: str, across: bool) -> Summary:
        """The winners by another metric, or over all probe sets at once."""
        record, outcomes = self.stored.record, {}
        common = self.stored.ranking(None, metric).winners() if across else None
        if across and record.members and record.experiment["fusion"]["members"] != "all":
            notice(
                "Each probe set fused its own best members, so only the fusions that all of them "
                'share can compete, if there are any. fusion.members = "all" lets all compete.'
            )
        for probe_set in record.probe_sets:
            rows = common or self.stored.ranking(probe_set, metric).winners()
            trials = [self._saved(r, probe_set).load_trials().trials for r in range(record.repeats)]
            contest = Contest(rows, record, metric, trials[0])
            figures = [
                perform(
                    contest.assess,
                    probe_set,
                    own,
                    self._vectors(contest.configs, repeat, probe_set),
                )
                for repeat, own in enumerate(trials)
            ]
            outcomes[probe_set] = contest.outcome(figures)
        return Summary(
            select=metric,
            across=across,
            parts=record.parts,
            repeats=record.repeats,
            probe_sets=outcomes,
        )

    def refit(self, system: System, repeat: int, probe_set: str) -> Recognizer:
        system, part = system.active(), self._saved(repeat, probe_set).load_trials().trials.parts[0]
        if outside := [config.method for config in system.members if config.matcher is None]:
            raise SweepError(f"'{outside[0]}' is a file of scores, which cannot score new images.")
        tree = self.tree(system.members, probe_set)
        vectors = {c: held[c] for c, held in tree.scores(repeat, probe_set, system.members).items()}
        members = [
            Member(
                c,
                tree.basis(repeat, c),
                tree.enrolled(repeat, [c]),
                fit_norm(system.norm, vectors[c][part.span]),
            )
            for c in system.members
        ]
        scores = system_scores(system, vectors, part)[None, part.span]
        threshold = float(measure(scores, part, self.stored.record.measures)["eer_threshold"][0])
        subjects, preprocess = self.study.splits[repeat].subjects, self.study.experiment.preprocess
        return Recognizer(system, members, preprocess, subjects, threshold)

    def tree(self, configs: Iterable[Config], probe_set: str) -> Tree:
        return Tree(self.study, _Here(), configs, [probe_set])

    @cached_property
    def study(self) -> Study:
        """The sweep's inputs, loaded again and checked to be the same."""
        folder, then = self.stored.folder, self.stored.record
        try:
            study = Study.load(load_experiment(self._settings()))
        except SweepError as error:
            raise SweepError(
                f"Only the winners' scores are saved, so this needs the sweep's inputs. {error}\n"
                "If they have moved, name an experiment file that finds them (--experiment)."
            ) from None
        change = what_changed(study, describe(study), folder, then)
        for method, origin in then.origins.items():
            if study.origins.get(method) != origin:
                change = f"the code or file of '{method}' changed, or it was given as an object"
        if then.versions["numerics"] != NUMERICS:
            change = "they came from a version that computed differently"
        if change:
            raise SweepError(f"Cannot recompute the scores of {folder}: {change}.")
        return study

    def _settings(self) -> dict[str, Any]:
        """The sweep's own experiment; another may say only where its inputs are."""
        settings, moved = deepcopy(self.stored.record.experiment), self._experiment
        if moved and moved.data and "data" in settings:
            paths = {"path", "images", "eyes", "lists"}
            settings["data"] |= moved.data.model_dump(include=paths, exclude_defaults=True)
        for name, own in settings["methods"].items():
            if moved and (method := moved.methods.get(name)):
                places = {"class": method.transformer, "folder": method.folder}
                places |= {"embeddings": method.embeddings, "scores": method.scores}
                own |= {
                    key: place for key, place in places.items() if key in own and place is not None
                }
        return settings

    def _vectors(
        self, configs: Iterable[Config], repeat: int, probe_set: str
    ) -> dict[Config, Floats]:
        saved = {config: self._saved(repeat, probe_set).load(config) for config in configs}
        vectors = {config: vector for config, vector in saved.items() if vector is not None}
        if missing := [config for config in saved if config not in vectors]:
            scored = self.tree(missing, probe_set).scores(repeat, probe_set, missing)
            vectors |= {config: held[config] for config, held in scored.items()}
        return vectors

    def _saved(self, repeat: int, probe_set: str) -> SavedScores:
        if not 0 <= repeat < self.stored.record.repeats:
            raise SweepError(
                f"There is no repeat {repeat}: they run from 0 to {self.stored.record.repeats - 1}."
            )
        return SavedScores(self.stored.folder, self.stored.record, repeat, probe_set)
