"""Winners and query results on standard output."""

import csv
import json
import sys
from collections.abc import Iterable, Sequence
from itertools import islice
from math import isfinite
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from sweep.console import notice
from sweep.metrics.names import metric_title
from sweep.storage.summary import Summary, Winner

TABLE_ROWS = 1000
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


def show_rows(names: Sequence[str], rows: Iterable[Sequence[Any]], format: str) -> None:
    """A query's result. CSV and JSON are streamed whole, with every digit."""
    if format == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(names)
        writer.writerows(map(spreadsheet_safe, row) for row in rows)
    elif format == "json":
        opening = "["
        for row in rows:
            record = json.dumps(
                dict(zip(names, map(_finite, row), strict=True)), default=_plain, ensure_ascii=False
            )
            sys.stdout.write(f"{opening}\n{record}")
            opening = ","
        sys.stdout.write("[]\n" if opening == "[" else "\n]\n")
    else:
        shown = list(islice(rows, TABLE_ROWS + 1))
        cells = [list(names), *([_cell(value) for value in row] for row in shown[:TABLE_ROWS])]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        for line in cells:
            print("  ".join(map(str.ljust, line, widths)).rstrip())
        if len(shown) > TABLE_ROWS:
            notice(f"These are the first {TABLE_ROWS:,} rows. --format csv gives all.")


def spreadsheet_safe(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def _cell(value: Any) -> str:
    text = "NULL" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    return None if isinstance(value, float) and not isfinite(value) else value


def _plain(value: Any) -> Any:
    return float(value) if hasattr(value, "__float__") else str(value)
