"""The grid that `sweep init` writes against the paper's, on the same ten random galleries.

Prints the overall winners' eval EER for five seeds, each of which draws the galleries and the
held-out subjects anew. Give it a folder of faces: python -m experiments.benchmarks.starter ORL
"""

import sys
import tempfile
import tomllib
from pathlib import Path
from statistics import mean

import sweep
from sweep.engine.startup import local_ray
from sweep.experiment.starter import starter_text

SEEDS = range(5)
GALLERIES = {"protocol.order": "random", "protocol.repeats": 10, "mlflow.max_runs": 0}


def eval_eer(experiment: dict, seed: int, results: Path) -> float:
    overrides = GALLERIES | {"protocol.seed": seed, "name": f"seed{seed}"}
    [outcome] = sweep.run(experiment, results, overrides=overrides).answer().probe_sets.values()
    return outcome.overall.metrics["eer"]


def main(faces: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, local_ray(None):
        starter = tomllib.loads(starter_text(faces, Path(scratch) / "faces.toml"))
        starter["data"]["path"] = str(faces)
        paper = {key: starter[key] for key in ("data", "preprocess", "protocol")}
        print("| Grid |", *(f"Seed {seed} |" for seed in SEEDS), "Mean |")
        print("| --- " * (len(SEEDS) + 2) + "|")
        for name, experiment in {"starter": starter, "paper": paper}.items():
            eers = [eval_eer(experiment, seed, Path(scratch) / name) for seed in SEEDS]
            print(f"| {name} |", *(f"{eer:.2%} |" for eer in [*eers, mean(eers)]), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
