"""Exact metrics of single scores and of every weighted sum of them, through the one kernel."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import frexp, ldexp
from typing import Any

import numpy as np

from sweep.arrays import Floats, Indices
from sweep.metrics.kernel.compiling import Array, compiled
from sweep.metrics.kernel.crossings import find_crossings, new_crossing_scratch
from sweep.metrics.kernel.lanes import WIDTH, aligned_rows
from sweep.metrics.kernel.open_set import count_detected
from sweep.metrics.kernel.probes import GROUP_SIZE, new_scratch
from sweep.metrics.kernel.pruning import UNROLLED
from sweep.metrics.kernel.ranks import count_identified
from sweep.metrics.kernel.selection import Rule, crossing
from sweep.metrics.names import FNIR_AT, FNMR_AT, RANK, Measures, errors_allowed
from sweep.metrics.trials import Part

ORIGIN_SAMPLE = 4096


def measure(scores: Floats, part: Part, measures: Measures) -> dict[str, Floats]:
    """The metrics of each row of `scores` (systems, the part's trials). NaN stands for null."""
    metrics = search(scores, [len(scores)], np.ones((1, 1)), part, measures)
    return {name: values[:, 0] for name, values in metrics.items()}


def search(
    scores: Floats, choices: Sequence[int], weights: Floats, part: Part, measures: Measures
) -> dict[str, Floats]:
    """The metrics of every fusion of one choice for each member, under every row of `weights`.

    Args:
        scores: (sum of `choices`, the part's trials), finite: the first member's choices, then
            the second's, and so on.
        weights: (weights, members), on the simplex.

    Returns:
        An array of shape `(*choices, weights)` for each column of `measures`.
    """
    results = {name: np.full((*choices, len(weights)), np.nan) for name in measures.columns}
    faces = _faces(tuple(choices), np.asarray(weights, np.float64).tobytes())
    copy = _RoughCopy(scores, part.n_genuine, len(choices))
    genuine, impostors = part.n_genuine, part.n_impostor

    copy.centre_on((genuine, impostors, genuine * impostors))
    for face in faces:
        thresholds, counts = copy.crossings(face)
        face.spread(thresholds, results["eer_threshold"])
        face.spread(eer_from_counts(counts, genuine, impostors), results["eer"])
        if part.offsets is not None:
            identified = copy.identified(face, part, measures.ranks)
            for index, rank in enumerate(measures.ranks):
                face.spread(identified[:, index] / genuine, results[RANK.name(rank)])

    if targets := [t for t in measures.fpir if not FNIR_AT.why_null(part, t)]:
        alarms = [errors_allowed(target, part.n_non_mated) for target in targets]
        for face in faces:
            missed = genuine - copy.detected(face, part, alarms)
            for index, target in enumerate(targets):
                face.spread(missed[:, index] / genuine, results[FNIR_AT.name(target)])

    for target in measures.fmr:
        if allowed := errors_allowed(target, impostors):
            # Every threshold above the first impostor too many is within the target.
            copy.centre_on((1, 0, allowed + 1))
            for face in faces:
                accepted = copy.crossings(face)[1][..., 2]
                face.spread((genuine - accepted) / genuine, results[FNMR_AT.name(target)])
    return results


def eer_from_counts(counts: Indices, genuine: int | Indices, impostors: int | Indices) -> Floats:
    """Where the line from just above the crossing down to it meets FMR = FNMR.

    One division of exact integers, so that equal rates are equal floats.
    """
    missed, matched = genuine - counts[..., 0], counts[..., 1]
    missed_before, matched_before = genuine - counts[..., 2], counts[..., 3]
    return (matched * missed_before - matched_before * missed) / (
        (matched - matched_before) * genuine + (missed_before - missed) * impostors
    )


class _SimplexFace:
    """The weights that leave the same members at zero.

    Their fusions do not depend on those members, so each is computed once and then spread.
    """

    def __init__(self, choices: Sequence[int], weights: Floats, columns: Indices) -> None:
        active = np.flatnonzero(weights[columns[0]])
        size = len(active)
        active = np.append(active, active[-1:].repeat(max(UNROLLED - size, 0)))
        runs = list(_neighbourhoods(weights, columns))
        self.columns = np.concatenate(runs)
        self.groups = np.cumsum([0, *map(len, runs)])
        self.weights = np.ascontiguousarray(weights[np.ix_(self.columns, active)])
        self.weights[:, size:] = 0
        self.shape = [count if member in active else 1 for member, count in enumerate(choices)]
        self.picks = _snake(self.shape)
        first_rows = np.cumsum([0, *choices[:-1]])
        self.combinations = np.ascontiguousarray((self.picks + first_rows)[:, active])

    def spread(self, values: Floats, results: Floats) -> None:
        ordered = np.empty((*self.shape, len(self.columns)))
        ordered[tuple(self.picks.T)] = values
        results[..., self.columns] = ordered


@lru_cache(maxsize=4)
def _faces(choices: tuple[int, ...], weight_bytes: bytes) -> list[_SimplexFace]:
    """Kept, since finding them would cost a third of measuring one vector."""
    weights = np.frombuffer(weight_bytes).reshape(-1, len(choices))
    patterns = (weights > 0) @ (1 << np.arange(weights.shape[1]))
    order = np.argsort(patterns, kind="stable")
    runs = np.split(order, 1 + np.flatnonzero(np.diff(patterns[order])))
    return [_SimplexFace(choices, weights, columns) for columns in runs]


def _neighbourhoods(weights: Floats, columns: Indices) -> Iterator[Indices]:
    """Compact groups of weights, each in an order that moves in small steps."""
    points = weights[columns]
    if len(columns) > GROUP_SIZE:
        along_widest = np.argsort(points[:, np.ptp(points, axis=0).argmax()], kind="stable")
        for half in np.array_split(columns[along_widest], 2):
            yield from _neighbourhoods(weights, half)
    else:
        line = np.unique(points[:, 0], return_inverse=True)[1]
        yield columns[np.lexsort((points[:, -1] * (-1) ** line, line))]


def _snake(shape: Sequence[int]) -> Indices:
    """Every index of an array, each one step from the last, so that it predicts the next."""
    picks = np.indices(shape).reshape(len(shape), -1).T.copy()
    for axis in range(1, len(shape)):
        backwards = picks[:, :axis].sum(axis=1) % 2 == 1
        picks[backwards, axis] = shape[axis] - 1 - picks[backwards, axis]
    return picks


@compiled
def _shift(scores: Floats, scale: float, origin: float, rough: Array) -> None:
    for i in range(len(scores)):
        rough[i] = scores[i] * scale - origin


class _RoughCopy:
    """The scores with their float32 copy, and the kernel's scratch space."""

    def __init__(self, scores: Floats, n_genuine: int, members: int) -> None:
        self.scores, self.n_genuine = np.require(scores, np.float64, ["C", "W"]), n_genuine
        self.lowest, self.highest = scores.min(axis=1), scores.max(axis=1)
        self.magnitude = np.maximum(-self.lowest, self.highest)
        if not np.isfinite(self.magnitude).all():
            raise ValueError("a score is NaN or infinite")
        # A power of two scales without rounding, and keeps float32 from overflowing.
        self.scale = ldexp(1.0, min(-frexp(self.magnitude.max())[1], 1000))
        # A bound on a difference of two sums errs by at most 2 * members + 8 roundings.
        self.roundings = 2 * (2 * max(members, 4) + 8)
        n_trials = scores.shape[1]
        self.rough = aligned_rows(len(scores), n_trials + 2 * WIDTH)
        self.rough[:, n_trials:] = 0
        self.scratch = new_crossing_scratch(max(members, UNROLLED), n_trials)

    def centre_on(self, rule: Rule) -> None:
        """Measure each member from near its own crossing, which puts a fusion's near zero."""
        self.rule = rule
        stride = 1 + (self.scores.shape[1] - self.n_genuine) // ORIGIN_SAMPLE
        origins = np.empty(len(self.scores))
        for member, row in enumerate(self.scores):
            sample = np.concatenate([row[: self.n_genuine], row[self.n_genuine :: stride]])
            origin = crossing(sample, self.n_genuine, (rule[0] * stride, *rule[1:]))
            origins[member] = origin * self.scale
            _shift(row, self.scale, origins[member], self.rough[member])
        reach = np.maximum(self.highest * self.scale - origins, origins - self.lowest * self.scale)
        # One rounding in float32, one in the exact sum, and one underflow in each.
        rounding = reach * 2.0**-24 + self.magnitude * self.scale * 2.0**-53
        self.slack = self.roundings * (rounding + 1e-37 + 5e-324 * self.scale)

    def _inputs(self, trials_layout: Any, face: _SimplexFace) -> tuple[Any, ...]:
        copies = self.scores, self.rough, self.slack
        return *copies, trials_layout, face.combinations, face.weights, face.groups

    def crossings(self, face: _SimplexFace) -> tuple[Floats, Indices]:
        thresholds = np.empty((len(face.combinations), len(face.weights)))
        counts = np.empty((*thresholds.shape, 4), np.int64)
        inputs = self._inputs(self.n_genuine, face)
        find_crossings(
            *inputs, self.rule, self.scratch, np.empty(len(face.weights)), thresholds, counts
        )
        return thresholds, counts

    def identified(self, face: _SimplexFace, part: Part, ranks: Sequence[int]) -> Indices:
        counts = np.zeros((len(face.combinations), len(ranks), len(face.weights)), np.int64)
        scratch = new_scratch(face.weights.shape[1], GROUP_SIZE, part.n_subjects)
        inputs = self._inputs(np.array(part.offsets), face)
        count_identified(
            *inputs,
            np.array(ranks),
            scratch,
            np.zeros((len(ranks), GROUP_SIZE), np.float32),
            counts,
        )
        return counts

    def detected(self, face: _SimplexFace, part: Part, alarms: Sequence[int]) -> Indices:
        counts = np.zeros((len(face.combinations), len(alarms), len(face.weights)), np.int64)
        size = min(GROUP_SIZE, len(face.weights))
        scratch = new_scratch(face.weights.shape[1], size, part.n_subjects)
        best, to_beat = np.empty((part.n_non_mated, size)), np.empty((len(alarms), size))
        space = scratch, np.empty(WIDTH, np.float32), best, self.scratch.values, to_beat
        count_detected(
            *self._inputs(np.array(part.offsets), face), np.array(alarms), *space, counts
        )
        return counts
