"""An experiment with all its inputs loaded and checked. Nothing here starts any work."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sweep.console import notice
from sweep.datasets.dataset import Dataset, load_dataset
from sweep.datasets.order import natural_key
from sweep.datasets.pixels import Pixels
from sweep.digest import digest
from sweep.errors import SweepError
from sweep.experiment.schema import Experiment
from sweep.metrics.names import cannot_choose, fnmr_name
from sweep.own_code.transformers import UsersTransformer, load_transformer
from sweep.protocol.galleries import Split, make_splits
from sweep.protocol.named_trials import NamedTrials
from sweep.protocol.score_trials import check_direction, name_trials, trials_of_files
from sweep.scores.embeddings import read_embeddings
from sweep.scores.score_files import ScoreSet, match_trials

ONLY_PROBE_SET = "probes"


@dataclass
class Study:
    """Without images there is no dataset and no split, only the trials of the score files."""

    experiment: Experiment
    dataset: Dataset | None = None
    splits: list[Split] = field(default_factory=list)
    transformers: dict[str, UsersTransformer] = field(default_factory=dict)
    embeddings: dict[str, Pixels] = field(default_factory=dict)
    outside_scores: dict[str, dict[str, NDArray[np.float64]]] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    _trials: dict[tuple[int, str], NamedTrials] = field(default_factory=dict)

    @classmethod
    def load(cls, experiment: Experiment) -> Self:
        study = cls._read_inputs(experiment)
        study._check_select()
        return study

    @classmethod
    def _read_inputs(cls, experiment: Experiment) -> Self:
        study = cls(experiment)
        for name, settings in experiment.methods.items():
            if settings.transformer is not None:
                study.transformers[name] = load_transformer(
                    name, settings, experiment.protocol.seed
                )
                study.origins[name] = study.transformers[name].origin
        files = {name: m.scores for name, m in experiment.methods.items() if m.scores}
        if experiment.data is None:
            matched = match_trials(list(files.values()))
            study._trials[0, ONLY_PROBE_SET] = trials_of_files(matched, experiment.protocol)
            for name, scores in zip(files, matched.scores, strict=True):
                study._add_scores(name, {ONLY_PROBE_SET: scores})
            return study
        study.dataset = load_dataset(experiment.data, experiment.preprocess)
        study.splits = make_splits(study.dataset, experiment.protocol)
        for name, file in files.items():
            study._add_scores(name, study._pick_trials(name, match_trials([file])))
        for name, settings in experiment.methods.items():
            if settings.embeddings:
                vectors = read_embeddings(
                    settings.embeddings, study.dataset.table["path"].to_pylist()
                )
                vectors, count = np.ascontiguousarray(vectors), len(vectors)
                study.embeddings[name] = Pixels(vectors[:, None], np.zeros(count), np.ones(count))
                study.origins[name] = digest(vectors)
        return study

    @property
    def repeats(self) -> range:
        return range(len(self.splits) or 1)

    @property
    def probe_sets(self) -> list[str]:
        return list(self.experiment.protocol.probes) if self.dataset else [ONLY_PROBE_SET]

    @property
    def parts(self) -> list[str]:
        return ["dev", "eval"] if self.experiment.protocol.holdout else ["all"]

    @property
    def description(self) -> str:
        if self.dataset:
            return self.dataset.description
        trials = self.trials(0, ONLY_PROBE_SET).trials
        probes, subjects = len(trials.owners), trials.n_subjects
        return f"{len(trials):,} trials of {probes:,} probes and {subjects:,} subjects"

    def trials(self, repeat: int, probe_set: str) -> NamedTrials:
        if self.dataset and (repeat, probe_set) not in self._trials:
            paths, subjects = (self.dataset.table[name].to_pylist() for name in ("path", "subject"))
            split = self.splits[repeat]
            others = sorted(set(subjects) - set(split.subjects), key=natural_key)
            for name, rows in split.probes.items():
                probes, owners = [paths[row] for row in rows], [subjects[row] for row in rows]
                self._trials[repeat, name] = name_trials(
                    probes, owners, list(split.subjects), others, split.held_out
                )
        return self._trials[repeat, probe_set]

    def tell(self, message: str) -> None:
        """Give a notice once, however often the grid is worked out."""
        if message not in self.notices:
            self.notices.append(message)
            notice(message)

    def _check_select(self) -> None:
        metrics = self.experiment.metrics
        target = next((fmr for fmr in metrics.fmr if fnmr_name(fmr) == metrics.select), None)
        for probe_set in self.probe_sets if metrics.select != "eer" else ():
            part = self.trials(0, probe_set).trials.parts[0]
            if part.n_impostor * target < 1 if target else part.offsets is None:
                raise SweepError(f"On '{probe_set}', {cannot_choose(metrics.select)}")

    def _pick_trials(self, name: str, file: ScoreSet) -> dict[str, NDArray[np.float64]]:
        if len(self.splits) > 1:
            raise SweepError(
                f"methods.{name}: a score file belongs to one gallery, so it cannot join a sweep "
                "with repeats or folds. Use one repeat, or give embeddings."
            )
        subjects = self.splits[0].subjects
        return {
            s: file.matrix(0, self.trials(0, s).probes, subjects).ravel() for s in self.probe_sets
        }

    def _add_scores(self, name: str, in_cell_order: dict[str, NDArray[np.float64]]) -> None:
        distances = self.experiment.methods[name].distances
        scores = {key: -given if distances else given for key, given in in_cell_order.items()}
        largest = max(scores, key=lambda probe_set: len(scores[probe_set]))
        trials = self.trials(0, largest).trials
        check_direction(name, scores[largest][trials.order], trials.parts[0], distances)
        self.outside_scores[name] = scores
        self.origins[name] = digest(*(scores[probe_set] for probe_set in sorted(scores)))
