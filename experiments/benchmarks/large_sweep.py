"""One real sweep of over 500 million fusion rows with ten repeats, on synthetic faces.

    python -m experiments.benchmarks.large_sweep

It needs 8 GB of disk. Each phase of the run is timed, to tell how many cores one driver can feed.
"""

import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import sweep
from experiments.benchmarks.harness import CORES, timed
from sweep.pipeline.run import Run

FACES = {"subjects": 40, "size": [32, 28], "frontal": 4}  # with two of each other condition, as ORL
FACES |= {"illumination": 2, "rotation": 2, "expression": 2, "occlusion": 0}
EXPERIMENT = {
    "name": "large",
    "data": {"source": "synthetic", "synthetic": FACES},
    "protocol": {"enrol": 2, "order": "random", "repeats": 10},
    "methods": {"2dpca": {}, "2dlda": {}, "csa": {}},
    "fusion": {"step": 0.01, "members": 18},
}


def _clocks() -> dict[str, float]:
    workers = 0.0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            workers += sum(child.cpu_times()[:2])
    return {"wall": time.perf_counter(), "driver": time.process_time(), "workers": workers}


def run_with_clocks(results: Path) -> None:
    """Leaves the seconds of the fusion and of the winners beside the sweep."""
    phases = {}

    def clocked(phase):
        def call(*arguments):
            before = _clocks()
            phase(*arguments)
            phases[phase.__name__] = {name: now - before[name] for name, now in _clocks().items()}

        return call

    Run._fusion_rows, Run._winners = clocked(Run._fusion_rows), clocked(Run._winners)
    sweep.run(EXPERIMENT, results, cpus=CORES)
    (results / "phases.json").write_text(json.dumps(phases))


def measure() -> dict:
    with tempfile.TemporaryDirectory() as scratch:
        cost = timed(__spec__.name, scratch)
        phases = json.loads(Path(scratch, "phases.json").read_text())
        files = [file.stat().st_size for file in Path(scratch, "large/fusion").iterdir()]
        rows = sweep.load(Path(scratch, "large")).query("SELECT count(*) AS n FROM fusion").n[0]
    fusion, winners = phases["_fusion_rows"], phases["_winners"]
    return {
        "rows": int(rows),
        "seconds": round(cost.seconds),
        "driver_gb": round(cost.driver_gb, 2),
        "spilled_gb": cost.spilled_gb,
        "stored_gb": round(sum(files) / 1e9, 2),
        "tasks": len(files),
        "worker_seconds_per_task": round(fusion["workers"] / len(files), 2),
        "driver_ms_per_task": round(1e3 * fusion["driver"] / len(files), 2),
        "cores_fed_by_one": round(fusion["workers"] / fusion["driver"]),
        "winners_seconds": round(winners["wall"], 1),
        "winners_driver_seconds": round(winners["driver"], 1),
        "other_seconds": round(cost.seconds - fusion["wall"] - winners["wall"], 1),
    }


if __name__ == "__main__":
    if len(sys.argv) > 1:
        run_with_clocks(Path(sys.argv[1]))
    else:
        print(json.dumps(measure(), indent=2))
