"""`answer.json`: the winners of each probe set, how good they are, and how sure that is."""

from typing import Any, Literal

from pydantic import BaseModel

from sweep.metrics.names import higher_is_better, metric_title, metric_unit
from sweep.storage.configs import Config

SUMMARY_FILE = "answer.json"
BASELINE = "logistic"  # names the regression on each fused method's winner
REGRESSION = "logistic_all"  # and the one on many configurations

# `overall` stands for each fold's best winner, where the folds of a pair list disagree on it.
Kind = Literal["single", "fusion", "logistic", "overall"]


def percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.2f}"


def format_estimate(
    value: float | None, sd: float | None = None, interval: list[float] | None = None
) -> str:
    """`4.25 ±0.31 [2.9, 6.1]`, in percent, with whichever pieces are known."""
    if value is None:
        return percent(None)
    pieces = [percent(value)] if sd is None else [percent(value), f"±{percent(sd)}"]
    if interval:
        digits = 1 if interval[1] - interval[0] >= 0.01 else 2
        pieces.append("[{:.{n}f}, {:.{n}f}]".format(*(100 * end for end in interval), n=digits))
    return " ".join(pieces)


def interval_ends(name: str, interval: list[float] | None) -> dict[str, float | None]:
    return {f"{name}_low": interval[0], f"{name}_high": interval[1]} if interval else {}


def with_same_columns(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The rows with None in each column that only others have."""
    columns = dict.fromkeys(name for row in rows for name in row)
    return [columns | row for row in rows]


class Estimates(BaseModel):
    """Means over repeats on eval, by the metric's name."""

    metrics: dict[str, float | None]
    intervals: dict[str, list[float] | None]  # 95%, for the rates
    spread: dict[str, float | None]  # standard deviations over repeats; empty with one repeat

    def text(self, metric: str) -> str:
        """A metric for people, a rate as `format_estimate` writes it."""
        if metric_unit(metric) != "%" and (value := self.metrics.get(metric)) is not None:
            sd = self.spread.get(metric)
            return f"{value:.3f}" + ("" if sd is None else f" ±{sd:.3f}")
        known = self.metrics, self.spread, self.intervals
        return format_estimate(*(values.get(metric) for values in known))  # type: ignore[arg-type]

    def statistics(self) -> dict[str, float | None]:
        """`metrics`, with `eer_low`, `eer_high`, `eer_sd` and so on where they are known."""
        figures = dict(self.metrics)
        for name, ends in self.intervals.items():
            figures |= interval_ends(name, ends)
            figures |= {f"{name}_sd": self.spread[name]} if self.spread else {}
        return figures


class Counts(BaseModel):
    """What eval holds over all repeats. A probe that is in several counts once."""

    subjects: int  # people with a probe
    n_genuine: int
    n_impostor: int


class Group(Estimates):
    """A winner's `fmr`, `fnmr` and `actual_...` rates on the probes with one value of a column."""

    column: str
    value: str | None
    counts: Counts


class Winner(Estimates):
    """A chosen system or, where each repeat chooses, the series of those choices.

    Its `metrics` are the tables' own, `auc`, and the rates at each of its `thresholds`: `fmr`,
    `fnmr` and `hter` at the EER's, `actual_...` at a target's, and `accuracy` where there are no
    ranks, with `accuracy_se` over the folds of a pair list. `fta` is the share of trials that could
    not be scored, and `far` and `frr` are `fmr` and `fnmr` with those counted as rejected.
    `cllr` and `min_cllr` are in bits, after calibration on dev.
    """

    kind: Kind
    name: str  # the method, the kind, or `REGRESSION`
    title: str
    config: dict[str, Any]  # its columns in `single` or `fusion`; empty for the kind `logistic`
    configs: list[dict[str, Any]] = []  # where each repeat chooses; `config` is then the commonest
    follows: list[str] = []  # for the kind `overall`: the name of each repeat's best winner
    members: list[Config] = []  # for `REGRESSION`
    tied: int  # configurations with the same value of the metric that chose it, itself included
    chosen_on: dict[str, float | None]  # the tables' metrics on dev
    # Fixed on dev in each repeat, by the rate they are for: `eer`, `accuracy`, `actual_fmr_0_01`.
    thresholds: dict[str, list[float | None]] = {}
    cmc: list[float]  # from rank 1; empty where there are no ranks
    det: list[float]  # the FNMR at each of `Outcome.det_fmr`
    open_set: list[float] = []  # the FNIR at each of `Outcome.open_set_fpir`
    histogram: dict[str, list[float]]  # the first repeat's `edges`, `genuine` and `impostor`
    groups: list[Group] = []

    def config_in(self, repeat: int) -> dict[str, Any]:
        return self.configs[repeat] if self.configs else self.config


def _side(gain: float) -> Literal["better", "worse"]:
    return "better" if gain > 0 else "worse"


class Difference(BaseModel):
    """One system's metric less another's, with its interval from resamples that both share."""

    metric: str
    difference: float
    interval: list[float] | None

    def verdict(self) -> Literal["better", "worse", "same", "unclear"]:
        """Of the first system. It is better or worse only if the interval leaves out zero."""
        gain = self._gain(self.difference)
        if round(gain, 2) == 0:
            return "same"
        if not self.interval or any(self._gain(end) * gain <= 0 for end in self.interval):
            return "unclear"
        return _side(gain)

    def describe(self, first: str, second: str) -> str:
        gain, verdict = self._gain(self.difference), self.verdict()
        metric = metric_title(self.metric)
        if verdict == "same":
            start = f"{first} has the same {metric} as {second}"
        else:
            start = f"{first} is {abs(gain):.2f} points {_side(gain)} in {metric} than {second}"
        if self.interval is None:
            return f"{start}; there are too few subjects for an interval."
        ends = sorted(map(self._gain, self.interval), reverse=gain < 0)
        span = " to ".join(f"{abs(end):.2f} {_side(end)}" if end else "0.00" for end in ends)
        chance = "may be chance" if verdict == "unclear" else "is unlikely to be chance"
        ending = "" if verdict == "same" else f", so the difference {chance}"
        return f"{start} (95% interval: {span}){ending}."

    def _gain(self, difference: float) -> float:
        """In points, positive where the first system is ahead, and free of rounding error."""
        return round(difference * (100 if higher_is_better(self.metric) else -100), 9) + 0.0


class Comparison(Difference):
    """The best fusion less the best single method."""

    single: str

    def sentence(self) -> str:
        return self.describe("Fusion", f"the best single method, {self.single}")


class Outcome(BaseModel):
    """One probe set at one enrolment size.

    Its winners are the single methods, best first, any fusion and logistic regressions, and last
    each fold's overall choice, where that is not always the same winner's.
    """

    probe_set: str
    enrol: int | None
    winners: list[Winner]
    best: int  # the position in `winners` of `overall`
    comparison: Comparison | None  # None without a fusion, or where eval cannot give the metric
    det_fmr: list[float]
    open_set_fpir: list[float] = []  # empty without probes of people who are not enrolled
    subjects: int  # with genuine trials. This and the next counts are of eval in the first repeat
    n_genuine: int
    n_impostor: int
    n_failed: int = 0  # further trials of eval that could not be scored
    has_subjects: bool = True  # score files may give labels only
    counts: Counts | None = None

    @property
    def overall(self) -> Winner:
        """The best on dev. Of winners that tie, it is the earliest."""
        return self.winners[self.best]

    def winner(self, name: str | None, repeat: int = 0) -> Winner | None:
        """The winner of a name, or with None the best, as a repeat chose it."""
        named = {winner.name: winner for winner in reversed(self.winners)}
        found = self.overall if name is None else named.get(name)
        return named[found.follows[repeat]] if found and found.follows else found


class Summary(BaseModel):
    select: str
    across: bool  # one choice for all probe sets, by their mean, and one threshold
    parts: list[str]
    repeats: int
    chooses_each_repeat: bool = False  # the repeats are the folds of a pair list
    probe_sets: dict[str, Outcome]

    @property
    def interval_unit(self) -> str:
        """What the intervals resample, as in "95% intervals over subjects"."""
        return "subjects" if all(o.has_subjects for o in self.probe_sets.values()) else "trials"

    @property
    def has_choice(self) -> bool:
        """False for a lone system from a score file, which has no matcher and nothing to sweep."""
        each = (outcome.winners for outcome in self.probe_sets.values())
        return any(winners[1:] or winners[0].config.get("matcher") for winners in each)

    def basis(self) -> str:
        """How the winners were chosen, which decides how far the figures can be trusted."""
        how = f"by {'mean ' if self.across else ''}{metric_title(self.select)}"
        how += " over all probe sets" if self.across else ""
        means = f" Means of {self.repeats} repeats." if self.repeats > 1 else ""
        if self.chooses_each_repeat:
            means = f" Means of {self.repeats} folds, each with its own choices and thresholds."
        if self.across:
            means += " One threshold serves all probe sets."
        if self.interval_unit == "trials":
            means += (
                " No subjects are named, so intervals and any holdout go by trial, which flatters "
                "where trials share people."
            )
        if not self.has_choice:
            if len(self.parts) == 1:
                return f"Thresholds and calibration are set on the test data (holdout = 0).{means}"
            return f"Thresholds and calibration are dev's; the figures are those of eval.{means}"
        if len(self.parts) == 1:
            return f"Chosen {how} on the test data (holdout = 0), so these are optimistic.{means}"
        return f"Chosen {how} on dev; the figures are those of eval.{means}"

    def rows(self) -> list[dict[str, Any]]:
        """A flat row for each probe set, enrolment size and winner."""
        rows = []
        for outcome in self.probe_sets.values():
            for winner in outcome.winners:
                row = {"probe_set": outcome.probe_set, "enrol": outcome.enrol}
                row |= {"part": self.parts[-1], "kind": winner.kind}
                row |= {"winner": winner.name, "title": winner.title}
                chosen_on = {f"{self.parts[0]}_{m}": v for m, v in winner.chosen_on.items()}
                standing = {"overall": winner is outcome.overall, "tied": winner.tied}
                rows.append(row | standing | winner.statistics() | chosen_on | winner.config)
        return with_same_columns(rows)

    def group_rows(self) -> list[dict[str, Any]]:
        """A flat row for each probe set, enrolment size, winner and group."""
        return [
            {"probe_set": outcome.probe_set, "enrol": outcome.enrol, "winner": winner.name}
            | {"column": group.column, "value": group.value}
            | group.counts.model_dump()
            | group.statistics()
            for outcome in self.probe_sets.values()
            for winner in outcome.winners
            for group in winner.groups
        ]
