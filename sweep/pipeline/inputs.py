"""An experiment's data, loaded and checked: images, scenarios, embeddings and outside scores."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from sweep.arrays import Floats, Indices
from sweep.datasets.dataset import Dataset, load_dataset
from sweep.digest import digest
from sweep.errors import SweepError
from sweep.experiment.schema import Experiment
from sweep.metrics.trials import SubjectlessTrials
from sweep.protocol.design import (
    Design,
    design_for_images,
    design_for_scores,
    images_named,
    scores_of,
)
from sweep.protocol.pairs.reading import read_pair_lists
from sweep.protocol.scenario import Case, Scenario
from sweep.protocol.score_trials import check_direction, trials_of_files
from sweep.scores.embeddings import read_embeddings
from sweep.scores.score_files import read_parts, read_scores


@dataclass(frozen=True)
class Inputs:
    """Score files alone have no dataset. The dictionaries go by the names of methods."""

    dataset: Dataset | None
    design: Design
    embeddings: dict[str, Floats] = field(default_factory=dict)
    scores: dict[str, dict[Case, Floats]] = field(default_factory=dict)
    fingerprints: dict[str, str] = field(default_factory=dict)  # of those embeddings and scores

    @classmethod
    def load(cls, experiment: Experiment) -> Self:
        methods, protocol = experiment.methods, experiment.protocol
        files = {name: own.source("dev") for name, own in methods.items() if own.scores}
        if experiment.data is None:
            eval_files = {name: own.source("eval") for name, own in methods.items() if own.eval}
            named, scored = trials_of_files(read_parts(files, eval_files), protocol)
            inputs = cls(None, design_for_scores(named))
            for name, vector in scored.items():
                inputs._add_scores(name, [vector], methods[name].distances)
                inputs.fingerprints[name] = digest(vector, methods[name].distances)
        else:
            lists = read_pair_lists(protocol.pairs) if protocol.pairs else []
            dataset = load_dataset(
                experiment.data,
                experiment.preprocess,
                decode_images=any(own.needs_images for own in methods.values()),
                only=images_named(lists),
            )
            with ThreadPoolExecutor(1) as thread:  # a long pair list takes as long to divide
                reading = thread.submit(_embeddings_of, dataset, experiment)
                groups = experiment.metrics.groups
                design = design_for_images(dataset, protocol, experiment.cohort, groups, lists)
            embeddings, fingerprints = reading.result()
            inputs = cls(dataset, design, embeddings, fingerprints=fingerprints)
            for name, file in files.items():
                table = read_scores({name: file})
                each = [scores_of(scenario, table, name) for scenario in inputs.design.scenarios]
                inputs._add_scores(name, each, methods[name].distances)
                inputs.fingerprints[name] = digest(table.fingerprint(), methods[name].distances)
        inputs._check_metrics(experiment)
        return inputs

    @cached_property
    def scenarios(self) -> dict[tuple[Case, int], Scenario]:
        return {(scenario.case, scenario.repeat): scenario for scenario in self.design.scenarios}

    @cached_property
    def cases(self) -> list[Case]:
        return list(dict.fromkeys(case for case, _ in self.scenarios))

    @property
    def repeats(self) -> range:
        return range(len(self.scenarios) // len(self.cases))

    @cached_property
    def enrolling_images(self) -> Indices:
        """The rows of the image table that train, enrol or are the cohort in some scenario."""
        roles = dict.fromkeys(m.roles for s in self.design.scenarios for m in s.matchups)
        return self._each_once(rows for r in roles for rows in (r.train, r.gallery, r.cohort))

    @cached_property
    def used_images(self) -> Indices:
        """Those rows, and then the rows that only probe."""
        probes = [m.probes for scenario in self.design.scenarios for m in scenario.matchups]
        return self._each_once([self.enrolling_images, *probes])

    def _each_once(self, row_sets: Iterable[Indices]) -> Indices:
        """In the order of their first use."""
        seen, firsts = np.zeros(len(self.dataset.table) if self.dataset else 0, bool), []
        for rows in row_sets:
            firsts.append(rows[~seen[rows]])
            seen[rows] = True
        return np.concatenate(firsts)

    @property
    def description(self) -> str:
        if self.dataset:
            return self.dataset.description
        named = self.design.scenarios[0].named
        trials = named.trials
        whose = f"of {len(named.probes):,} probes and {trials.n_subjects:,} subjects"
        if isinstance(trials, SubjectlessTrials):
            whose = "without subjects"
        failed = sum(part.n_failed for part in trials.parts)
        return f"{len(trials):,} trials {whose}" + (f", and {failed:,} that failed" * bool(failed))

    def _add_scores(self, name: str, vectors: list[Floats], are_distances: bool) -> None:
        """`vectors` has one for each scenario."""
        sign, scenarios = -1 if are_distances else 1, self.design.scenarios
        self.scores[name] = {s.case: sign * v for s, v in zip(scenarios, vectors, strict=True)}
        largest = max(scenarios, key=lambda scenario: len(scenario.named.trials))
        dev = largest.named.trials.dev
        check_direction(name, self.scores[name][largest.case], dev, are_distances)

    def _check_metrics(self, experiment: Experiment) -> None:
        """The metric that chooses must exist on dev, and an FPIR needs unenrolled probes."""
        select, measures = experiment.metrics.select, experiment.metrics.measures
        for scenario in self.design.scenarios if select != "eer" else ():
            if reason := measures.why_null(select, scenario.named.trials.dev):
                raise SweepError(
                    f"On '{scenario.case.probe_set}', {select} is null, so it cannot choose "
                    f"winners: {reason}."
                )
        if measures.fpir:
            parts = [s.named.trials.dev for s in self.design.scenarios if s.repeat == 0]
            if not any(part.n_non_mated for part in parts):
                reason = measures.why_null(measures.rates[-1], parts[0])
                raise SweepError(f"metrics.fpir cannot be measured: {reason}.")


def _embeddings_of(
    dataset: Dataset, experiment: Experiment
) -> tuple[dict[str, Floats], dict[str, str]]:
    """The embeddings of each method that has any, and their fingerprints."""
    paths = dataset.table["path"].to_pylist()
    embeddings = {
        name: np.ascontiguousarray(read_embeddings(own.embeddings, paths))
        for name, own in experiment.methods.items()
        if own.embeddings
    }
    return embeddings, {name: digest(vectors) for name, vectors in embeddings.items()}
