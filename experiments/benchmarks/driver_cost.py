"""How many cores one driver can feed on a grid of a billion fusion rows, on synthetic faces.

    python -m experiments.benchmarks.driver_cost

A sample of the grid's real tasks gives their length and size. The driver's real loop then hands
out more of them, to workers that return a small or a large file at once, and stores the files.
All times are processor seconds, so it matters little that workers share the machine.
"""

import json
import random
import tempfile
import time
from functools import partial
from itertools import islice
from unittest.mock import patch

import pyarrow as pa
from sweep.engine.run import Run

from sweep.engine import cluster as engine
from sweep.engine.startup import local_ray
from sweep.experiment.loading import load_experiment
from sweep.pipeline.fusion import fusion_rows
from sweep.pipeline.study import Study
from sweep.storage.folder import Folder
from sweep.storage.inventory import block_file
from sweep.storage.stored import Stored

CORES = 1000
REPEATS = 7
SIZES = {
    "40 x 320": (40, 8),
    "109 x 1,090": (109, 10),
    "300 x 3,000": (300, 10),
}  # subjects, probes
SAMPLED_TASKS = 2
HANDED_OUT, IN_FLIGHT = 500, 250
SMALL_FILE, LARGE_FILE = 110_000, 2_000_000  # even the small one is too large to travel inline


class Intercepting(engine.Cluster):
    """Runs `instead` in place of a fusion. Without one, it hands back the call, not yet made."""

    instead = None

    def call(self, stage, what, memory, *inputs):
        if stage is not fusion_rows:
            return super().call(stage, what, memory, *inputs)
        if self.instead is None:
            return partial(super().call, _timed, what, memory, *inputs)
        return super().call(self.instead, what, memory, *inputs)


def measure() -> dict:
    """The driver's costs, and for each size of data its tasks and the cores that it can feed."""
    figures = {"tasks": {}}
    with local_ray(2):
        for name, size in SIZES.items():
            with tempfile.TemporaryDirectory() as folder, Intercepting(None, None, []) as cluster:
                run = Run(_study(*size), Folder.at(folder), cluster)
                run._settle_grid()
                grid = run.grid.fusions("probes", run.grid.by_method)
                first = "driver" not in figures
                figures["tasks"][name] = _real_tasks(run, grid, REPEATS if first else 1)
                if first:
                    figures["winner_ns_per_row"] = _winner_query(run)
                    figures["driver"] = _driver_costs(run, grid)
    for task in figures["tasks"].values():
        task["cores_fed"] = {
            name: round(1e3 * task["seconds"] / (ms["ms_per_task"] + ms["ms_per_mb"] * task["mb"]))
            for name, ms in figures["driver"].items()
        }
        task["mb_per_second_at_1000_cores"] = round(CORES * task["mb"] / task["seconds"])
    return figures


def _study(subjects: int, probes: int) -> Study:
    varied = probes // 4
    faces = {"subjects": subjects, "size": [32, 28], "frontal": 2 + probes - 3 * varied}
    faces |= {"illumination": varied, "rotation": varied, "expression": varied, "occlusion": 0}
    settings = {
        "data": {"source": "synthetic", "synthetic": faces},
        "protocol": {"enrol": 2, "order": "random", "repeats": REPEATS},
        "methods": {"2dpca": {}, "2dlda": {}, "csa": {}},
        "fusion": {"step": 0.01},
    }
    return Study.load(load_experiment(settings))


def _timed(*inputs):
    started = time.process_time()
    return fusion_rows(*inputs), time.process_time() - started


def _zeros(size, *inputs):
    return pa.py_buffer(bytes(size))


def _real_tasks(run: Run, grid, repeats: int) -> dict:
    """Run the same few tiles in each repeat, and store their rows."""
    jobs = []
    for block in islice(run._by_repeat([grid]), repeats):
        tiles = list(run._fusion_jobs([block]))
        jobs += random.Random(0).sample(tiles, SAMPLED_TASKS)
    if repeats > 1:  # the first call, so the workers have yet to load the kernels
        list(run.cluster.completed((tile, call()) for tile, call in jobs[:2]))
    rows = seconds = size = 0
    for tile, (file, took) in run.cluster.completed((tile, call()) for tile, call in jobs):
        run.folder.write(block_file("fusion", tile), file)
        rows, seconds, size = rows + len(tile), seconds + took, size + len(file)
    return {
        "grid_rows": len(grid),
        "count": len(tiles) * REPEATS,
        "rows": rows // len(jobs),
        "seconds": round(seconds / len(jobs), 2),
        "mb": round(size / len(jobs) / 1e6, 3),
        "core_hours": round(seconds / rows * len(grid) / 3600, 2),
    }


def _winner_query(run: Run) -> dict:
    """Without repeats the best row wins. With them, rows must first be grouped and averaged."""
    figures = {}
    for name, repeats in (("one_repeat", 1), ("repeats", REPEATS)):
        changes = {"members": run.grid.members, "roles": run.record.roles[:repeats]}
        stored = Stored(run.folder, run.record.model_copy(update=changes))
        [rows] = stored.database.rows("SELECT count(*) AS n FROM fusion")
        started = time.process_time()
        assert stored.ranking("probes").best_fusion()
        figures[name] = round(1e9 * (time.process_time() - started) / rows["n"])
    return figures


def _driver_costs(run: Run, grid) -> dict:
    """For the whole process, and for its main thread, which more cores cannot relieve."""
    clocks = {"process": time.process_time, "main_thread": time.thread_time}

    def seconds_per_task(size: int) -> dict:
        run.cluster.instead = partial(_zeros, size)
        run.cluster.instead.__name__ = "zeros"
        table, started = f"zeros-{size}", {name: clock() for name, clock in clocks.items()}
        with patch.object(engine, "LEAST_IN_FLIGHT", IN_FLIGHT):
            run._fill(table, [grid], lambda blocks: islice(run._fusion_jobs(blocks), HANDED_OUT))
        return {name: (clock() - started[name]) / HANDED_OUT for name, clock in clocks.items()}

    small, large, costs = seconds_per_task(SMALL_FILE), seconds_per_task(LARGE_FILE), {}
    for name in clocks:
        per_byte = max(large[name] - small[name], 0) / (LARGE_FILE - SMALL_FILE)
        per_task = small[name] - per_byte * SMALL_FILE
        costs[name] = {
            "ms_per_task": round(1e3 * per_task, 2),
            "ms_per_mb": round(1e9 * per_byte, 2),
        }
    return costs


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
