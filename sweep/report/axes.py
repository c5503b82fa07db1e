"""What matters: the best result with each value of each swept axis."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import fmean

from sweep.metrics.names import higher_is_better
from sweep.report import wording
from sweep.report.names import method_label, metric_label
from sweep.report.singles import Singles
from sweep.report.table import Cell, Column, Table
from sweep.report.winner_tables import winner_label
from sweep.storage.configs import Config
from sweep.storage.ranking import Row
from sweep.storage.summary import percent

MOST_BARS = 6
MOST_CASE_COLUMNS = 6


@dataclass(frozen=True)
class Value:
    """One value of an axis, and the results of the best system that has it."""

    name: str
    aside: str  # for a chain of features, its steps
    loss: float  # on dev, as a mean over the cases; lower is better
    on_eval: dict[str, float]  # by case

    @property
    def mean(self) -> float:
        return fmean(self.on_eval.values())


@dataclass(frozen=True)
class Axis:
    title: str
    values: list[Value]  # best on dev first

    @property
    def cost(self) -> float:
        """What a value taken at random loses on dev. One hopeless value of many counts little."""
        return fmean(value.loss for value in self.values) - self.values[0].loss

    @property
    def bars(self) -> list[Value]:
        """The values to draw: the best few and the worst."""
        return self.values[:-1][: MOST_BARS - 1] + self.values[-1:]


def swept_axes(singles: Singles) -> list[Axis]:
    """The axes that have several values, the most decisive first."""
    answer = singles.answer
    settings = {row["config_id"]: Config.of(row).settings() for row in singles.rows}
    steps = {config.features_title(): config.steps() for config in map(Config.of, singles.rows)}

    def axis(title: str, key: Callable[[Row], str | None]) -> Axis:
        best = {name: singles.best(name, key) for name in answer.probe_sets}
        return _axis(title, answer.select, best, steps if title == "Features" else {})

    def setting(name: str, default: str | None = None) -> Callable[[Row], str | None]:
        return lambda row: settings[row["config_id"]][name] or default

    methods = axis("Method", lambda row: method_label(row["method"]))
    axes = [
        axis("Features", setting("features")),
        methods,
        axis("Matcher", setting("matcher")),
        axis("Pooling", setting("pooling")),
        axis("Cohort norm", setting("cohort_norm", "none")),
        _axis("Fusion", answer.select, dict(_single_and_fused(singles)), {}),
    ]
    # Methods count dimensions in different units, so only one method's are compared. If that is
    # not the leading method, its dimension decides nothing, and comes last.
    last: list[Axis] = []
    for method in (value.name for value in methods.values):
        dims = axis(f"Dimension of {method}", lambda row, own=method: _dimension(row, own))  # type: ignore[misc]
        if len(dims.values) > 1:
            (axes if method == methods.values[0].name else last).append(dims)
            break
    return sorted((own for own in axes if len(own.values) > 1), key=lambda own: -own.cost) + last


def _dimension(row: Row, method: str) -> str | None:
    return str(row["dim"]) if row["dim"] and method_label(row["method"]) == method else None


def _single_and_fused(singles: Singles) -> Iterator[tuple[str, dict[str, Row]]]:
    """For each case, the values of the axis Fusion: the best single system and each fused one."""
    select = singles.answer.select
    sign = -1 if higher_is_better(select) else 1
    for name, outcome in singles.answer.probe_sets.items():
        rows = singles.best(name, lambda _: "none")
        for winner in outcome.winners:
            on_dev = winner.chosen_on[select]
            if winner.kind not in ("single", "overall") and on_dev is not None:
                label = "weight search" if winner.kind == "fusion" else winner_label(winner).lower()
                rows[label] = {"loss": sign * on_dev, select: winner.metrics[select]}
        yield name, rows


def _axis(title: str, metric: str, best: dict[str, dict[str, Row]], asides: dict[str, str]) -> Axis:
    """From each case's best row for each value. Only cases that have every value count."""
    names = list(dict.fromkeys(name for rows in best.values() for name in rows))
    cases = {
        case: rows
        for case, rows in best.items()
        if all(name in rows and rows[name][metric] is not None for name in names)
    }
    values = [
        Value(
            name,
            asides.get(name, ""),
            round(fmean(rows[name]["loss"] for rows in cases.values()), 10),
            {case: rows[name][metric] for case, rows in cases.items()},
        )
        for name in (names if cases else ())
    ]
    return Axis(title, sorted(values, key=lambda value: value.loss))


def axes_table(singles: Singles, axes: list[Axis]) -> Table:
    answer, select = singles.answer, singles.answer.select
    rows = [(axis, value) for axis in axes for value in axis.values]
    cases = list(answer.probe_sets)
    columns = [
        Column(
            "Mean" if cases[1:] else metric_label(select), [Cell(percent(v.mean)) for _, v in rows]
        )
    ]
    for case in cases if 1 < len(cases) <= MOST_CASE_COLUMNS else ():
        columns.append(Column(case, [Cell(percent(v.on_eval.get(case))) for _, v in rows]))
    has_best = not answer.chooses_each_repeat  # one fold's dev is the others' eval
    labels = [Cell(f"{a.title}: {v.name}", bold=has_best and v is a.values[0]) for a, v in rows]
    records = [
        {"axis": axis.title, "value": value.name, "probe_set": case, select: rate}
        for axis, value in rows
        for case, rate in value.on_eval.items()
    ]
    caption = (
        f"{metric_label(select)} (%) of the best system with "
        f"each value of each axis. Only the axis Fusion includes fusions. {answer.basis()}"
    )
    notes = [f"Bold is best on {wording.dev_name(answer)}."] if has_best else []
    return Table("axes", caption, Column("Value", labels, is_text=True), columns, records, notes)
