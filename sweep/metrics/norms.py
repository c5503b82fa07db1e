"""Score normalisations. Each gives the shift and the scale that it finds in reference scores."""

from collections.abc import Callable, Sequence

import numpy as np

from sweep.arrays import Floats

FUSED_AT_ONCE = 2**15  # scores of a vector, which stay in the cache

NORMS: dict[str, Callable[[Floats], tuple[float, float]]] = {
    "none": lambda reference: (0.0, 1.0),
    "zscore": lambda reference: (float(m := reference.mean()), float(reference.std(mean=m))),
    "minmax": lambda reference: (float(reference.min()), float(np.ptp(reference))),
}


def fit_norm(norm: str, reference: Floats) -> tuple[float, float]:
    """The shift and scale of `(score - shift) / scale`. Constant scores are only shifted."""
    shift, scale = NORMS[norm](reference)
    varies = reference[0] != reference[-1] or reference.min() < reference.max()
    return shift, scale if varies else 1.0


def normalise(
    scores: Floats, shift_and_scale: tuple[float, float], out: Floats | None = None
) -> Floats:
    shift, scale = shift_and_scale
    out = np.subtract(scores, shift, out=out)
    if scale != 1:
        out /= scale
    return out


def fuse(
    members: Sequence[Floats], norms: Sequence[tuple[float, float]], weights: Sequence[float]
) -> Floats:
    """The weighted sum of normalised scores, added from left to right as the search adds them."""
    total = np.zeros_like(members[0])
    for start in range(0, len(total), FUSED_AT_ONCE):
        run = slice(start, start + FUSED_AT_ONCE)
        for scores, norm, weight in zip(members, norms, weights, strict=True):
            term = normalise(scores[run], norm)
            total[run] += np.multiply(weight, term, out=term)
    return total
