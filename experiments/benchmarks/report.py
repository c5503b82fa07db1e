"""The full report of a sweep with many probe sets."""

from collections.abc import Iterator
from pathlib import Path

import sweep
from experiments.benchmarks.harness import Line, median_seconds

PROBE_SETS = 50


def many_probe_sets(scratch: Path) -> Iterator[Line]:
    probes = {f"set{n}": f"hash(path || '{n}') % 4 > 0" for n in range(PROBE_SETS)}
    experiment = {
        "name": "probe-sets",
        "data": {"source": "synthetic"},
        "protocol": {"gallery": "condition = 'frontal'", "probes": probes},
        "methods": {"pca": {"dims": [10, 20, 40, 60]}, "2dpca": {}, "2dlda": {}, "csa": {}},
        "fusion": {"members": "best"},
    }
    folder = sweep.run(experiment, scratch / "reported").folder
    seconds = median_seconds("sweep", "report", folder, times=3)
    work = f"`sweep report` on {PROBE_SETS} probe sets"
    yield Line(work, f"{seconds:.1f} s", "15 s", seconds < 15)
