"""The stages that fit the regression on many configurations.

It is fitted where its members' scores are made, as those are too many to store.
"""

from collections.abc import Mapping
from typing import Any

from sweep.evaluation.regression import Regression, regression_scores
from sweep.metrics.names import Measures
from sweep.pipeline.stages import KeptScores, Scores, Scoring, score, single_rows
from sweep.storage.blocks import Block
from sweep.storage.configs import Config


def regress(regression: Regression, scoring: Scoring) -> Scores:
    return regression_scores(regression, scoring.trials, [score(scoring)])


def single_rows_and_regression(
    block: Block,
    configs: Mapping[str, Config],
    measures: Measures,
    regression: Regression,
    scoring: Scoring,
) -> list[Any]:
    """The file of the members' rows in one scenario, and the regression's scores."""
    scored = Scoring(scoring.trials, [KeptScores([score(scoring)])])
    return [single_rows(block, configs, measures, [scored]), regress(regression, scored)]
