"""The processor time and memory that a sweep will take, estimated from sizes alone.

Times are rough, for one recent x86 core. Sizes are the least that the stages hold, so that a sweep
which could finish is never refused. Users' own classes are costed as PCA, or as a copy.
"""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from statistics import mean
from typing import NamedTuple

from sweep.features import STEPS
from sweep.matching import MATCHERS
from sweep.methods.pca import LARGE
from sweep.pipeline.chains import Chain
from sweep.pipeline.fits import fit_serving, largest_dims
from sweep.pipeline.fold_moments import moments_bytes, shared_folds
from sweep.pipeline.grid import Grid
from sweep.pipeline.streaming import stream_bytes, streamed
from sweep.pipeline.study import Study
from sweep.pipeline.tiling import seconds_per_fusion_row
from sweep.protocol.scenario import Matchup
from sweep.storage.configs import Config

# Seconds for each of:
START = 4.0  # starting Ray, its workers and MLflow
TASK = 0.004  # a task, in Ray
COPY = 1e-9  # a value that is copied, or passed over once
PRODUCT = 3e-11  # a multiplication and addition within a product of matrices
EIGEN = 2e-10  # the cube of the side of a matrix that is decomposed
SVM = 4e-10  # a subject, times the square of the gallery's size
TRIAL = 1e-8  # a trial that is measured for a single row
WINNER = 2.5e-7  # a trial that is measured for a winner, with its intervals and curves
PAIR_WINNER = 1e-7  # the same for a listed pair, which has no ranks
PAIR_VALUE = 1e-10  # a feature of a listed pair that is compared

CSA_ROUNDS = 10  # passes over the training images, for a method that is fitted by alternation
START_BYTES = 10**9  # the processes themselves
KEPT_BYTES = 2 * 10**9  # of finished repeats' nodes, which later phases would use again


class Left(NamedTuple):
    """The share of a grid's rows that is missing: for each configuration, and of the fusions."""

    singles: Mapping[Config, float]
    fusions: float

    @classmethod
    def everything(cls, grid: Grid) -> "Left":
        return cls(dict.fromkeys(grid.configs, 1.0), float(bool(grid.members)))


class Demand(NamedTuple):
    """Memory that one task needs at once."""

    size: int
    what: str
    remedy: str


@dataclass
class Cost:
    """
    Attributes:
        features: the bytes that each named chain adds. Ray keeps them to the end of the run.
        scores: the bytes of fusion members' scores in one probe set and repeat.
        nodes: the bytes of bases, projections and streamed scores that are kept at once.
    """

    seconds: float = 0
    features: Counter[str] = field(default_factory=Counter)
    scores: int = 0
    nodes: int = 0
    largest: Demand = Demand(0, "", "")  # noqa: RUF009

    @classmethod
    def of(cls, grids: Sequence[Grid], left: Sequence[Left]) -> "Cost":
        cost, chains = cls(), list[Chain]()
        for grid, own in zip(grids, left, strict=True):
            if own.singles or own.fusions:
                chains += cost._add_grid(grid, own)
        study = grids[0].study
        streams = streamed(study, (config for grid in grids for config in grid.configs))
        cost._add_features(study, chains, {study.chain_of(config).key for config in streams})
        cost.nodes += stream_bytes(study, streams) if chains else 0
        cost.seconds += START if cost.seconds else 0
        return cost

    @property
    def stored(self) -> int:
        """The bytes that must stay in Ray's object store, which spills to disk when it is full."""
        return self.features.total() + self.scores

    @property
    def memory(self) -> int:
        return START_BYTES + self.stored + self.nodes + self.largest.size

    def _add_features(self, study: Study, chains: Sequence[Chain], streams: Set[str]) -> None:
        """Each distinct beginning of a chain is computed once, for every image in use.

        It is kept too, but for the probes of the chains whose keys are in `streams`.
        """
        seen, inputs = set(), study.inputs
        for chain in sorted(chains, key=lambda chain: chain.key in streams):
            kept = inputs.enrolling_images if chain.key in streams else inputs.used_images
            while chain.links and chain.key not in seen:
                seen.add(chain.key)
                link, (taken, given) = chain.links[-1], chain.layouts[-2:]
                seconds = 0 if link.own else STEPS[link.name].seconds(taken, **link.params)
                seconds += COPY * (taken.size + 2 * given.size)
                self.seconds += len(inputs.used_images) * seconds
                self.features[str(chain.name)] += 8 * len(kept) * given.size
                chain = chain.shortened()

    def _add_grid(self, grid: Grid, left: Left) -> list[Chain]:
        """Returns the chains that the work needs. The first repeat stands for every repeat."""
        study, repeats = grid.study, len(grid.study.inputs.repeats)
        first = [scenario for scenario in grid.scenarios if scenario.repeat == 0]
        trials = [len(scenario.named.trials) for scenario in first]
        scored = Counter(left.singles)
        if left.fusions:
            best, parts = study.experiment.fusion.best_members, len(study.inputs.design.parts)
            members = [(own := grid.by_method[name], len(own[:best])) for name in grid.members]
            for configs, count in members:  # those that are fused are scored once more
                scored.update(dict.fromkeys(configs, left.fusions * count / len(configs)))
            self.scores = max(self.scores, 8 * sum(count for _, count in members) * max(trials))
            each_row = mean(seconds_per_fusion_row(count, parts) for count in trials)
            self.seconds += left.fusions * grid.fusion_rows * each_row
        self.seconds += repeats * sum(trials) * TRIAL * sum(left.singles.values())
        each_trial = WINNER if study.inputs.design.has_gallery else PAIR_WINNER
        self.seconds += repeats * sum(trials) * each_trial * (len(grid.by_method) + 2)

        shares = {c: share for c, share in scored.items() if c.matcher}  # no score files
        for matchups in zip(*(scenario.matchups for scenario in first), strict=True):
            self._add_fits(grid, shares, matchups)
            for config, share in shares.items():
                self._add_matching(study, config, repeats * share, matchups)
        return [study.chain_of(config) for config in shares]

    def _add_fits(
        self, grid: Grid, shares: Mapping[Config, float], matchups: Sequence[Matchup]
    ) -> None:
        study, roles, repeats = grid.study, matchups[0].roles, len(grid.study.inputs.repeats)
        largest, fits = largest_dims(grid.configs), dict[Config, float]()
        for c, share in shares.items():
            if study.methods[c.method].learns:
                fit = fit_serving(c, study.methods[c.method].nested, largest)
                fits[fit] = max(fits.get(fit, 0), min(share, 1))
        probes = [len(matchup.probes) for matchup in matchups]
        projected, nodes = len(roles.gallery) + len(roles.cohort) + sum(probes), 0
        trainings = len({s.matchups[0].roles.train.tobytes() for s in grid.scenarios})
        moments: dict[str, tuple[str | None, int]] = {}  # methods on one chain share them
        for fit, share in fits.items():
            size = study.chain_of(fit).layout.size
            seconds, values = _fitting(study, fit, len(roles.train))
            if folds := shared_folds(study.methods[fit.method], roles, size):
                seconds -= (1 - 1 / len(folds)) * PRODUCT * len(roles.train) * size**2 / 2
                moments[study.chain_of(fit).key] = fit.features, repeats * moments_bytes(size)
            self.seconds += share * trainings * (TASK + seconds)
            self.seconds += share * repeats * projected * size * (COPY + PRODUCT * (fit.dim or 1))
            nodes += 8 * projected * study.feature_count(fit)
            what = f"Fitting {fit.title()} on {len(roles.train):,} images of {size:,} values"
            remedy = "Set a smaller preprocess.size, or train on fewer images."
            self._demand(8 * values, what, remedy)
        for name, size in moments.values():
            self.features[str(name)] += size
        self.nodes = max(self.nodes, nodes, min(repeats * nodes, KEPT_BYTES))

    def _add_matching(
        self, study: Study, config: Config, times: float, matchups: Sequence[Matchup]
    ) -> None:
        roles, width = matchups[0].roles, study.feature_count(config)
        gallery, subjects = len(roles.gallery), len(roles.subjects)
        probes = [len(matchup.probes) for matchup in matchups]
        if config.strategy != "concat":  # it adds one column to what the smaller dimensions matched
            width //= config.dim or 1
        method = study.methods[config.method]
        held = width if method.implementation else 0  # only a fit shows what a user's class gives
        seconds = TASK + 2 * COPY * width * (gallery + sum(probes))
        if (pairs := matchups[0].pairs) is not None:
            seconds += PAIR_VALUE * width * len(pairs)
            values = held * probes[0]
        elif MATCHERS[str(config.matcher)].is_distance:
            seconds += sum(probes) * gallery * (PRODUCT * width + COPY)
            # Features that are not projected are compared in pieces.
            values = gallery * held + max(probes) * (gallery if method.learns else subjects)
        else:
            seconds += PRODUCT * width * (gallery**2 / 2 + subjects * (gallery + sum(probes)))
            seconds += SVM * subjects * gallery**2
            values = gallery * (gallery + subjects + held)
        self.seconds += times * seconds
        if 8 * values > self.largest.size:
            remedy = "Use fewer features, enrol fewer images, or split the probes into sets."
            self._demand(8 * values, f"Matching with {config.title()}", remedy)

    def _demand(self, size: int, what: str, remedy: str) -> None:
        self.largest = max(self.largest, Demand(size, what, remedy))


def _fitting(study: Study, fit: Config, images: int) -> tuple[float, int]:
    """The seconds that one fit takes, and the values that it holds."""
    method, layout = study.methods[fit.method], study.chain_of(fit).layout
    values, side = images * layout.size, min(images, layout.size)
    if not method.implementation:  # a user's class may need no more than its input
        return values * (COPY + PRODUCT * side), values
    if method.needs_images:
        rounds = 1 if method.nested else CSA_ROUNDS
        return values * (COPY * (2 + rounds) + PRODUCT * layout.shape[1]), values
    seconds = values * (3 * COPY + PRODUCT * (side / 2 + (fit.dim or 0)))
    if len(layout.shape) == 1 and side >= LARGE and not method.supervised:  # only the leading axes
        return seconds + EIGEN * LARGE * side**2 / 2, values + 2 * side**2
    return seconds + EIGEN * side**3, values + 4 * side**2
