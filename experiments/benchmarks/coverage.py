"""How often the 95% intervals hold the true value, in a simulated population of people.

python -m experiments.benchmarks.coverage

Some people are harder to match than others, some match everyone a little, and some pairs look
alike, so scores that share a person are correlated. Each study draws new people and measures two
systems on them; the second is slightly better and shares most of the first's errors.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sweep.evaluation.assessment import measured
from sweep.evaluation.estimates import difference, estimate, means, merge
from sweep.evaluation.rates import Draws, EvalTrials
from sweep.evaluation.thresholds import fix_thresholds
from sweep.metrics.curves import Distributions, open_set_scores, probe_ranks
from sweep.metrics.names import Measures
from sweep.metrics.trials import PairTrials, Part, Trials
from sweep.protocol.named_trials import NamedTrials

MEASURES = Measures((1,), (0.01,), (0.1,))
STUDIES = 1000
GENUINE_TRIALS_FOR_THE_TRUTH = 100_000
GROUP = "half", "0"


def galleries(subjects: int, images: list[list[int]], unenrolled: int = 0) -> list[NamedTrials]:
    """A repeat for each list of the images that probe. Eval has the given numbers of people."""
    people = np.arange(2 * (subjects + unenrolled))
    return [
        NamedTrials(
            Trials(people.repeat(len(probing)), 2 * subjects, people % 2 == 1),
            [str(image * len(people) + person) for person in people for image in probing],
            list(map(str, people)),
            {GROUP[0]: [str(person // 2 % 2) for person in people for _ in probing]},
        )
        for probing in images
    ]


def pair_folds(folds: int, people: int, pairs: int, shared: bool = False) -> list[NamedTrials]:
    """Each fold has `pairs` pairs of each kind, of its own people unless they are `shared`."""
    rng, everyone = np.random.default_rng(0), np.arange(people if shared else folds * people)
    fold = np.arange(folds).repeat(2 * pairs)
    genuine, first = np.arange(len(fold)) % 2 == 0, rng.integers(people, size=len(fold))
    second = np.where(genuine, first, (first + rng.integers(1, people, len(fold))) % people)
    # Two trials of one image with one person would share all their noise, so each has its own.
    images = np.arange(2 * len(fold)).reshape(-1, 2)
    subjects = (np.column_stack([first, second]) + (not shared) * people * fold[:, None]).ravel()
    return [
        NamedTrials(
            PairTrials(
                subjects,
                len(everyone),
                shared | (everyone // people == held_out),
                listed=images,
                genuine=genuine,
                pair_in_eval=fold == held_out,
            ),
            list(map(str, range(len(subjects)))),
            list(map(str, everyone)),
            {GROUP[0]: [str(person % 2) for person in subjects]},
        )
        for held_out in range(folds)
    ]


class Population:
    """Draws studies with the same trials and new people. A probe's name is its image's number."""

    def __init__(self, repeats: list[NamedTrials], separation: float, seed: int) -> None:
        self.rng, self.separation = (
            np.random.default_rng([seed, round(10 * separation)]),
            separation,
        )
        self.n_people = n = len(repeats[0].people)
        self.people = [named.trials.people() for named in repeats]
        images = [np.array(named.probes, int)[named.trials.pairs()[0]] for named in repeats]
        self.effects = []  # of a pair of people, and of an image with a person, in each repeat
        for first in ([probing for probing, _ in self.people], images):
            keys = [own * n + claimed for own, (_, claimed) in zip(first, self.people, strict=True)]
            distinct, numbers = np.unique(np.concatenate(keys), return_inverse=True)
            self.effects.append((len(distinct), np.split(numbers, len(repeats))))

    def study(self) -> list[np.ndarray]:
        """For each repeat, the two systems' score vectors."""
        normal, ((n_pairs, pairs), (n_shots, shots)) = self.rng.normal, self.effects
        ease, as_probe, as_entry = normal(0, [[0.6], [0.3], [0.3]], (3, self.n_people))
        likeness = normal(0, 0.4, n_pairs)
        noise = normal(0, 0.7, n_shots) + normal(0, 0.3, (2, n_shots))
        repeats = []
        for (probing, claimed), pair, shot in zip(self.people, pairs, shots, strict=True):
            genuine = ease[probing] + self.separation + np.array([[0], [0.2]])
            scores = np.where(probing == claimed, genuine, likeness[pair]) + noise[:, shot]
            gallery_noise = normal(0, 0.265, scores.shape)
            repeats.append(scores + as_probe[probing] + as_entry[claimed] + gallery_noise)
        return repeats


class Truth:
    """One system's rates over the eval parts of many studies."""

    def __init__(self, studies: list[np.ndarray], part: Part) -> None:
        self.genuine_share = part.n_genuine / (part.n_genuine + part.n_impostor)
        self.classes, pooled = self._pool(studies, part.n_genuine)
        self.rates = {name: pooled[name] for name in ("eer", "fnmr_at_0_01")}
        if part.offsets is not None:
            self.rates["rank1"] = np.mean([probe_ranks(s, part.offsets) == 1 for s in studies])
        if part.n_non_mated:
            # A score below all others stands for the minus infinity of a probe at a lower rank.
            by_probe = [open_set_scores(scores, part).clip(-100) for scores in studies]
            self.open_set, pooled = self._pool(by_probe, part.n_genuine)
            self.rates["fnir_at_0_1"] = pooled["fnmr_at_0_1"]

    @staticmethod
    def _pool(studies: list[np.ndarray], cut: int) -> tuple[Distributions, dict[str, float]]:
        scores = np.concatenate([s[:cut] for s in studies] + [s[cut:] for s in studies])
        part = Part("all", slice(0, len(scores)), cut * len(studies), None)
        metrics = measured(scores, part, Measures(fmr=(0.01, 0.1)))
        return Distributions(scores, part.n_genuine), metrics

    def at(self, thresholds: dict[str, float]) -> dict[str, float]:
        rates = dict(self.rates)
        for name, threshold in thresholds.items():
            if np.isnan(threshold):
                continue
            classes = self.open_set if "fpir" in name else self.classes
            fmr = 1 - np.searchsorted(classes.impostor, threshold) / len(classes.impostor)
            fnmr = np.searchsorted(classes.genuine, threshold) / len(classes.genuine)
            if name == "accuracy":
                rates[name] = 1 - self.genuine_share * fnmr - (1 - self.genuine_share) * fmr
            elif name == "eer":
                rates |= {"fmr": fmr, "fnmr": fnmr}
            else:
                rates |= {name: fmr, name.replace("fmr", "fnmr").replace("fpir", "fnir"): fnmr}
        return rates


@dataclass(frozen=True)
class Coverage:
    share: float  # of the studies whose interval held the true value
    width: float  # the median interval's, over that of the central 95% of the estimate's errors


def simulate(
    repeats: list[NamedTrials], separation: float, studies: int
) -> tuple[float, dict[str, Coverage]]:
    """The true EER, and how the interval of each rate, group's rate and difference fared."""
    part, others = repeats[0].trials.eval, Population(repeats[:1], separation, seed=1)
    count = min(GENUINE_TRIALS_FOR_THE_TRUTH // part.n_genuine, 20 * studies)
    pool = [others.study()[0][:, part.span].copy() for _ in range(count)]
    truths = [Truth([study[system] for study in pool], part) for system in (0, 1)]

    draws = Draws.of(repeats if part.offsets is None else repeats[:1], seed=0)
    evals = [EvalTrials(named, draws, MEASURES) for named in repeats]
    census = merge(trials.census() for trials in evals)
    group_census = merge(trials.group_censuses()[GROUP] for trials in evals)
    population = Population(repeats, separation, seed=0)
    found = defaultdict(list)  # the true value, the estimate and the interval's ends
    for _ in range(studies):
        first, second, group, fixed = zip(*map(_assess, evals, population.study()), strict=True)
        true, true_second = (means([truth.at(own) for own in fixed]) for truth in truths)
        whole = estimate(first, census)
        for prefix, own in (("", whole), ("group ", estimate(group, group_census))):
            for name, ends in own.intervals.items():
                if ends:
                    found[prefix + name].append((true[name], own.metrics[name], *ends))
        for name in [*MEASURES.rates, "accuracy"]:
            if gain := difference(name, second, first, census):
                true_gain = true_second[name] - true[name]
                found[f"difference {name}"].append((true_gain, gain.difference, *gain.interval))
    return truths[0].rates["eer"], {name: _coverage(*np.array(v).T) for name, v in found.items()}


def _assess(trials: EvalTrials, vectors: np.ndarray) -> tuple[dict, dict, dict, dict]:
    """In one repeat: each system's rates, the first's in the group, and the first's thresholds."""
    dev, part = trials.dev, trials.part
    thresholds, scores = (
        fix_thresholds([(vectors[0, dev.span], dev)], MEASURES),
        vectors[:, part.span],
    )
    first, second = (trials.rates(s, measured(s, part, MEASURES), thresholds) for s in scores)
    return first, second, trials.group_rates(scores[0], thresholds)[GROUP], thresholds


def _coverage(
    true: np.ndarray, estimated: np.ndarray, low: np.ndarray, high: np.ndarray
) -> Coverage:
    needed = np.ptp(np.quantile(estimated - true, [0.025, 0.975]))
    return Coverage(np.mean((low <= true) & (true <= high)), np.median(high - low) / needed)


def designs() -> Iterator[tuple[str, list[NamedTrials], float]]:
    """What eval holds, the trials of each repeat, and how far genuine scores stand out."""
    eight = [list(range(8))]
    for subjects in (10, 20, 55):
        for separation in (5.5, 3.6, 1.8):
            yield f"{subjects} subjects", galleries(subjects, eight), separation
    yield "15 subjects, 8 folds", galleries(15, [[image] for image in range(8)]), 3.6
    yield "20 subjects, 3 repeats", galleries(20, [[*range(r, r + 6)] for r in range(3)]), 3.6
    yield "10 subjects, 10 not enrolled", galleries(10, eight, 10), 3.6
    yield "20 subjects, 20 not enrolled", galleries(20, eight, 20), 5.5
    yield "600 pairs of 30 people", pair_folds(2, 30, 300)[:1], 3.6
    yield "3 folds of 400 pairs, 200 people each", pair_folds(3, 200, 200), 2.5
    yield "3 folds of 200 pairs, 40 people in all", pair_folds(3, 40, 100, shared=True), 2.5


# A column of several intervals shows the one that held the true value least often.
COLUMNS = {
    "EER": "eer",
    "Rank-1": "rank1",
    "FNMR at FMR": "fnmr_at.*",
    "FNIR at FPIR": "fnir_at.*",
    "Accuracy": "accuracy",
    "At dev's thresholds": "fmr|fnmr|actual.*",
    "A group": "group.*",
    "Differences": "difference.*",
}


def _cell(found: dict[str, Coverage], pattern: str) -> str:
    among = [coverage for name, coverage in found.items() if re.fullmatch(pattern, name)]
    least = min(among, key=lambda coverage: coverage.share, default=None)
    return f"{100 * least.share:.1f} ({least.width:.1f})" if least else ""


if __name__ == "__main__":
    print(f"| Eval | True EER | {' | '.join(COLUMNS)} |\n{'| --- ' * (len(COLUMNS) + 2)}|")
    for title, repeats, separation in designs():
        eer, found = simulate(repeats, separation, STUDIES)
        cells = " | ".join(_cell(found, pattern) for pattern in COLUMNS.values())
        print(f"| {title} | {eer:.1%} | {cells} |", flush=True)
