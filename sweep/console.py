"""Notices and progress. Both go to standard error, which leaves standard output to results."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

SECONDS_BETWEEN_LOG_LINES = 5.0
# A pace is trusted once this share of the job is done, or once it has been watched for this long.
TELLING_SHARE = 0.1
TELLING_SECONDS = 60.0

# Markup and emoji codes are off, so that users' names are shown as they were written.
stderr = Console(stderr=True, markup=False, emoji=False, highlight=False)


def notice(message: str) -> None:
    """Tell the user something that does not stop the work."""
    stderr.print(message, soft_wrap=True)


class Pace:
    """The time left, judged by the later half of the work done so far.

    The first results wait for start-up and for work that all share, so their pace misleads.
    """

    def __init__(self, total: int) -> None:
        self.total, self.done = total, 0
        self._marks: deque[tuple[float, int]] = deque()  # times, with the amount done by each

    def advance(self, amount: int, now: float) -> None:
        self.done += amount
        self._marks.append((now, self.done))
        while len(self._marks) > 2 and self._marks[1][1] <= self.done / 2:
            self._marks.popleft()

    def seconds_left(self) -> float | None:
        """None while it is too early to say."""
        (start, before), (end, _) = self._marks[0], self._marks[-1]
        is_early = self.done < TELLING_SHARE * self.total and end - start < TELLING_SECONDS
        # Results come in bursts, and one burst has no pace.
        if is_early or end - start < 1 or self.done == before:
            return None
        return (end - start) * max(self.total - self.done, 0) / (self.done - before)


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show how far a job is and the time left. Yields a function that takes the amount just done.

    A terminal gets a bar; a log file gets a line every few seconds.
    """
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[left]}"),
        console=stderr,
        transient=True,
        disable=not stderr.is_terminal,
    )
    task, pace = bar.add_task(description, total=total, left=""), Pace(total)
    last_line = time.monotonic()

    def advance(amount: int) -> None:
        nonlocal last_line
        pace.advance(amount, now := time.monotonic())
        seconds = pace.seconds_left()
        left = "" if seconds is None else f"{timedelta(seconds=round(seconds))} left"
        bar.update(task, advance=amount, left=left)
        if bar.disable and pace.done and now - last_line > SECONDS_BETWEEN_LOG_LINES:
            notice(f"{description}: {pace.done:,} of {total:,}{left and ', '}{left}")
            last_line = now

    if bar.disable:
        yield advance
    else:
        with bar:
            yield advance
