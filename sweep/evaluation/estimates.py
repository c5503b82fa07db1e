"""From each repeat's rates to their means, standard deviations and intervals."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from sweep.arrays import Floats
from sweep.evaluation.evidence import Census, Evidence, Rate
from sweep.metrics.intervals import difference_interval, rate_interval
from sweep.storage.summary import Counts, Difference, Estimates


def merge(repeats: Iterable[Census]) -> Census:
    """The people and trials of all repeats together."""
    merged: Census = {}
    for census in repeats:
        for over, evidence in census.items():
            total = merged.setdefault(over, Evidence())
            total.people |= evidence.people
            for probe, count in evidence.trials_of_probe.items():
                total.trials_of_probe[probe] = max(count, total.trials_of_probe.get(probe, 0))
    return merged


def counts(census: Census) -> Counts:
    return Counts(
        subjects=len(census["all"].people),
        n_genuine=census["genuine"].n_trials,
        n_impostor=census["impostor"].n_trials,
    )


def or_none(value: float | np.floating) -> float | None:
    return None if np.isnan(value) else float(value)


def means(repeats: Sequence[Mapping[str, float]]) -> dict[str, float | None]:
    return {name: or_none(np.mean([one[name] for one in repeats])) for name in repeats[0]}


def estimate(
    rates: Sequence[Mapping[str, Rate]],
    census: Census,
    others: Sequence[Mapping[str, float]] = (),
) -> Estimates:
    """Of each repeat's rates, and of its `others`, the metrics that get no interval.

    A rate that only some repeats have, as in a small group, is averaged over those.
    """
    values: dict[str, list[float]] = {}
    for repeat, own in enumerate(rates):
        metrics = dict(others[repeat] if others else {}) | {n: r.value for n, r in own.items()}
        for name, value in metrics.items():
            values.setdefault(name, []).append(value)
    mean = {name: or_none(np.mean(series)) for name, series in values.items()}
    intervals = {}
    for name, observed in mean.items():
        if series := [own[name] for own in rates if name in own]:
            inputs = _resampled(series), *_sizes(census[series[0].over])
            intervals[name] = None if observed is None else rate_interval(observed, *inputs)
    spread = {n: or_none(np.std(v, ddof=1)) if len(v) > 1 else None for n, v in values.items()}
    return Estimates(metrics=mean, intervals=intervals, spread=spread if len(rates) > 1 else {})


def difference(
    metric: str,
    first: Sequence[Mapping[str, Rate]],
    second: Sequence[Mapping[str, Rate]],
    census: Census,
) -> Difference | None:
    """The first system's rate less the second's, or None where either is null."""
    if any(metric not in own or np.isnan(own[metric].value) for own in (*first, *second)):
        return None
    ours, theirs = ([own[metric] for own in system] for system in (first, second))
    observed = float(np.mean([r.value for r in ours]) - np.mean([r.value for r in theirs]))
    resampled = _resampled(ours) - _resampled(theirs)
    interval = difference_interval(observed, resampled, *_sizes(census[ours[0].over]))
    return Difference(metric=metric, difference=observed, interval=interval)


def _sizes(evidence: Evidence) -> tuple[int, int]:
    return len(evidence.people), evidence.n_trials


def _resampled(repeats: Sequence[Rate]) -> Floats:
    """Each resample's mean over the repeats in which it has trials."""
    values = np.array([rate.resampled for rate in repeats])
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0)
