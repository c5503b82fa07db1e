"""A winner's thresholds, all fixed on dev."""

from collections.abc import Sequence

import numpy as np

from sweep.arrays import Floats
from sweep.metrics.curves import Distributions, open_set_scores
from sweep.metrics.names import ACTUAL_FMR, ACTUAL_FPIR, Measures
from sweep.metrics.search import measure
from sweep.metrics.trials import Part

Thresholds = dict[str, float]  # by the rate that each is set for; NaN where dev is too small


def fix_thresholds(dev: Sequence[tuple[Floats, Part]], measures: Measures) -> Thresholds:
    """From the scores of one dev part, or of those of several probe sets pooled."""
    scores, n_genuine = _pooled(dev)
    pool = Part("dev", slice(0, len(scores)), n_genuine, None)
    thresholds = {"eer": float(measure(scores[None], pool, Measures())["eer_threshold"][0])}
    has_ranks = all(part.offsets is not None for _, part in dev)
    if measures.fmr or not has_ranks:
        classes = Distributions(scores, n_genuine)
        thresholds |= {ACTUAL_FMR.name(fmr): classes.threshold_at(fmr) for fmr in measures.fmr}
        thresholds |= {} if has_ranks else {"accuracy": classes.most_accurate_threshold()}
    if measures.fpir and has_ranks:
        classes = Distributions(*_pooled([(open_set_scores(*one), one[1]) for one in dev]))
        thresholds |= {ACTUAL_FPIR.name(fpir): classes.threshold_at(fpir) for fpir in measures.fpir}
    return thresholds


def _pooled(dev: Sequence[tuple[Floats, Part]]) -> tuple[Floats, int]:
    genuine = [scores[: part.n_genuine] for scores, part in dev]
    impostor = [scores[part.n_genuine :] for scores, part in dev]
    return np.concatenate(genuine + impostor), sum(map(len, genuine))
