"""Timing whole processes, and the data that they run on."""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from PIL import Image

from sweep.datasets.readers.synthetic import Synthetic, generate

CORES = 2


@dataclass(frozen=True)
class Line:
    """A row of the printed table. `met` is None where there is no target."""

    work: str
    measured: str
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        verdict = {True: "met", False: "**missed**", None: ""}[self.met]
        return f"| {self.work} | {self.measured} | {self.target} | {verdict} |"


@dataclass(frozen=True)
class Cost:
    seconds: float
    driver_gb: float  # the peak resident memory of the command's own process
    machine_gb: float  # how far the machine's available memory fell, plus what Ray spilled
    spilled_gb: float


def timed(*command: object, **environment: str) -> Cost:
    """Run `python -m COMMAND`, which must succeed."""
    line = [sys.executable, "-m", *map(str, command)]
    free, peaks, ended = psutil.virtual_memory().available, [0, 0, 0], threading.Event()
    with tempfile.TemporaryDirectory() as ray_files, tempfile.TemporaryFile("w+") as output:

        def watch(process: psutil.Process) -> None:
            while not ended.wait(0.25):
                with suppress(psutil.Error, OSError):
                    files = Path(ray_files).glob("ray/session_2*/ray_spilled_objects*/*")
                    spilled = sum(file.stat().st_size for file in files)
                    used = free - psutil.virtual_memory().available
                    now = process.memory_info().rss, used + spilled, spilled
                    peaks[:] = map(max, peaks, now)

        settings = os.environ | {"RAY_TMPDIR": ray_files} | environment
        started = time.perf_counter()
        process = subprocess.Popen(line, stdout=output, stderr=output, env=settings)
        threading.Thread(target=watch, args=[psutil.Process(process.pid)], daemon=True).start()
        failed = process.wait()
        seconds = time.perf_counter() - started
        ended.set()
        if failed:
            output.seek(0)
            raise SystemExit(f"{' '.join(line)} failed:\n{output.read()[-3000:]}")
    return Cost(seconds, *(peak / 1e9 for peak in peaks))


def median_seconds(*command: object, times: int = 5) -> float:
    return statistics.median(timed(*command).seconds for _ in range(times))


def medians_by_turns(*runs: Callable[[], float], times: int = 3) -> list[float]:
    """Each run's median seconds. They take turns, so that a slow spell hits all alike."""
    rounds = [[run() for run in runs] for _ in range(times)]
    return [statistics.median(own) for own in zip(*rounds, strict=True)]


def seconds_of(function, *arguments):
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def write_faces(folder: Path, **settings: object) -> Path:
    """Synthetic faces as a folder of PGM files, unless it is there already."""
    if not folder.exists():
        table, images = generate(Synthetic(**settings))
        for path, image in zip(table["path"].to_pylist(), images, strict=True):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / path)
    return folder
