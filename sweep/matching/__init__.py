"""Matchers turn features into scores.

The registry names their classes as text, so that planning a sweep need not import numba.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class MatcherKind:
    """What a sweep must know about a matcher.

    Attributes:
        implementation: its subclass of `Matcher`, as `module:name`.
        is_distance: it compares one image with another, so it has every pooling and cohort norm,
            and can score pairs. Any other matcher has only the norm `z`.
        needs_unsigned: it takes no negative features.
        needs_training: it learns from the features of the training images.
        needs_direction: it cannot compare features that are all zero.
    """

    implementation: str
    is_distance: bool = True
    needs_unsigned: bool = False
    needs_training: bool = False
    needs_direction: bool = False


MATCHERS = {
    "svm": MatcherKind("sweep.matching.svm:SVM", is_distance=False),
    "euclidean": MatcherKind("sweep.matching.euclidean:Euclidean"),
    "cosine": MatcherKind("sweep.matching.cosine:Cosine", needs_direction=True),
    "whitened_cosine": MatcherKind(
        "sweep.matching.cosine:WhitenedCosine", needs_training=True, needs_direction=True
    ),
    "chi_square": MatcherKind("sweep.matching.chi_square:ChiSquare", needs_unsigned=True),
}

STRATEGIES = ("concat", "mean", "weighted")
POOLINGS = ("nearest", "centroid", "average")
COHORT_NORMS = ("none", "t", "z", "s")
