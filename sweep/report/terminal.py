"""Winners on standard output."""

import sys

from rich import box
from rich.console import Console
from rich.table import Table

from sweep.metrics.names import metric_title
from sweep.storage.summary import Summary, Winner

UNLIMITED = 10_000


def _console() -> Console:
    width = None if sys.stdout.isatty() else UNLIMITED  # files and pipes get whole lines
    return Console(markup=False, emoji=False, highlight=False, width=width)


def percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.2f}"


def _with_interval(winner: Winner, metric: str) -> str:
    text = percent(winner.metrics[metric])
    if (spread := winner.spread.get(metric)) is not None:
        text += f" ±{percent(spread)}"
    if ends := winner.intervals.get(metric):
        text += f" [{100 * ends[0]:.1f}, {100 * ends[1]:.1f}]"
    return text


def show_answer(answer: Summary) -> None:
    """For each probe set: the winners' figures, what each winner is, and the verdict on fusion."""
    console = _console()
    metrics = list(dict.fromkeys(["eer", "rank1", answer.select]))
    dev = [answer.select] if len(answer.parts) > 1 else []
    for probe_set, outcome in answer.probe_sets.items():
        counts = f"{outcome.n_genuine:,} genuine and {outcome.n_impostor:,} impostor trials"
        console.print(f"{probe_set} ({answer.parts[-1]}: {counts})", style="bold", soft_wrap=True)
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True, pad_edge=False)
        table.add_column("Winner", overflow="fold")
        headings = [*(f"dev {metric_title(m)}" for m in dev), *map(metric_title, metrics)]
        for heading in (*headings, "FMR", "FNMR", "HTER"):
            table.add_column(heading, justify="right", overflow="fold")
        for winner in outcome.winners:
            table.add_row(
                winner.name + (" *" if winner is outcome.overall else ""),
                *(percent(winner.chosen_on[metric]) for metric in dev),
                *(_with_interval(winner, metric) for metric in metrics),
                *(percent(winner.metrics[metric]) for metric in ("fmr", "fnmr", "hter")),
                style="green" if winner is outcome.overall else None,
            )
        console.print(table)
        for winner in outcome.winners:
            ties = f" (first of {winner.tied:,} tied)" if winner.tied > 1 else ""
            title = winner.title if winner.kind != "fusion" else f"fusion = {winner.title}"
            console.print(f"  {title}{ties}", style="dim", soft_wrap=True)
        if outcome.comparison:
            console.print(outcome.comparison.sentence())
        console.print()
    spread = ", ± the standard deviation over repeats" if answer.repeats > 1 else ""
    console.print(answer.basis())
    console.print(
        f"Percentages{spread}, [95% interval over subjects]. * is best on {answer.parts[0]}. "
        f"FMR, FNMR and HTER are at the EER threshold of {answer.parts[0]}.",
        style="dim",
    )
