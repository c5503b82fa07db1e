"""The graph's nodes for a long list of pairs, which costs far more to score than a matrix does."""

from copy import copy
from typing import Any

from sweep.metrics.trials import PairTrials
from sweep.pipeline import stages
from sweep.pipeline.costs import KEPT_BYTES
from sweep.pipeline.kept import Keeper, Nodes
from sweep.protocol.scenario import Scenario
from sweep.runner import Handle, Runner
from sweep.storage.configs import Config, span_of

LONG_LIST = 10**5  # pairs; fewer are not worth tasks that order them and keep their scores


def is_long_list(scenario: Scenario) -> bool:
    trials = scenario.named.trials
    return bool(scenario.matchups) and isinstance(trials, PairTrials) and len(trials) > LONG_LIST


class LongLists:
    """Each list is shared and ordered once. Its scores are kept if all `n_configs` have room."""

    def __init__(self, runner: Runner, n_configs: int, keeper: Keeper) -> None:
        self._runner, self._n_configs, self._keeper = runner, n_configs, keeper
        self._lists: Nodes = {}
        self._scores: Nodes = {}

    def apart(self, keeper: Keeper) -> "LongLists":
        """A copy that shares the lists, and no scores."""
        other = copy(self)
        other._keeper, other._lists, other._scores = keeper, dict(self._lists), {}
        return other

    def trials(self, scenario: Scenario) -> Handle:
        return self._list(scenario)[0]

    def kept_scores(self, config: Config, scenario: Scenario) -> Handle | None:
        return self._scores.get((scenario, config))

    def source(self, matching: stages.Matching, scenario: Scenario) -> stages.Source:
        """What gives the same scores sooner."""
        trials, pairs, order = self._list(scenario)
        group, [(enrolled, features, _)] = matching.configs, matching.matchups
        matching = stages.Matching(group, [(enrolled, features, pairs)], order)
        if self._n_configs * (size := 8 * len(scenario.named.trials)) > KEPT_BYTES:
            return matching
        keys = [(scenario, config) for config in group]
        if any(key not in self._scores for key in keys):
            inputs = stages.Scoring(trials, [matching]), group
            handles = self._runner.call_for_several(
                len(group), stages.score_each, span_of(group), (len(group) + 8) * size, *inputs
            )
            self._keeper.add(self._scores, dict(zip(keys, handles, strict=True)), len(group) * size)
        return stages.KeptScores([self._scores[key] for key in keys])

    def _list(self, scenario: Scenario) -> list[Any]:
        """Handles to the trials and to what `stages.tile_pairs` gives."""
        if scenario not in self._lists:
            trials, count = self._runner.share(scenario.named.trials), len(scenario.named.trials)
            what = f"Ordering {count:,} pairs"
            tiled = self._runner.call_for_several(2, stages.tile_pairs, what, 40 * count, trials)
            self._keeper.add(self._lists, {scenario: [trials, *tiled]}, 26 * count)
        return self._lists[scenario]
