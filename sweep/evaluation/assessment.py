"""The stages that give the winners' thresholds, rates and curves in one repeat."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sweep.arrays import Floats
from sweep.evaluation.evidence import Census, Rate
from sweep.evaluation.fusers import LogisticBaseline, Vectors, joined, system_scores
from sweep.evaluation.rates import Draws, EvalTrials, GroupKey
from sweep.evaluation.thresholds import Thresholds, fix_thresholds
from sweep.metrics.calibration import Calibration, cllr, min_cllr
from sweep.metrics.curves import Distributions, cmc, det_grid, open_set_scores, probe_ranks
from sweep.metrics.names import Measures
from sweep.metrics.search import measure
from sweep.metrics.trials import Part
from sweep.protocol.named_trials import NamedTrials
from sweep.storage.configs import System


@dataclass(frozen=True)
class CurveAxes:
    """Where the DET and open-set curves are read, in every repeat alike."""

    fmr: Floats
    fpir: Floats

    @classmethod
    def of(cls, part: Part) -> "CurveAxes":
        fpir = det_grid(part.n_non_mated) if part.n_non_mated else np.empty(0)
        return cls(det_grid(part.n_impostor), fpir)


@dataclass(frozen=True)
class SystemMetrics:
    """Of one system in one repeat. All but the first two are eval's."""

    on_dev: dict[str, float]
    thresholds: Thresholds
    metrics: dict[str, float]
    rates: dict[str, Rate]
    groups: dict[GroupKey, dict[str, Rate]]
    curves: dict[str, Floats]
    histogram: dict[str, list[float]]


@dataclass(frozen=True)
class Assessment:
    """Of one case in one repeat."""

    systems: list[SystemMetrics]
    census: Census
    group_censuses: dict[GroupKey, Census]


def shared_thresholds(
    systems: Sequence[System | LogisticBaseline],
    measures: Measures,
    dev_parts: Sequence[Part],
    *scored: Iterable[Vectors],
) -> list[Thresholds]:
    """Each system's thresholds over several probe sets, each with a dev part and its scores."""
    probe_sets = list(zip(map(joined, scored), dev_parts, strict=True))
    return [
        fix_thresholds(
            [(system_scores(s, v, dev)[dev.span], dev) for v, dev in probe_sets], measures
        )
        for s in systems
    ]


def assess(
    systems: Sequence[System | LogisticBaseline],
    measures: Measures,
    axes: CurveAxes,
    named: NamedTrials,
    draws: Draws,
    thresholds: Sequence[Thresholds] | None,
    scored: Sequence[Vectors],
) -> Assessment:
    """Measure each system. Without `thresholds`, each gets its own from this case's dev."""
    trials = EvalTrials(named, draws, measures)
    found = [
        assess_system(system, axes, trials, thresholds[index] if thresholds else None, scored)
        for index, system in enumerate(systems)
    ]
    return Assessment(found, *censuses(trials))


def censuses(trials: EvalTrials) -> tuple[Census, dict[GroupKey, Census]]:
    return trials.census(), trials.group_censuses()


def measured(scores: Floats, part: Part, measures: Measures) -> dict[str, float]:
    """The tables' metrics of one system's scores on a part."""
    return {name: float(v[0]) for name, v in measure(scores[None], part, measures).items()}


def assess_system(
    system: System | LogisticBaseline,
    axes: CurveAxes,
    trials: EvalTrials,
    thresholds: Thresholds | None,
    scored: Sequence[Vectors],
) -> SystemMetrics:
    part, measures, dev = trials.part, trials.measures, trials.dev
    vector = system_scores(system, joined(scored), dev)
    scores, on_dev = vector[part.span], measured(vector[dev.span], dev, measures)
    thresholds = thresholds or fix_thresholds([(vector[dev.span], dev)], measures)
    classes = Distributions(scores, part.n_genuine)
    metrics = on_dev if part.span == dev.span else measured(scores, part, measures)
    rates = trials.rates(scores, metrics, thresholds)
    fmr, fnmr = rates["fmr"].value, rates["fnmr"].value
    metrics = metrics | {"auc": classes.auc(), "fmr": fmr, "fnmr": fnmr, "hter": (fmr + fnmr) / 2}
    fta = part.fta
    metrics |= {"fta": fta, "far": fmr * (1 - fta), "frr": fta + fnmr * (1 - fta)}
    ratios = Calibration.fit(vector[dev.span], dev.n_genuine)(scores)
    metrics |= {"cllr": cllr(ratios, part.n_genuine), "min_cllr": min_cllr(ratios, part.n_genuine)}
    curves = {"det": classes.det(axes.fmr), "cmc": np.empty(0), "open_set": np.empty(0)}
    if part.offsets is not None:
        curves["cmc"] = cmc(probe_ranks(scores, part.offsets), part.n_subjects)
    if part.n_non_mated:
        by_probe = Distributions(open_set_scores(scores, part), part.n_genuine)
        curves["open_set"] = by_probe.det(axes.fpir)
    groups = trials.group_rates(scores, thresholds)
    return SystemMetrics(on_dev, thresholds, metrics, rates, groups, curves, classes.histogram())
