"""Spelling out an experiment's configurations, less those that its data cannot give."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Any

import numpy as np

from sweep.digest import canonical_json
from sweep.errors import SweepError, some
from sweep.experiment.own_classes import combinations
from sweep.matching import MATCHERS
from sweep.methods import Training
from sweep.metrics.simplex import finest_step, simplex_size
from sweep.pipeline.chains import Chain
from sweep.pipeline.grid import Grid
from sweep.pipeline.study import Study
from sweep.storage.configs import Config

MAX_CONFIGS = 200_000
MAX_ROWS = 10**11


def grids_of(study: Study) -> list[Grid]:
    """One for each enrolment size. Refuses a sweep that is empty or past the limits."""
    grids = []
    for enrol in dict.fromkeys(case.enrol for case in study.inputs.cases):
        grid, configs = Grid(study, enrol, []), list[Config]()
        for name in study.experiment.methods:
            configs += islice(_configs_of(name, grid), MAX_CONFIGS + 1 - len(configs))
            if len(configs) > MAX_CONFIGS:
                raise SweepError(
                    f"With methods.{name} the grid passes the limit of {MAX_CONFIGS:,} single "
                    "configurations. Sweep fewer features, dims, params or values of svm.c."
                )
        grids.append(replace(grid, configs=[_told_apart(config, study) for config in configs]))
        grids[-1].require_configs()
    if (rows := sum(grid.fusion_rows for grid in grids)) > MAX_ROWS:
        members, steps = max(len(grid.members) for grid in grids), study.experiment.fusion.steps
        step = finest_step(members, simplex_size(members, steps) * MAX_ROWS // rows)
        coarser = f"fusion.step = {step:g}, which is the finest that fits, or " if step else ""
        raise SweepError(
            f"The grid has {rows:,} fusion rows, and the limit is {MAX_ROWS:,}. "
            f'Use {coarser}fewer dims or fusion.members, such as 10 or "best".'
        )
    return grids


def _configs_of(name: str, grid: Grid) -> Iterator[Config]:
    settings, method = grid.study.experiment.methods[name], grid.study.methods[name]
    if settings.scores:
        yield Config(name)
        return
    defaults = {key: [value] for key, value in method.params.items()}
    for chain in grid.study.chains[name].values():
        dims, matchings = _dims(name, chain, grid), list(_matchings(name, chain, grid))
        features: dict[str, Any] = {"features": chain.name, "feature_params": chain.params}
        for params in map(canonical_json, combinations(defaults | settings.parameter_grid)):
            for matching, strategy, dim in product(matchings, settings.strategies or (), dims):
                yield Config(name, dim, strategy, params=params, **matching, **features)


def _told_apart(config: Config, study: Study) -> Config:
    """A method `pca-2` without a dimension would get the id of `pca` at dimension 2."""
    stem, _, number = config.method.rpartition("-")
    if config.dim or not config.matcher or not number.isdigit() or stem not in study.methods:
        return config
    rest = config.config_id.removeprefix(config.method)
    return replace(config, config_id=f"{config.method}-{rest}")


def _dims(name: str, chain: Chain, grid: Grid) -> Sequence[int | None]:
    settings, method = grid.study.experiment.methods[name], grid.study.methods[name]
    if not settings.dims:
        return [chain.layout.shape[0] if settings.embeddings and not method.learns else None]
    trainings = {
        Training(len(roles.train), int(roles.train_labels.max()) + 1, chain.layout.shape)
        for roles in {m.roles for scenario in grid.scenarios for m in scenario.matchups}
    }
    if method.supervised and any(size.images == size.subjects for size in trainings):
        grid.tell(
            f"Left out {name}, which needs two training images of some subject. Raise "
            "protocol.enrol, or set protocol.train."
        )
        return []
    most = min(map(method.most_dims, trainings)) if method.most_dims else settings.dims[-1]
    if beyond := [dim for dim in settings.dims if dim > most]:
        grid.tell_of_dims(name, beyond, most)
    return [dim for dim in settings.dims if dim <= most]


def _matchings(name: str, chain: Chain, grid: Grid) -> Iterator[dict[str, Any]]:
    """Each way to turn a method's features into scores, as columns of a configuration."""
    study = grid.study
    experiment, has_gallery = study.experiment, study.inputs.design.has_gallery
    for matcher in experiment.methods[name].matchers or ():
        kind = MATCHERS[matcher]
        if not kind.is_distance and not has_gallery:
            study.tell(f"Left out the matcher {matcher}, which needs a gallery: pairs have none.")
            continue
        if not study.methods[name].learns and not _takes(matcher, name, chain, study):
            continue
        options: dict[str, Sequence[Any]] = {"matcher": [matcher]}
        if matcher == "svm":
            options |= {"kernel": experiment.svm.kernels, "c": experiment.svm.c}
        if kind.is_distance and has_gallery:
            options["pooling"] = experiment.methods[name].pooling or ["nearest"]
        for own, (norm, top) in product(combinations(options), _cohort_norms(matcher, study)):
            yield own | {"cohort_norm": norm, "cohort_top": top}


def _cohort_norms(matcher: str, study: Study) -> list[tuple[str, int | None]]:
    if not (cohort := study.experiment.cohort):
        return [("none", None)]
    norms: list[str] = cohort.norms
    if not MATCHERS[matcher].is_distance and {"t", "s"} & set(norms):
        study.tell(
            f"The matcher {matcher} cannot score against a cohort, so it has no t or s norm."
        )
        norms = [norm for norm in norms if norm in ("none", "z")]
    tops = cohort.top or [None]
    return [(norm, top) for norm in norms for top in ([None] if norm == "none" else tops)]


def _takes(matcher: str, name: str, chain: Chain, study: Study) -> bool:
    """Whether a matcher can take a chain's output as it is. If the user asked for it, raises."""
    if MATCHERS[matcher].needs_unsigned and chain.layout.signed:
        what = f"the features '{chain.name}'" if chain.name else "its embeddings"
        reason = f"{matcher} takes no negative values, and {what} may have some"
        if study.experiment.methods[name].features or chain.source:
            raise SweepError(f"methods.{name}: {reason}. Give it a table of its own.")
        study.tell(f"Left out some of {name}: {reason}.")
        return False
    if MATCHERS[matcher].needs_direction and chain.source and not chain.links:
        assert study.inputs.dataset
        used = study.inputs.used_images
        zero = np.sort(used[np.count_nonzero(study.inputs.embeddings[name], axis=1)[used] == 0])
        if len(zero):
            paths = study.inputs.dataset.table["path"].to_pylist()
            raise SweepError(
                f"methods.{name}: {matcher} cannot compare an embedding of only zeros, as those of "
                f"{some(paths[row] for row in zero)} are. Compute them again, leave the images "
                "out, or use euclidean."
            )
    return True
