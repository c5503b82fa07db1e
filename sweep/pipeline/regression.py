"""The stage that fits the regression on many configurations, where their scores are made."""

from collections.abc import Sequence

from sweep.evaluation.regression import Regression, regression_scores
from sweep.pipeline.stages import Scores, Scoring, score
from sweep.storage.configs import Config


def score_with_regression(
    regression: Regression, others: Sequence[Config], scoring: Scoring
) -> Scores:
    """The scores of the regression and of the `others`. Those of its members are dropped."""
    vectors = score(scoring)
    kept = {config: vectors[config] for config in others}
    return {**kept, **regression_scores(regression, scoring.trials, [vectors])}
