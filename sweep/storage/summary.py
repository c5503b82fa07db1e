"""`answer.json`: the winners of each probe set, how good they are, and how sure that is."""

from typing import Any, Literal

from pydantic import BaseModel

from sweep.metrics.names import higher_is_better, metric_title

SUMMARY_FILE = "answer.json"


class Winner(BaseModel):
    """Figures are means over repeats and, but for `chosen_on`, are those of the last part."""

    kind: Literal["single", "fusion", "logistic"]
    name: str  # the method, or the kind
    title: str
    config: dict[str, Any]  # its columns in `single` or `fusion`; empty for the logistic baseline
    tied: int  # configurations with the same value of the metric that chose it, itself included
    chosen_on: dict[str, float | None]  # the tables' metrics on the first part
    metrics: dict[str, float | None]  # those, `auc`, and `fmr`, `fnmr`, `hter` at the dev threshold
    intervals: dict[str, list[float] | None]  # 95%, for the EER and each rank
    spread: dict[str, float | None]  # standard deviations over repeats; empty with one repeat
    cmc: list[float]  # from rank 1; empty where there are no ranks
    det: list[float]  # the FNMR at each of `Outcome.det_fmr`
    histogram: dict[str, list[float]]  # the first repeat's `edges`, `genuine` and `impostor`

    def statistics(self) -> dict[str, float | None]:
        """`metrics`, with `eer_low`, `eer_high`, `eer_sd` and so on where they are known."""
        figures = dict(self.metrics)
        for name, ends in self.intervals.items():
            figures |= interval_ends(name, ends)
            figures |= {f"{name}_sd": self.spread[name]} if self.spread else {}
        return figures


def interval_ends(name: str, interval: list[float] | None) -> dict[str, float | None]:
    return {f"{name}_low": interval[0], f"{name}_high": interval[1]} if interval else {}


class Comparison(BaseModel):
    """The best fusion less the best single method, on the same resamples."""

    metric: str
    single: str
    difference: float
    interval: list[float] | None

    def sentence(self) -> str:
        sign = 100 if higher_is_better(self.metric) else -100
        gain, metric = sign * self.difference, metric_title(self.metric)
        if round(gain, 2) == 0:
            start = f"Fusion has the same {metric} as the best single method, {self.single}"
        else:
            start = (
                f"Fusion is {abs(gain):.2f} points {'better' if gain > 0 else 'worse'} in {metric} "
                f"than the best single method, {self.single}"
            )
        if self.interval is None:
            return f"{start}; there are too few subjects for an interval."
        low, high = sorted(round(sign * end, 9) + 0.0 for end in self.interval)
        verdict = "is unlikely to be chance" if low > 0 or high < 0 else "may be chance"
        ending = "" if round(gain, 2) == 0 else f", so the difference {verdict}"
        return f"{start} (95% interval of the gain: {low:+.2f} to {high:+.2f}){ending}."


class Outcome(BaseModel):
    """One probe set: single methods, best first, then any fusion and its logistic baseline."""

    winners: list[Winner]
    best: int  # the place in `winners` of `overall`
    comparison: Comparison | None
    det_fmr: list[float]
    subjects: int  # those with genuine trials in the last part of the first repeat
    n_genuine: int
    n_impostor: int

    @property
    def overall(self) -> Winner:
        """The grid's best on the first part. A fusion must beat the single method to be it."""
        return self.winners[self.best]


class Summary(BaseModel):
    select: str
    across: bool  # one choice for all probe sets, by their mean
    parts: list[str]
    repeats: int
    probe_sets: dict[str, Outcome]

    def basis(self) -> str:
        """How the winners were chosen, which decides how far the figures can be trusted."""
        how = f"by {'mean ' if self.across else ''}{metric_title(self.select)}"
        how += " over all probe sets" if self.across else ""
        means = f" Means of {self.repeats} repeats." if self.repeats > 1 else ""
        if len(self.parts) == 1:
            return f"Chosen {how} on the test data (holdout = 0), so these are optimistic.{means}"
        return f"Chosen {how} on dev; the figures are those of eval.{means}"

    def rows(self) -> list[dict[str, Any]]:
        """A flat row for each probe set and winner."""
        rows = []
        for probe_set, outcome in self.probe_sets.items():
            for winner in outcome.winners:
                row = {"probe_set": probe_set, "part": self.parts[-1], "kind": winner.kind}
                row |= {"winner": winner.name, "title": winner.title}
                chosen_on = {f"{self.parts[0]}_{name}": v for name, v in winner.chosen_on.items()}
                standing = {"overall": winner is outcome.overall, "tied": winner.tied}
                rows.append(row | standing | winner.statistics() | chosen_on | winner.config)
        names = dict.fromkeys(name for row in rows for name in row)
        return [names | row for row in rows]
