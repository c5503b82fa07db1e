"""Time and peak memory of loading a folder of images, at two sizes, each in a fresh process.

python -m experiments.benchmarks.loading
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from experiments.benchmarks.harness import write_faces
from sweep.datasets.dataset import load_dataset
from sweep.datasets.settings import Data, Preprocess

COUNTS = (2_000, 20_000)
SIZE = (140, 130)
PER_SUBJECT = 20


def measure() -> dict:
    """For each count of 8-bit PGMs, the median run's seconds, pixels' MB and MB added."""
    figures = {}
    for count in COUNTS:
        with tempfile.TemporaryDirectory() as folder:
            settings = {"subjects": count // PER_SUBJECT, "frontal": PER_SUBJECT - 16, "size": SIZE}
            faces = write_faces(Path(folder) / "faces", **settings)
            command = [sys.executable, "-m", __spec__.name, faces]
            runs = [json.loads(subprocess.check_output(command)) for _ in range(3)]
            figures[count] = sorted(runs, key=lambda run: run["seconds"])[1]
    return figures


def _load(folder: Path) -> dict:
    before, started = _peak_mb(), time.perf_counter()
    dataset = load_dataset(Data(path=folder), Preprocess())
    return {
        "images": len(dataset.table),
        "seconds": round(time.perf_counter() - started, 2),
        "pixels_mb": round(dataset.pixels.codes.nbytes / 1e6),
        "added_mb": round(_peak_mb() - before),
        "peak_mb": round(_peak_mb()),
    }


def _peak_mb() -> float:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # On Linux, getrusage would also count the peak of the process that started this one.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


if __name__ == "__main__":
    print(json.dumps(_load(Path(sys.argv[1])) if sys.argv[1:] else measure()))
