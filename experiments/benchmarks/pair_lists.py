"""A whole `sweep run` on a pair list of IJB-C's size, beside a NumPy script."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
from threadpoolctl import threadpool_limits

import sweep
from experiments.benchmarks.harness import CORES, Line, seconds_of, timed
from experiments.benchmarks.peers import pair_script
from sweep.metrics.simplex import WEIGHT_NAMES

IMAGES, SUBJECTS, LENGTH = 23_000, 3_500, 512
NOISES = {"a": 1.7, "b": 1.8, "c": 1.9, "d": 2.0, "e": 2.1}  # by system
GENUINE_PAIRS = 20_000
SAMPLED_WEIGHTS = 12


def write_workload(folder: Path, n_pairs: int) -> Path:
    """Embeddings of correlated systems, and pairs in no order. Returns the experiment's file."""
    rng = np.random.default_rng(0)
    folder.mkdir()
    subject = np.arange(IMAGES) % SUBJECTS
    paths = pa.array([f"{own}/{image}.jpg" for image, own in enumerate(subject)])
    arrow_csv.write_csv(pa.table({"path": paths, "subject": subject}), folder / "images.csv")
    identity, shared = rng.normal(size=(SUBJECTS, LENGTH)), rng.normal(size=(IMAGES, LENGTH))
    difficulty = rng.lognormal(0, 0.3, (IMAGES, 1))
    for name, level in NOISES.items():
        noise = 0.8 * shared + 0.6 * rng.normal(size=shared.shape)
        vectors = (identity[subject] + level * difficulty * noise).astype(np.float32)
        np.savez(folder / f"{name}.npz", paths=paths.to_pylist(), embeddings=vectors)

    first, second = rng.integers(IMAGES, size=(2, n_pairs))
    mated = rng.choice(n_pairs, GENUINE_PAIRS, replace=False)
    second[mated] = subject[first[mated]] + SUBJECTS * rng.integers(6, size=GENUINE_PAIRS)
    second[first == second] = (second[first == second] + SUBJECTS) % IMAGES
    labels = (subject[first] == subject[second]).astype(np.int8)
    arrow_csv.write_csv(
        pa.table([paths.take(first), paths.take(second), labels], ["first", "second", "label"]),
        folder / "pairs.txt",
        arrow_csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none"),
    )
    methods = (f'[methods.{n}]\nembeddings = "{n}.npz"\nmatchers = ["cosine"]\n' for n in NOISES)
    (folder / "pairs.toml").write_text(
        '[data]\npath = "images.csv"\n[protocol]\npairs = "pairs.txt"\n'
        f"{''.join(methods)}[fusion]\nmethods = {list(NOISES)}\nstep = 0.1\n"
    )
    return folder / "pairs.toml"


def script_seconds(folder: Path, results: sweep.Results) -> float:
    """On one core, scaled from a sample of the weights, at which the results must agree."""
    never_dev = "SELECT path FROM images EXCEPT SELECT path FROM roles WHERE part = 'dev'"
    inputs = folder / "pairs.txt", [folder / f"{name}.npz" for name in NOISES]
    with threadpool_limits(1):
        scoring, parts = seconds_of(pair_script.score_parts, *inputs, results.query(never_dev).path)
    members = list(WEIGHT_NAMES[: len(NOISES)])
    ours = results.fusion.set_index(["norm", "part", *members]).eer.sort_index()
    weights = ours["none", "dev"].index
    sample = weights[np.random.default_rng(0).choice(len(weights), SAMPLED_WEIGHTS, replace=False)]
    looping, theirs = seconds_of(pair_script.eers, parts, np.array(list(sample)))
    for key, eers in theirs.items():  # float32 may swap neighbouring scores
        np.testing.assert_allclose(ours[key][sample], eers, atol=1e-6)
    return scoring + looping * len(weights) / len(sample)


def listed_pairs(scratch: Path) -> Iterator[Line]:
    experiment = write_workload(scratch / "pairs", 15_000_000)
    cost = timed("sweep", "run", experiment, "--results", scratch / "listed", "--cpus", CORES)
    theirs = script_seconds(experiment.parent, sweep.load(scratch / "listed/pairs")) / CORES
    ratio = theirs / cost.seconds
    yield Line(
        "15 million listed pairs, five systems, step 0.1, against NumPy and the sorted loop",
        f"{cost.seconds:.1f} s against {theirs:.0f} s: **{ratio:.1f}x**; same EERs",
        "8x",
        ratio >= 8,
    )
    measured = f"**{cost.machine_gb:.1f} GB** with object store and spill"
    yield Line("The same, memory", measured, "8 GB", cost.machine_gb < 8)
