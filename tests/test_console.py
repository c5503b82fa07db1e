import io
import re
from types import SimpleNamespace

import pytest
from rich.console import Console

from sweep import console

# Start-up, two results that wait for shared work, then 20 a second until the minute is over.
MINUTE = [(12, 4), (20, 4), *((20 + second, 20) for second in range(1, 41))]


def shown(monkeypatch, arrivals, total, terminal=False):
    """The estimate, in seconds, that each arrival of (time, amount) leaves on the screen."""
    clock, screen, bars, estimates = SimpleNamespace(now=0), io.StringIO(), [], {}
    bar = console.Progress
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(console, "stderr", Console(file=screen, force_terminal=terminal))
    monkeypatch.setattr(
        console,
        "Progress",
        lambda *columns, **options: (
            bars.append(bar(*columns, auto_refresh=False, **options)) or bars[0]
        ),
    )
    with console.progress("Rows", total) as advance:
        for clock.now, amount in arrivals:
            start = screen.tell()
            advance(amount)
            bars[0].refresh()
            if left := re.search(r"(\d+):(\d\d):(\d\d) left", screen.getvalue()[start:]):
                estimates[clock.now] = 3600 * int(left[1]) + 60 * int(left[2]) + int(left[3])
    return estimates


@pytest.mark.parametrize("terminal", [False, True])
def test_start_up_and_shared_work_do_not_count_towards_the_time_left(monkeypatch, terminal):
    estimates = shown(monkeypatch, MINUTE, 808, terminal)
    assert min(estimates) <= 26
    assert estimates == {now: 60 - now for now in estimates}


def test_a_long_job_gets_an_estimate_long_before_a_tenth_is_done(monkeypatch):
    estimates = shown(monkeypatch, [(30 + 10 * n, 1) for n in range(1, 16)], 1000)
    assert estimates[180] == 10 * (1000 - 15)


def test_one_burst_gives_no_estimate(monkeypatch):
    assert shown(monkeypatch, [(10 + n / 100, 1) for n in range(50)], 100, terminal=True) == {}
