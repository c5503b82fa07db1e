"""Winners on standard output."""

import sys

from rich import box
from rich.console import Console
from rich.table import Table

from sweep.metrics.names import metric_title
from sweep.report import wording
from sweep.storage.summary import Outcome, Summary, Winner, percent

UNLIMITED = 10_000
MOST_IN_DETAIL = 2  # cases, at the end of a run


def show_answer(answer: Summary, brief: bool = False) -> None:
    """Each case's winners. If `brief`, more than two cases get only a line each."""
    width = None if sys.stdout.isatty() else UNLIMITED  # files and pipes get whole lines
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    note = wording.legend(answer)
    if brief and len(answer.probe_sets) > MOST_IN_DETAIL:
        _show_overall_winners(console, answer)
        note += " `sweep best` shows each winner's settings, and every method."
    else:
        for name, outcome in answer.probe_sets.items():
            _show_case(console, answer, name, outcome)
        dev = wording.dev_name(answer)
        note += f" * is best on {dev}." if answer.has_choice else ""
        note += f" FMR, FNMR and HTER are at the EER threshold of {dev}."
    console.print(answer.basis())
    console.print(note, style="dim")


def _show_overall_winners(console: Console, answer: Summary) -> None:
    metrics = wording.headline_metrics(answer)
    table = _table(["Probe set", "Winner"], [wording.estimate_heading(answer, m) for m in metrics])
    for name, outcome in answer.probe_sets.items():
        winner = outcome.overall
        table.add_row(name, winner.name, *(wording.estimate_text(winner, m) for m in metrics))
    console.print(table)
    console.print()


def _show_case(console: Console, answer: Summary, name: str, outcome: Outcome) -> None:
    counts = wording.trial_counts(answer, outcome)
    console.print(f"{name} ({answer.parts[-1]}: {counts})", style="bold", soft_wrap=True)
    metrics = wording.headline_metrics(answer)
    dev = [answer.select] if len(answer.parts) > 1 else []
    headings = [f"dev {metric_title(metric)}" for metric in dev]
    headings += [wording.estimate_heading(answer, m) for m in (*metrics, *wording.AT_EER_THRESHOLD)]
    table = _table(["Winner" if answer.has_choice else "System"], headings)
    star = "*" if answer.has_choice else ""
    for winner in outcome.winners:
        table.add_row(
            f"{winner.name} {star}" if star and winner is outcome.overall else winner.name,
            *(percent(winner.chosen_on[metric]) for metric in dev),
            *(wording.estimate_text(winner, metric) for metric in metrics),
            *(percent(winner.metrics[metric]) for metric in wording.AT_EER_THRESHOLD),
            style="green" if winner is outcome.overall else None,
        )
    console.print(table)
    for winner in outcome.winners:
        lead = "" if winner.title.startswith(winner.name) else f"{winner.name} = "
        console.print(f"  {lead}{wording.winner_title(winner)}", style="dim", soft_wrap=True)
    best = outcome.overall
    for further in (wording.failure_metrics(outcome), wording.IN_BITS, *_operating_points(best)):
        figures = (
            f"{wording.estimate_heading(answer, metric)}: {wording.estimate_text(best, metric)}"
            for metric in further
            if best.metrics.get(metric) is not None
        )
        if line := "; ".join(figures):
            console.print(f"{star:<2}{line}", soft_wrap=True)
    if outcome.comparison:
        console.print(outcome.comparison.sentence())
    console.print()


def _operating_points(winner: Winner) -> list[list[str]]:
    """A line for each rate at a threshold that was fixed on dev."""
    return [[metric] for metric in winner.metrics if metric.startswith("actual_")]


def _table(names: list[str], figures: list[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True, pad_edge=False)
    for heading in names:
        table.add_column(heading, overflow="fold")
    for heading in figures:
        table.add_column(heading, justify="right", overflow="fold")
    return table
