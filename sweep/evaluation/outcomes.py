"""One case's winners: what was chosen in each repeat, and what its assessments add up to."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np

from sweep.datasets.order import natural_key
from sweep.evaluation.assessment import Assessment, CurveAxes, SystemMetrics
from sweep.evaluation.estimates import counts, difference, estimate, means, merge, or_none
from sweep.evaluation.evidence import Census
from sweep.evaluation.fusers import LogisticBaseline
from sweep.evaluation.rates import GroupKey
from sweep.evaluation.regression import Regression
from sweep.metrics.names import higher_is_better
from sweep.metrics.trials import SubjectlessTrials, Trials
from sweep.protocol.scenario import Case
from sweep.storage.configs import Config, System
from sweep.storage.ranking import DECIMALS, Row
from sweep.storage.summary import BASELINE, REGRESSION, Comparison, Group, Kind, Outcome, Winner

STANDING = "loss", "rank1", "tied"  # what a ranking adds to a configuration's columns


@dataclass(frozen=True)
class Choice:
    """A winner in one repeat. A fusion's system leaves out its members of weight zero."""

    kind: Kind
    name: str
    title: str
    system: System | LogisticBaseline
    row: Row
    members: tuple[Config, ...] = ()  # for `REGRESSION`, whose `system` just names its saved scores

    @property
    def config(self) -> Row:
        return {column: value for column, value in self.row.items() if column not in STANDING}


def choices_of(
    rows: Sequence[Row], members: Sequence[str], regression: Regression | None
) -> list[Choice]:
    """A ranking's winners, then the logistic baseline if there is a fusion, and the regression."""
    choices = []
    for row in rows:
        kind: Kind = "single" if "method" in row else "fusion"
        system = System.of(row)
        choices.append(Choice(kind, row.get("method", kind), system.title(), system.active(), row))
    best = {row["method"]: Config.of(row) for row in rows if "method" in row}
    if len(best) < len(rows):
        baseline = LogisticBaseline(tuple(best[method] for method in members))
        choices.append(Choice("logistic", BASELINE, baseline.title(), baseline, {"tied": 1}))
    if regression:
        system, title = System((regression.config,)), regression.title()
        choices.append(
            Choice("logistic", REGRESSION, title, system, {"tied": 1}, regression.members)
        )
    return choices


Series = list[tuple[Choice, SystemMetrics]]  # a winner in each repeat


class CaseEvaluation:
    """Gathers the repeats of one case, in any order.

    Args:
        is_shared: its winners are chosen together with those of other probe sets.
    """

    def __init__(
        self, case: Case, first: Trials, select: str, chooses_each_repeat: bool, is_shared: bool
    ) -> None:
        self.is_shared = is_shared
        self.case, self.select, self.chooses_each_repeat = case, select, chooses_each_repeat
        self.part, self.subjects = first.eval, first.subjects_in(first.eval)
        self.has_subjects = not isinstance(first, SubjectlessTrials)
        self.axes = CurveAxes.of(self.part)
        self.choices: dict[int, list[Choice]] = {}
        self.assessments: dict[int, Assessment] = {}

    def outcome(self) -> Outcome:
        assessments = [self.assessments[repeat] for repeat in sorted(self.assessments)]
        repeats = [
            list(zip(self.choices[repeat], assessment.systems, strict=True))
            for repeat, assessment in enumerate(assessments)
        ]
        series = _by_winner(repeats)
        # With folds, each picks its own best single method and overall winner, as a fold's dev
        # holds every other fold's eval.
        single = [own[0] for own in repeats]
        choosers = [[own] for own in repeats] if self.chooses_each_repeat else [repeats]
        overall = [one for together in choosers for one in self._best(together)]
        keys = {(choice.kind, choice.name) for choice, _ in overall}
        best = keys.pop() if len(keys) == 1 else ("overall", "overall")
        series.setdefault(best, overall)

        census = merge(one.census for one in assessments)
        groups = {
            key: merge(one.group_censuses[key] for one in assessments if key in one.group_censuses)
            for key in _in_order([key for one in assessments for key in one.group_censuses])
        }
        comparison = None
        if fusion := series.get(("fusion", "fusion")):
            ours, theirs = ([metrics.rates for _, metrics in own] for own in (fusion, single))
            if found := difference(self.select, ours, theirs, census):
                comparison = Comparison(**dict(found), single=self._commonest(single)[1])
        return Outcome(
            probe_set=self.case.probe_set,
            enrol=self.case.enrol,
            winners=[self._winner(*key, own, census, groups) for key, own in series.items()],
            best=list(series).index(best),
            comparison=comparison,
            det_fmr=self.axes.fmr.tolist(),
            open_set_fpir=self.axes.fpir.tolist(),
            subjects=self.subjects,
            n_genuine=self.part.n_genuine,
            n_impostor=self.part.n_impostor,
            n_failed=self.part.n_failed,
            has_subjects=self.has_subjects,
            counts=counts(census) if self.has_subjects else None,
        )

    def _best(self, repeats: Sequence[Series]) -> Series:
        """The best on dev of the winners that these repeats chose together.

        A regression is fitted for each probe set, so it cannot be one choice for several.
        """
        rivals = _by_winner(repeats)
        eligible = (
            own for (kind, _), own in rivals.items() if kind != "logistic" or not self.is_shared
        )
        return min(eligible, key=self._standing)

    def _standing(self, series: Series) -> tuple[float, float]:
        """A sort key on dev, lowest for the best: the metric that chooses, then rank-1."""
        choice = series[0][0]
        if choice.kind != "logistic":
            return choice.row["loss"], -(choice.row["rank1"] or 0)
        on_dev = means([metrics.on_dev for _, metrics in series])
        value, rank1 = (
            float(np.round(on_dev[name] or 0, DECIMALS)) for name in (self.select, "rank1")
        )
        return -value if higher_is_better(self.select) else value, -rank1

    def _winner(
        self,
        kind: Kind,
        name: str,
        series: Series,
        census: Census,
        groups: Mapping[GroupKey, Census],
    ) -> Winner:
        repeats = [metrics for _, metrics in series]
        first, (commonest, title) = repeats[0], self._commonest(series)
        found = estimate([one.rates for one in repeats], census, [one.metrics for one in repeats])
        if self.chooses_each_repeat and (sd := found.spread.get("accuracy")) is not None:
            found.metrics["accuracy_se"] = sd / sqrt(len(repeats))
        curves = {c: np.mean([r.curves[c] for r in repeats], axis=0).tolist() for c in first.curves}
        return Winner(
            **dict(found),
            **curves,
            kind=kind,
            name=name,
            title=title,
            config=commonest.config,
            configs=[choice.config for choice, _ in series] if self.chooses_each_repeat else [],
            follows=[choice.name for choice, _ in series] if kind == "overall" else [],
            members=list(commonest.members) if kind == "logistic" else [],
            tied=commonest.row["tied"],
            chosen_on=means([one.on_dev for one in repeats]),
            thresholds={n: [or_none(r.thresholds[n]) for r in repeats] for n in first.thresholds},
            histogram=first.histogram,
            groups=[
                Group(
                    **dict(estimate([one.groups.get(key, {}) for one in repeats], own)),
                    column=key[0],
                    value=key[1],
                    counts=counts(own),
                )
                for key, own in groups.items()
            ],
        )

    def _commonest(self, series: Series) -> tuple[Choice, str]:
        """The choice that most repeats made, and the title that says so."""
        keys = [own.name if own.kind == "logistic" else own.system for own, _ in series]
        key, times = Counter(keys).most_common(1)[0]
        choice = series[keys.index(key)][0]
        if not self.chooses_each_repeat or (choice.kind, times) == ("logistic", len(series)):
            return choice, choice.title
        return choice, f"{choice.title} (in {times} of {len(series)} folds)"


def _by_winner(repeats: Sequence[Series]) -> dict[tuple[Kind, str], Series]:
    """The winners that every repeat has. Methods are listed by their mean position on dev."""
    series: dict[tuple[Kind, str], Series] = {}
    positions = Counter[tuple[Kind, str]]()
    for own in repeats:
        for position, (choice, metrics) in enumerate(own):
            series.setdefault((choice.kind, choice.name), []).append((choice, metrics))
            positions[choice.kind, choice.name] += position
    complete = (key for key, own in series.items() if len(own) == len(repeats))
    return {key: series[key] for key in sorted(complete, key=positions.__getitem__)}


def _in_order(groups: Sequence[GroupKey]) -> list[GroupKey]:
    """Each group once: by column, then in natural order, with the missing value last."""
    columns = list(dict.fromkeys(column for column, _ in groups))
    return sorted(
        dict.fromkeys(groups),
        key=lambda key: (columns.index(key[0]), key[1] is None, natural_key(key[1] or "")),
    )
