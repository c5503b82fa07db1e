"""Small made-up sweeps of two methods, `a` and `b`, for `evaluate`."""

from dataclasses import asdict

import numpy as np

from sweep.evaluation.winners import Question, evaluate
from sweep.metrics.names import Measures
from sweep.metrics.trials import PairTrials, Trials
from sweep.pipeline.local import LocalRunner
from sweep.protocol.named_trials import NamedTrials
from sweep.protocol.scenario import Case
from sweep.storage.configs import Config

A, B = Config("a", 1), Config("b", 1)
CASE = Case("probes", 2)
MEASURES = Measures((1, 5), (0.01,), (0.1,))


def single(config, loss):
    return asdict(config) | {"loss": loss, "rank1": None, "tied": 1}


def fusion(loss, alpha=0.5):
    row = {"norm": "none", "alpha": alpha, "beta": 1 - alpha}
    for weight, config in (("alpha", A), ("beta", B)):
        row |= {f"{weight}_{column}": value for column, value in asdict(config).items()}
    return row | {"loss": loss, "rank1": None, "tied": 1}


ROWS = [single(A, 0.1), single(B, 0.2), fusion(0.05)]


def gallery(subjects=20, unenrolled=10, each=6, prefix="p", kind=Trials):
    """Odd people are eval. The group `side` splits the probes, and is missing for some."""
    people = np.arange(subjects + unenrolled)
    probing = people.repeat(each)
    sides = [("left", "right", None)[probe % 3] for probe in range(len(probing))]
    return NamedTrials(
        kind(probing, subjects, people % 2 == 1),
        [f"{prefix}{probe}" for probe in range(len(probing))],
        [f"s{person}" for person in people],
        {"side": sides},
    )


def pair_folds(folds=3, people=20, pairs=40):
    """Each fold has its own people, with four images each, and as many pairs of each kind."""
    rng, everyone = np.random.default_rng(0), np.arange(folds * people)
    fold = np.arange(folds).repeat(2 * pairs)
    genuine = np.arange(len(fold)) % 2 == 0
    first = rng.integers(people, size=len(fold))
    second = np.where(genuine, first, (first + rng.integers(1, people, len(fold))) % people)
    listed = 4 * (np.column_stack([first, second]) + people * fold[:, None]) + [0, 2]
    listed += rng.integers(2, size=listed.shape)
    lists = {"listed": listed, "genuine": genuine}
    return [
        NamedTrials(
            PairTrials(
                everyone.repeat(4),
                len(everyone),
                everyone // people == held_out,
                pair_in_eval=fold == held_out,
                **lists,
            ),
            [f"image{image}" for image in range(4 * len(everyone))],
            [f"s{person}" for person in everyone],
        )
        for held_out in range(folds)
    ]


def labels(named):
    parts = named.trials.parts
    return np.concatenate([np.arange(p.n_genuine + p.n_impostor) < p.n_genuine for p in parts])


def random_scores(named, seed=0, separations=(2.5, 2), decimals=1):
    """Score vectors with many ties."""
    rng, genuine = np.random.default_rng(seed), labels(named)
    vectors = (rng.normal(size=len(genuine)) + gap * genuine for gap in separations)
    return {config: vector.round(decimals) for config, vector in zip((A, B), vectors, strict=True)}


def summarise(cases, rows=lambda case, repeat: ROWS, asked=None, **settings):
    """`cases` has a list for each case, of each repeat's trials and scores."""
    question = {
        "measures": MEASURES,
        "select": "eer",
        "across": False,
        "parts": ["dev", "eval"],
        "repeats": len(next(iter(cases.values()))),
        "seed": 0,
        "members": ["a", "b"],
        "chooses_each_repeat": False,
        "names": {case: f"{case.probe_set} {case.enrol}" for case in cases},
    }
    runner = LocalRunner()

    def scores(case, repeat, configs):
        if asked is not None:
            asked.append((case, repeat))
        return dict.fromkeys(configs, runner.share(cases[case][repeat][1]))

    def trials(case, repeat):
        return cases[case][repeat][0]

    return evaluate(Question(**question | settings), rows, trials, scores, runner)


def outcome_of(repeats, **settings):
    return summarise({CASE: repeats}, **settings).probe_sets["probes 2"]
