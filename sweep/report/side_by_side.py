"""Several sweeps' winners as one table, with a column for each sweep."""

from collections.abc import Iterator
from itertools import groupby

from sweep.evaluation.comparison import BEST, SideBySide
from sweep.metrics.names import metric_unit
from sweep.report.names import method_label, metric_label, printable
from sweep.report.rows import aligned
from sweep.report.table import Cell, Column, Table
from sweep.storage.summary import Winner

SweepWinners = tuple[str, list[Winner | None]]  # its name, and the overall one last


def comparison_text(compared: SideBySide) -> str:
    """For each probe set: the figures, what each overall winner is, and the verdicts."""
    text = [_caption(compared)]
    for case, labels, columns in _cases(compared):
        figures = ([_figure(won, compared.metric) for won in own] for _, own in columns)
        head = [case, *(sweep for sweep, _ in columns)]
        text += ["", *aligned(head, zip(labels, *figures, strict=True))]
        text += [f"  {BEST} in {sweep}: {own[-1].title}" for sweep, own in columns if own[-1]]
        text += [pairing.sentence() for pairing in compared.pairings if pairing.case == case]
    return "\n".join(map(printable, [*text, "", *compared.notes]))


def comparison_table(compared: SideBySide) -> Table:
    cases = dict.fromkeys(line.case for line in compared.lines)
    labels = [
        Cell(
            f"{line.case}: " * (len(cases) > 1) + method_label(line.winner),
            bold=line.is_overall,
        )
        for line in compared.lines
    ]
    columns = [
        Column(sweep, [Cell.of(_figure(won, compared.metric)) for won in winners])
        for sweep, *winners in zip(
            compared.sweeps, *(line.cells for line in compared.lines), strict=True
        )
    ]
    corner = Column("Winner" if len(cases) > 1 else next(iter(cases)), labels, is_text=True)
    verdicts = [f"{one.case}: {one.sentence()}" for one in compared.pairings if one.difference]
    notes = [*verdicts, *compared.notes]
    return Table("comparison", _caption(compared), corner, columns, compared.rows(), notes)


def _caption(compared: SideBySide) -> str:
    winners = (winner for line in compared.lines for winner in line.cells if winner)
    has_spread = any(winner.spread.get(compared.metric) is not None for winner in winners)
    spread = ", ± the standard deviation over repeats" if has_spread else ""
    unit = metric_unit(compared.metric)
    return f"{metric_label(compared.metric)} ({unit}){spread}, [95% interval over subjects]."


def _cases(compared: SideBySide) -> Iterator[tuple[str, list[str], list[SweepWinners]]]:
    """Each case, with its rows' labels and the columns of the sweeps that have it."""
    for case, grouped in groupby(compared.lines, lambda line: line.case):
        lines = list(grouped)
        columns = [
            (sweep, [line.cells[place] for line in lines])
            for place, sweep in enumerate(compared.sweeps)
            if compared.outcomes[case][place]
        ]
        yield case, [line.winner for line in lines], columns


def _figure(winner: Winner | None, metric: str) -> str:
    return winner.text(metric) if winner else "-"
