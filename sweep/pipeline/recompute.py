"""Scores and winners of a stored sweep, worked out in this process by the sweep's own stages."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np

from sweep.arrays import Floats
from sweep.console import notice
from sweep.errors import SweepError
from sweep.evaluation.assessment import measured
from sweep.evaluation.fusers import Fuser, LogisticBaseline, fit_fuser
from sweep.evaluation.regression import Regression, fit_regression, regression_scores
from sweep.experiment.loading import load_experiment
from sweep.experiment.schema import Experiment
from sweep.metrics.curves import Distributions
from sweep.metrics.names import Measures
from sweep.pipeline import NUMERICS
from sweep.pipeline.continuity import describe, what_changed
from sweep.pipeline.graph import Graph
from sweep.pipeline.local import LocalRunner
from sweep.pipeline.recognizer import Member, Recognizer
from sweep.pipeline.study import Study
from sweep.pipeline.tasks import perform
from sweep.pipeline.winners import AnySystem, regression_of, summarise
from sweep.protocol.named_trials import NamedTrials
from sweep.protocol.scenario import Case, Roles
from sweep.runner import Handle
from sweep.storage.configs import Config, System
from sweep.storage.scores import SavedScores
from sweep.storage.sql import in_case, literal
from sweep.storage.stored import Stored
from sweep.storage.summary import REGRESSION, Summary

# The settings of a method or step that say where its code or files are.
LOCATION_KEYS = {"class", "folder", "embeddings", "scores", "eval", "key", "eval_key"}


class Recomputer:
    """Uses saved scores where there are some, and otherwise the images.

    Args:
        experiment: where the inputs are, if not where the sweep found them.
    """

    def __init__(self, stored: Stored, experiment: Experiment | None = None) -> None:
        self.stored, self._experiment, self._runner = stored, experiment, LocalRunner()
        self._origins: dict[str, str] = {}  # of the code and files as they are now; `study` sets it

    def trials(self, case: Case, repeat: int) -> NamedTrials:
        return SavedScores(self.stored.folder, self.stored.record, case, repeat).load_trials()

    def scores(self, system: AnySystem, case: Case, repeat: int) -> tuple[NamedTrials, Floats]:
        """A system's trials and its score vector."""
        if isinstance(system, Regression):
            system = System((system.config,))
        named, _, scores = self.fused(system, case, repeat)
        return named, scores

    def fused(
        self, system: System | LogisticBaseline, case: Case, repeat: int
    ) -> tuple[NamedTrials, Fuser, Floats]:
        """A system's trials, what it fitted on their dev, and its score vector."""
        named, vectors = self.trials(case, repeat), self._vectors(_needed(system), case, repeat)
        fuser = fit_fuser(system, vectors, named.trials.dev)
        return named, fuser, fuser.of_vectors(vectors)

    def answer(self, metric: str, across: bool) -> Summary:
        """The winners by another metric, or over all probe sets at once."""
        record = self.stored.record
        if across and record.members and record.experiment["fusion"]["members"] != "all":
            notice(
                "Each probe set fused its own best members, so only the fusions that all of them "
                'share can compete, if there are any. fusion.members = "all" lets all compete.'
            )

        def scores(case: Case, repeat: int, configs: Sequence[Config]) -> Mapping[Config, Handle]:
            return dict.fromkeys(configs, self._runner.share(self._vectors(configs, case, repeat)))

        return summarise(
            self.stored, metric, across, self._regressions, self.trials, scores, self._runner
        )

    def refit(self, system: AnySystem, case: Case, repeat: int) -> Recognizer:
        """A system as a model of one repeat's gallery, which is dev's if the parts are disjoint."""
        configs, study = _needed(system), self.study
        if outside := [config.method for config in configs if config.matcher is None]:
            raise SweepError(f"'{outside[0]}' is a file of scores, which cannot score new images.")
        scenario = study.inputs.scenarios[case, repeat]
        graph = self._graph(configs, needs_axes=True)
        trials, roles = scenario.named.trials, scenario.matchups[0].roles
        vectors, dev = self._computed(graph, configs, case, repeat), trials.dev
        if isinstance(system, Regression):
            fuser, scores = perform(fit_regression, "Fitting", configs, vectors, trials)
        else:
            scores = (fuser := fit_fuser(system, vectors, dev)).of_vectors(vectors)
        assert study.inputs.dataset
        return Recognizer(
            system.title(),
            [self._member(graph, config, roles) for config in fuser.members],
            fuser,
            study.experiment.preprocess,
            study.inputs.dataset.scale,
            roles.subjects,
            measured(scores[dev.span], dev, Measures())["eer_threshold"],
            Distributions(scores[dev.span], dev.n_genuine),
        )

    def basis(self, config: Config, case: Case) -> Any:
        """A configuration's basis in the first repeat."""
        roles = self.study.inputs.scenarios[case, 0].matchups[0].roles
        basis = self._graph([config], needs_axes=True).subspaces.basis(config, roles)
        return basis and self._runner.value(basis)

    @cached_property
    def study(self) -> Study:
        """The sweep's inputs, loaded again and checked to be the same."""
        folder, then = self.stored.folder, self.stored.record
        try:
            study = Study.load(load_experiment(self._settings()))
        except SweepError as error:
            raise SweepError(
                f"Only the winners' scores are saved, so this needs the sweep's inputs. {error}\n"
                "If they have moved, name an experiment file that finds them: "
                "--experiment FILE, or sweep.load(DIR, FILE)."
            ) from None
        now = describe(study, then)
        change = what_changed(study, now, folder, then)
        if then.versions["numerics"] != NUMERICS:
            change = "they came from a version that computed differently"
        if change:
            raise SweepError(f"Cannot recompute the scores of {folder}: {change}.")
        self._origins = now.origins
        return study

    @cached_property
    def _regressions(self) -> dict[Case, Regression]:
        """The regressions that the run fitted. They do not depend on the metric that chooses."""
        stored = self.stored
        winners = {case: stored.outcome(case).winner(REGRESSION) for case in stored.record.cases}
        return {
            c: regression_of(stored.record, w.members)
            for c, w in winners.items()
            if w and w.members
        }

    def _graph(self, configs: Iterable[Config], needs_axes: bool = False) -> Graph:
        return Graph(self.study, self._runner, configs, needs_axes)

    def _member(self, graph: Graph, config: Config, roles: Roles) -> Member:
        runner, what, study = self._runner, f"Enrolling {config.title()}", self.study
        inputs = graph.subspaces.basis(config, roles), graph.matchers.enrolment([config], roles)
        chain, method = study.chain_of(config), study.methods[config.method]
        return runner.value(runner.call(Member.fit, what, 0, config, chain, method, *inputs))

    def _settings(self) -> dict[str, Any]:
        """The sweep's own experiment; another may say only where its inputs are."""
        settings, moved = deepcopy(self.stored.record.experiment), self._experiment
        if not moved:
            return settings
        if moved.data and "data" in settings:
            for key in {"path", "images", "eyes", "lists", "arrays"} & moved.data.model_fields_set:
                settings["data"][key] = getattr(moved.data, key)
        if moved.protocol.pairs and "pairs" in settings["protocol"]:
            settings["protocol"]["pairs"] = moved.as_dict()["protocol"]["pairs"]
        tables: list[tuple[Any, Any]] = [
            (own, moved.methods.get(name)) for name, own in settings["methods"].items()
        ]
        for name, steps in settings.get("features", {}).items():
            tables += zip(steps, moved.features.get(name, ()), strict=False)
        for own, other in tables:
            for key in LOCATION_KEYS & own.keys():
                place = getattr(other, "transformer" if key == "class" else key, None)
                own[key] = own[key] if place is None else place
        return settings

    def _vectors(self, configs: Iterable[Config], case: Case, repeat: int) -> dict[Config, Floats]:
        saved = SavedScores(self.stored.folder, self.stored.record, case, repeat)
        loaded = {config: saved.load(config) for config in configs}
        vectors = {config: vector for config, vector in loaded.items() if vector is not None}
        if (regression := self._regressions.get(case)) and (
            regression.config in loaded.keys() - vectors.keys()
        ):
            trials = self.trials(case, repeat).trials
            members = self._vectors(regression.members, case, repeat)
            vectors |= perform(regression_scores, "Fitting", regression, trials, [members])
        if missing := [config for config in loaded if config not in vectors]:
            vectors |= self._computed(self._graph(missing), missing, case, repeat)
        return vectors

    def _computed(
        self, graph: Graph, configs: Sequence[Config], case: Case, repeat: int
    ) -> dict[Config, Floats]:
        scored = graph.scores(configs, self.study.inputs.scenarios[case, repeat])
        vectors = {config: self._runner.value(held)[config] for config, held in scored.items()}
        for config, vector in vectors.items():
            if self._origins.get(config.lineage) != self.stored.record.origins.get(config.lineage):
                self._require_same_rows(config, vector, case, repeat)
        return vectors

    def _require_same_rows(self, config: Config, scores: Floats, case: Case, repeat: int) -> None:
        """Code or a file that may have changed is accepted if it still gives the stored rows."""
        record, trials = self.stored.record, self.study.inputs.scenarios[case, repeat].named.trials
        for part in trials.parts:
            found = measured(scores[part.span], part, record.measures)
            rows = self.stored.database.rows(f"""
                SELECT {", ".join(found)} FROM single WHERE {in_case(case)} AND repeat = {repeat}
                AND part = {literal(part.name)} AND config_id = {literal(config.config_id)}
            """)
            then = np.array([list(row.values()) for row in rows], np.float64).ravel()
            now = list(found.values())
            if not rows or not np.allclose(now, then, rtol=1e-9, atol=1e-12, equal_nan=True):
                raise SweepError(
                    f"Cannot recompute the scores of {self.stored.folder}: the code or file of "
                    f"'{config.method}' changed, or it was given as an object."
                )


def _needed(system: AnySystem) -> tuple[Config, ...]:
    """A system's members, less those of weight zero."""
    return (system.active() if isinstance(system, System) else system).members
