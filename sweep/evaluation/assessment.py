"""A closer look at winners: curves, intervals, and fusion against the best single method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sweep.arrays import Floats
from sweep.metrics.curves import Distributions, cmc, det_grid, places
from sweep.metrics.intervals import Resampler, difference_interval, rate_interval
from sweep.metrics.names import Measures
from sweep.metrics.norms import fit_norm, fuse
from sweep.metrics.search import measure
from sweep.metrics.trials import Part, Trials
from sweep.storage.configs import Config, System
from sweep.storage.ranking import Row
from sweep.storage.record import Record
from sweep.storage.summary import Comparison, Outcome, Winner


def system_scores(system: System, vectors: Mapping[Config, Floats], first_part: Part) -> Floats:
    """The score vector of a row, from those of its members."""
    active = system.active()
    members = [vectors[member] for member in active.members]
    norms = [fit_norm(system.norm, scores[first_part.span]) for scores in members]
    return fuse(members, norms, active.weights)


@dataclass(frozen=True)
class Figures:
    """Of one system in one repeat."""

    chosen_on: dict[str, float]
    metrics: dict[str, float]
    resampled: dict[str, Floats]
    cmc: Floats
    det: Floats
    histogram: dict[str, list[float]]


class Contest:
    """One probe set's `Ranking.winners`, and the logistic baseline beside a fusion."""

    def __init__(self, rows: list[Row], record: Record, select: str, first: Trials) -> None:
        self.rows, self.select, self.measures = rows, select, record.measures
        self.systems = [System.of(row) for row in rows]
        self.seed = record.experiment["protocol"]["seed"]
        best = {row["method"]: Config.of(row) for row in rows if "method" in row}
        self.has_fusion = len(best) < len(rows)
        self.baseline = [best[method] for method in record.members] if self.has_fusion else []
        part = first.parts[-1]
        self.det_fmr, self.n_genuine, self.n_impostor = (
            det_grid(part.n_impostor),
            part.n_genuine,
            part.n_impostor,
        )
        self.subjects = first.subjects_in(part)

    @property
    def configs(self) -> list[Config]:
        """Those whose scores `assess` needs."""
        return list(dict.fromkeys(c for system in self.systems for c in system.active().members))

    def assess(self, trials: Trials, *scored: Mapping[Config, Floats]) -> list[Figures]:
        """The figures of each winner, and of the baseline, in one repeat."""
        vectors = {config: vector for scores in scored for config, vector in scores.items()}
        resampler, first = Resampler(trials, trials.parts[-1], self.seed), trials.parts[0]
        figures = [
            self._figures(system_scores(s, vectors, first), trials, resampler) for s in self.systems
        ]
        if self.baseline:
            logistic = _logistic([vectors[config] for config in self.baseline], first)
            figures.append(self._figures(logistic, trials, resampler))
        return figures

    def _figures(self, vector: Floats, trials: Trials, resampler: Resampler) -> Figures:
        by_part = [_measured(vector, part, self.measures) for part in trials.parts]
        part = trials.parts[-1]
        scores = vector[part.span]
        classes = Distributions(scores, part.n_genuine)
        metrics = (
            by_part[-1] | {"auc": classes.auc()} | classes.rates_at(by_part[0]["eer_threshold"])
        )
        resampled, curve = {"eer": resampler.eer(scores)}, np.empty(0)
        if part.offsets is not None:
            standing = places(scores, part.offsets)
            curve = cmc(standing, trials.n_subjects)
            resampled |= {f"rank{k}": resampler.share(standing <= k) for k in self.measures.ranks}
        return Figures(
            by_part[0], metrics, resampled, curve, classes.det(self.det_fmr), classes.histogram()
        )

    def outcome(self, repeats: Sequence[list[Figures]]) -> Outcome:
        """Average what `assess` gave for each repeat."""
        by_system = list(zip(*repeats, strict=True))
        winners = [self._winner(place, figures) for place, figures in enumerate(by_system)]
        fusion, comparison = len(self.rows) - 1, None
        if self.has_fusion:
            metric = self.select if self.select in winners[0].intervals else "eer"
            differences = _resampled(by_system[fusion], metric) - _resampled(by_system[0], metric)
            observed = (winners[fusion].metrics[metric] or 0) - (winners[0].metrics[metric] or 0)
            comparison = Comparison(
                metric=metric,
                single=winners[0].title,
                difference=observed,
                interval=difference_interval(differences, observed, self.subjects, self.n_genuine),
            )
        return Outcome(
            winners=winners,
            best=fusion if _standing(self.rows[fusion]) < _standing(self.rows[0]) else 0,
            comparison=comparison,
            det_fmr=self.det_fmr.tolist(),
            subjects=self.subjects,
            n_genuine=self.n_genuine,
            n_impostor=self.n_impostor,
        )

    def _winner(self, place: int, figures: Sequence[Figures]) -> Winner:
        if place < len(self.rows):
            config = dict(self.rows[place])
            tied, *_ = map(config.pop, ("tied", "loss", "hits"))
            kind, title = "single" if "method" in config else "fusion", self.systems[place].title()
        else:
            config, tied, kind = {}, 1, "logistic"
            title = f"logistic regression on the best {', '.join(c.method for c in self.baseline)}"
        metrics = [one.metrics for one in figures]
        return Winner(
            kind=kind,
            name=config.get("method", kind),
            title=title,
            config=config,
            tied=tied,
            chosen_on=_summarise([one.chosen_on for one in figures], np.mean),
            metrics=_summarise(metrics, np.mean),
            intervals={
                name: rate_interval(_resampled(figures, name), self.subjects, self.n_genuine)
                for name in figures[0].resampled
            },
            spread=_summarise(metrics, lambda values: np.std(values, ddof=1))
            if len(figures) > 1
            else {},
            cmc=np.mean([one.cmc for one in figures], axis=0).tolist(),
            det=np.mean([one.det for one in figures], axis=0).tolist(),
            histogram=figures[0].histogram,
        )


def _standing(row: Row) -> tuple[float, float]:
    return row["loss"], -(row["hits"] or 0)


def _measured(vector: Floats, part: Part, measures: Measures) -> dict[str, float]:
    return {
        name: float(v[0]) for name, v in measure(vector[None, part.span], part, measures).items()
    }


def _logistic(members: Sequence[Floats], part: Part) -> Floats:
    """Log-odds from a regression on the first part, with both classes given equal weight."""
    from sklearn.linear_model import LogisticRegression

    norms = [fit_norm("zscore", scores[part.span]) for scores in members]
    inputs = np.column_stack(
        [(s[part.span] - n[0]) / n[1] for s, n in zip(members, norms, strict=True)]
    )
    model = LogisticRegression(class_weight="balanced", solver="newton-cholesky")
    model.fit(inputs, np.arange(len(inputs)) < part.n_genuine)
    return fuse(members, norms, model.coef_[0]) + model.intercept_[0]


def _resampled(figures: Sequence[Figures], metric: str) -> Floats:
    return np.mean([one.resampled[metric] for one in figures], axis=0)


def _summarise(repeats: Sequence[dict[str, float]], summary: Any) -> dict[str, float | None]:
    values = {name: float(summary([one[name] for one in repeats])) for name in repeats[0]}
    return {name: None if np.isnan(value) else value for name, value in values.items()}
