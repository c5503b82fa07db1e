"""Tables of the winners: their rates, operating points, groups, and one system for all sets."""

from collections.abc import Iterator, Sequence

from sweep.metrics import names as metrics
from sweep.metrics.names import Measures, metric_title
from sweep.report import wording
from sweep.report.names import file_name, method_label, metric_label
from sweep.report.queries import rates_in_each_case
from sweep.report.table import Cell, Column, Table, text_column
from sweep.storage.configs import System
from sweep.storage.ranking import Row
from sweep.storage.stored import Stored
from sweep.storage.summary import REGRESSION, Estimates, Outcome, Summary, Winner, percent

SYSTEM_LINE = 38  # characters


def estimate(estimates: Estimates, metric: str) -> Cell:
    return Cell.of(wording.estimate_text(estimates, metric))


def winner_label(winner: Winner) -> str:
    if winner.kind == "single":
        return method_label(winner.name)
    return "Logistic on many" if winner.name == REGRESSION else winner.name.capitalize()


def case_tables(answer: Summary, measures: Measures) -> Iterator[Table]:
    """For each case: its winners, then their operating points and groups if there are any."""
    winners, groups = answer.rows(), answer.group_rows()
    for place, (name, outcome) in enumerate(answer.probe_sets.items()):
        case = _CaseTables(answer, measures, outcome, name, place)
        yield case.winners(case.own(winners))
        if targets := case.operating_columns(outcome.winners):
            yield case.operating_points(targets, case.own(winners))
        if outcome.overall.groups:
            yield case.groups(case.own(groups))


class _CaseTables:
    def __init__(
        self, answer: Summary, measures: Measures, outcome: Outcome, name: str, place: int
    ) -> None:
        self.answer, self.measures, self.outcome = answer, measures, outcome
        self.name, self.place, self.dev = name, place, wording.dev_name(answer)
        self.at_eer = f"At the EER threshold of {self.dev}"
        cells = [Cell(winner_label(w), bold=w is outcome.overall) for w in outcome.winners]
        self.labels = Column("Winner", cells, is_text=True)

    def own(self, records: list[Row]) -> list[Row]:
        case = self.outcome.probe_set, self.outcome.enrol
        return [record for record in records if (record["probe_set"], record["enrol"]) == case]

    def winners(self, records: list[Row]) -> Table:
        answer, winners = self.answer, self.outcome.winners
        headline = wording.headline_metrics(answer)
        rates = dict.fromkeys([*headline, *self.measures.rates, "auc", "accuracy"])
        columns = self._columns(winners, {m: wording.estimate_heading(answer, m) for m in rates})
        if len(answer.parts) > 1:
            on_dev = [Cell(percent(winner.chosen_on[answer.select])) for winner in winners]
            columns.append(Column(f"dev {metric_title(answer.select)}", on_dev))
        at_threshold = {metric: metric_label(metric) for metric in wording.AT_EER_THRESHOLD}
        columns += self._columns(winners, at_threshold, self.at_eer)
        failures = {m: metric_label(m) for m in wording.failure_metrics(self.outcome)}
        columns += self._columns(winners, failures, "With failures to acquire as rejections")
        costs = {metric: wording.estimate_heading(answer, metric) for metric in wording.IN_BITS}
        columns += self._columns(winners, costs, f"Calibrated on {self.dev}")
        titles = [Cell(wording.winner_title(winner)) for winner in winners]
        columns.append(Column("System", titles, is_text=True, longest_line=SYSTEM_LINE))
        bold = f" Bold is best on {self.dev}." if answer.has_choice else ""
        notes = [wording.legend(answer) + bold]
        if len(answer.parts) > 1 and (self.measures.fmr or self.measures.fpir):
            notes.append("A rate at a target FMR or FPIR is a point on eval's own curve.")
        counts = wording.trial_counts(answer, self.outcome)
        caption = f"Winners on {self.name}: {counts}. {answer.basis()}"
        return Table(self._file("winners"), caption, self.labels, columns, records, notes)

    def operating_columns(self, rows: Sequence[Estimates]) -> list[Column]:
        """For each target, the two rates at dev's threshold, and the point on eval's curve."""
        kinds = (
            (
                self.measures.fmr,
                "FMR",
                "FNMR",
                metrics.ACTUAL_FMR,
                metrics.ACTUAL_FNMR,
                metrics.FNMR_AT,
            ),
            (
                self.measures.fpir,
                "FPIR",
                "FNIR",
                metrics.ACTUAL_FPIR,
                metrics.ACTUAL_FNIR,
                metrics.FNIR_AT,
            ),
        )
        columns = []
        for targets, alarm, miss, actual_alarm, actual_miss, on_curve in kinds:
            for target in targets:
                headings = {
                    actual_alarm.name(target): f"Actual {alarm}",
                    actual_miss.name(target): f"Actual {miss}",
                }
                group = f"Threshold set on {self.dev} for {100 * target:g}% {alarm}"
                if actual := self._columns(rows, headings, group):
                    tuned = {on_curve.name(target): metric_label(on_curve.name(target))}
                    has_eval = len(self.answer.parts) > 1
                    columns += actual + self._columns(rows, tuned, "Tuned on eval") * has_eval
        return columns

    def operating_points(self, columns: list[Column], records: list[Row]) -> Table:
        caption = (
            f"Operating points on {self.name}. Actual rates are those at the threshold that meets "
            f"the target on {self.dev}."
        )
        if len(self.answer.parts) > 1:
            caption += (
                " They are what eval gets when the threshold is fixed beforehand. A rate tuned on "
                "eval is a point on eval's own curve, whose threshold could not have been known."
            )
        starts = "probe_set", "enrol", "winner", "title", "actual_", "fnmr_at_", "fnir_at_"
        kept = [{k: v for k, v in record.items() if k.startswith(starts)} for record in records]
        notes = [wording.legend(self.answer)]
        return Table(self._file("operating-points"), caption, self.labels, columns, kept, notes)

    def groups(self, records: list[Row]) -> Table:
        groups = self.outcome.overall.groups
        names = [f"{g.column}: {'(none)' if g.value is None else g.value}" for g in groups]
        columns = self._columns(groups, {"fmr": "FMR", "fnmr": "FNMR"}, self.at_eer)
        columns += self.operating_columns(groups)
        counted = {"subjects": "Subjects", "n_genuine": "Genuine", "n_impostor": "Impostor"}
        columns += [
            Column(heading, [Cell(f"{getattr(g.counts, count):,}") for g in groups], "Counts")
            for count, heading in counted.items()
        ]
        caption = (
            f"The overall winner on {self.name}, by the group of the probe. All groups share each "
            f"threshold. The winner is {self.outcome.overall.title}."
        )
        labels, notes = text_column("Group", names), [wording.legend(self.answer)]
        return Table(self._file("groups"), caption, labels, columns, records, notes)

    def _file(self, kind: str) -> str:
        return file_name(kind, self.place, self.name)

    @staticmethod
    def _columns(
        rows: Sequence[Estimates], headings: dict[str, str], group: str = ""
    ) -> list[Column]:
        """A column for each metric that some row has."""
        return [
            Column(heading, [estimate(row, metric) for row in rows], group)
            for metric, heading in headings.items()
            if any(row.metrics.get(metric) is not None for row in rows)
        ]


def one_system_tables(stored: Stored, answer: Summary) -> Iterator[Table]:
    """For each enrolment size, the row that is best on the mean over the probe sets."""
    record, select = stored.record, answer.select
    if len(record.probe_sets) == 1 or answer.across:
        return
    for size in record.sizes:
        cases = [case for case in record.cases if case.enrol == size]
        leaders = stored.ranking(cases[0], select, across=True).winners()
        row = min(leaders, key=lambda own: (own["loss"], -own["rank1"]))  # a single wins a tie
        rates, title = rates_in_each_case(stored, row), System.of(row).title()
        own_winners = [answer.probe_sets[record.case_names[case]].overall for case in cases]
        records: list[Row] = [
            rates[case]
            | {"title": title, "config_id": row["config_id"]}
            | {f"own_winner_{select}": winner.metrics[select]}
            for case, winner in zip(cases, own_winners, strict=True)
        ]
        shown = [m for m in wording.headline_metrics(answer) if m in record.measures.rates]
        headings = {metric: metric_label(metric) for metric in shown}
        headings[f"own_winner_{select}"] = f"{metric_label(select)} of its own winner"
        columns = [
            Column(heading, [Cell(percent(own[key])) for own in records])
            for key, heading in headings.items()
        ]
        has_sizes = len(record.sizes) > 1
        caption = (
            f"One system for all probe sets{f', enrol {size}' if has_sizes else ''}: {title}. "
            f"Of the grid, it has the best mean {metric_title(select)} on "
            f"{wording.dev_name(answer)}. Percentages{' on eval' if len(answer.parts) > 1 else ''}."
        )
        labels = text_column("Probe set", [case.probe_set for case in cases])
        name = f"one-system-{size}" if has_sizes else "one-system"
        yield Table(name, caption, labels, columns, records)
