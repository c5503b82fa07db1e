"""The fusion search on outside scores and on awkward ones, and forward selection."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import sweep
from experiments.benchmarks.harness import CORES, Line, seconds_of, timed
from experiments.benchmarks.peers import sorted_loop
from sweep.methods.pca_fs import select_forward
from sweep.metrics.names import Measures
from sweep.metrics.search import search
from sweep.metrics.simplex import simplex
from sweep.metrics.trials import Trials
from sweep.protocol.named_trials import NamedTrials
from sweep.scores.score_formats import write_scores
from tests import plain


class _Systems:
    """Correlated score matrices, and the search over them by the product and by the loop."""

    def __init__(
        self, probes: int, subjects: int, count: int, separation: float, decimals: int = 17
    ):
        rng = np.random.default_rng(probes)
        self.trials = Trials(np.arange(probes) % subjects, subjects, np.zeros(subjects, bool))
        own = np.arange(subjects) == self.trials.probe_subjects[:, None]
        shared = 0.8 * rng.normal(size=own.shape) + separation * own
        self.matrices = [
            (shared + 0.6 * rng.normal(size=own.shape)).round(decimals) for _ in range(count)
        ]
        self.vectors = np.array([matrix.ravel()[self.trials.order] for matrix in self.matrices])

    def seconds_per_row(
        self, choices: list[int], steps: int, measures: Measures
    ) -> tuple[float, float]:
        """Ours and the loop's, each on one core. The loop measures only EER, rank-1 and rank-5."""
        weights, part = simplex(len(choices), steps), self.trials.parts[0]
        search(self.vectors[:2], [1, 1], simplex(2, 2), part, measures)
        ours, found = seconds_of(search, self.vectors, choices, weights, part, measures)
        sample = np.random.default_rng(0).integers(len(weights), size=200)
        first = [self.matrices[row] for row in np.cumsum([0, *choices[:-1]])]
        theirs, expected = seconds_of(
            sorted_loop.search_matrices, first, self.trials.probe_subjects, weights[sample]
        )
        for column, name in enumerate(("eer", "rank1", "rank5")):
            np.testing.assert_allclose(found[name].ravel()[sample], expected[:, column], atol=1e-12)
        return ours / found["eer"].size, theirs / len(sample)


def score_files(scratch: Path) -> Iterator[Line]:
    systems = _Systems(2000, 500, 3, 3.0)
    named = NamedTrials(
        systems.trials, [f"p{n}" for n in range(2000)], [f"s{n}" for n in range(500)]
    )
    files = [scratch / f"{name}.csv" for name in "abc"]
    for seed, (file, vector) in enumerate(zip(files, systems.vectors, strict=True)):
        write_scores(
            named.table(vector).take(np.random.default_rng(seed).permutation(len(vector))),
            file,
            "bob",
        )
    ours, theirs = systems.seconds_per_row([1, 1, 1], 100, Measures())
    measured = f"{ours * 1e6:.0f} µs a row against {theirs * 1e6:,.0f}: **{theirs / ours:.0f}x**"
    yield Line(
        "Three files of a million trials, step 0.01: the search",
        measured,
        "25x",
        theirs / ours >= 25,
    )

    options = "--step", 0.01, "--holdout", 0, "--cpus", CORES, "--results", scratch / "fused"
    seconds = timed("sweep", "fuse", *files, *options).seconds
    rows = sweep.load(scratch / "fused/fusion").fusion
    some = rows[rows.norm == "none"].sample(20, random_state=0)
    weights = some[["alpha", "beta", "gamma"]].to_numpy()
    expected = sorted_loop.search_matrices(systems.matrices, systems.trials.probe_subjects, weights)
    np.testing.assert_allclose(some[["eer", "rank1", "rank5"]], expected, atol=1e-12)
    loop = theirs * len(rows) / CORES
    measured = f"{seconds:.1f} s against {loop:.0f} s: **{loop / seconds:.1f}x**"
    yield Line("The same: the whole `sweep fuse`", measured, "6x", loop / seconds >= 6)


def awkward_scores(scratch: Path) -> Iterator[Line]:
    triples, usual = [8, 8, 8], Measures()
    cases = {
        "EER near 10%": (_Systems(436, 109, 24, 2.3), triples, usual),
        "EER near 0": (_Systems(436, 109, 24, 8), triples, usual),
        "EER near 50%": (_Systems(436, 109, 24, 0), triples, usual),
        "scores rounded to integers": (_Systems(436, 109, 24, 2.3, 0), triples, usual),
        "rank 20 too": (_Systems(436, 109, 24, 2.3), triples, Measures((1, 5, 20))),
        "two FMR targets too": (_Systems(436, 109, 24, 2.3), triples, Measures(fmr=(0.01, 0.001))),
        "four members": (_Systems(436, 109, 16, 2.3), [4, 4, 4, 4], usual),
        "40 probes of 20 subjects": (_Systems(40, 20, 24, 2.3), triples, usual),
    }
    for name, (systems, choices, measures) in cases.items():
        ours, theirs = systems.seconds_per_row(choices, 10, measures)
        yield Line(
            f"Search, {name}",
            f"{ours * 1e6:.1f} µs a row against {theirs * 1e6:,.0f}: {theirs / ours:.0f}x",
        )


def selection(scratch: Path) -> Iterator[Line]:
    rng, spread = np.random.default_rng(0), np.arange(1, 271) ** -0.6
    labels, within = np.repeat(np.arange(226), 3), rng.uniform(0.4, 1.2, 270)
    training = (rng.normal(size=(226, 270))[labels] + within * rng.normal(size=(678, 270))) * spread
    gallery = (rng.normal(size=(256, 270)) + within * rng.normal(size=(256, 270))) * spread
    data = training, labels, gallery, np.arange(256)
    with threadpool_limits(1):
        select_forward(*data, 2)
        ours, (picks, _) = seconds_of(select_forward, *data, 100)
        theirs, (expected, _) = seconds_of(plain.select_forward, *data, 100)
    np.testing.assert_array_equal(picks, expected)
    measured = f"{ours:.2f} s against {theirs:.0f} s: **{theirs / ours:.0f}x**; same picks"
    yield Line(
        "Forward selection, 100 of 270, against the equations",
        measured,
        "100x",
        theirs / ours >= 100,
    )
