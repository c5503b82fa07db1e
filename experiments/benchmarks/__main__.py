"""Print the table of docs/performance.md. Name some cases to run only those."""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from experiments.benchmarks import (
    features,
    kernels,
    loading,
    pair_lists,
    real_faces,
    report,
    sweeps,
)
from experiments.benchmarks.harness import CORES, Line, timed


def images(scratch: Path) -> Iterator[Line]:
    few, many = loading.measure().values()
    measured = ", ".join(f"{one['seconds']} s and {one['added_mb']} MB" for one in (few, many))
    ratios = [many[figure] / few[figure] for figure in ("seconds", "added_mb")]
    yield Line("Loading 2,000 and 20,000 images", measured, "in proportion", max(ratios) < 12)


CASES = {
    case.__name__: case
    for case in (
        sweeps.paper_grid,
        sweeps.galleries,
        real_faces.yale_b_starter,
        real_faces.lfw_folds,
        sweeps.exhaustive,
        pair_lists.listed_pairs,
        sweeps.query_output,
        sweeps.thousand_subjects,
        sweeps.small_commands,
        report.many_probe_sets,
        kernels.score_files,
        kernels.selection,
        features.feature_steps,
        images,
        kernels.awkward_scores,
    )
}


def main() -> None:
    if unknown := set(sys.argv[1:]) - set(CASES):
        raise SystemExit(f"No case {min(unknown)}. Choose from: {' '.join(CASES)}")
    if hasattr(os, "sched_setaffinity"):  # children inherit it, so all compete on the same cores
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    with tempfile.TemporaryDirectory() as scratch:
        timed("sweep", "demo", "--results", Path(scratch) / "compiled")
        print("| Work | Measured | Target | |\n| --- | --- | --- | --- |")
        for name in sys.argv[1:] or CASES:
            for line in CASES[name](Path(scratch)):
                print(line, flush=True)


main()
