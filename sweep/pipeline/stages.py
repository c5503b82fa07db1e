"""The steps from pixels to rows. Each is a plain function of values, and runs as one task."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from sweep.arrays import Floats, Indices
from sweep.datasets.pixels import Pixels
from sweep.errors import SweepError
from sweep.matching import MATCHERS
from sweep.matching.base import Enrolment
from sweep.matching.strategies import Scorer, View
from sweep.methods import Method
from sweep.metrics.names import Measures
from sweep.metrics.norms import fit_norm, normalise
from sweep.metrics.search import measure, search
from sweep.metrics.simplex import WEIGHT_NAMES
from sweep.metrics.trials import Part, Trials
from sweep.storage.blocks import Block
from sweep.storage.configs import Config
from sweep.storage.rows import block_weights, encode_block

Scores = Mapping[Config, Floats]


def perform(stage: Callable[..., Any], what: str, *inputs: Any) -> Any:
    """Run a stage, and name what it was working on if it fails."""
    try:
        with _one_thread(), np.errstate(all="ignore"):  # scores are checked for NaN instead
            return stage(*inputs)
    except SweepError:
        raise
    except Exception as error:
        raise SweepError(f"{what} failed: {type(error).__name__}: {error}") from error


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    return ThreadpoolController()


def _one_thread() -> Any:
    """BLAS rounds differently with more threads, and the other cores have their own tasks."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


@dataclass(frozen=True)
class Basis:
    """A fitted transformer. Embeddings need none."""

    method: Method
    transformer: Any

    def features(self, pixels: Pixels, rows: Indices) -> Floats:
        return _features([self], pixels, rows)[0]

    def batch_size(self, pixels: Pixels) -> int:
        if (
            self.method.flat
        ):  # some transformers, such as NMF, let a batch's images affect each other
            return 1
        return 1 + self.transformer.batch_pixels // pixels.codes[0].size

    def transform(self, images: Floats) -> Floats:
        if self.transformer is None:
            return images.reshape(len(images), -1)
        features = self.transformer.transform(images.reshape(1, -1) if self.method.flat else images)
        features = features.toarray() if hasattr(features, "toarray") else features
        return np.asarray(features, np.float64).reshape(len(images), -1)


def _features(bases: Sequence[Basis], pixels: Pixels, rows: Indices) -> list[Floats]:
    """For several bases of one method, which share the work of expanding the pixels."""
    size, found = bases[0].batch_size(pixels), []
    for start in range(0, len(rows), size):
        images = pixels.take(rows[start : start + size])
        found.append([basis.transform(images) for basis in bases])
    return [np.concatenate(batches) for batches in zip(*found, strict=True)]


@dataclass(frozen=True)
class Roles:
    """The rows that a basis and its matchers learn from."""

    train: Indices
    train_labels: Indices
    gallery: Indices
    gallery_labels: Indices

    @property
    def gallery_trains(self) -> bool:
        return np.array_equal(self.train, self.gallery)


def fit(method: Method, prototype: Any, config: Config, pixels: Pixels, roles: Roles) -> Basis:
    """Fit a built-in method, or a copy of a user's `prototype`."""
    if not method.transformer and prototype is None:
        return Basis(method, None)
    from sklearn.base import clone

    transformer = resolve_name(method.transformer)() if prototype is None else clone(prototype)
    dimension = {method.dim_param: config.dim} if method.dim_param else {}
    transformer.set_params(**json.loads(config.params), **dimension)
    images, extras = pixels.take(roles.train), {}
    if method.sees_gallery and not roles.gallery_trains:
        extras = {"gallery": pixels.take(roles.gallery), "gallery_labels": roles.gallery_labels}
    with _one_thread():  # again, for the libraries that were just loaded
        transformer.fit(
            images.reshape(len(images), -1) if method.flat else images, roles.train_labels, **extras
        )
    return Basis(method, transformer)


def report_fit(basis: Basis, pixels: Pixels, roles: Roles) -> dict[str, Any]:
    """What a plan cannot know of a method before it is fitted."""
    fitted = basis.transformer
    if not basis.method.nested:
        return {"most": basis.features(pixels, roles.train[:1]).shape[1]}
    facts = {"most": int(fitted.max_components_)}
    if hasattr(fitted, "picks_"):
        return facts | {"picks": fitted.picks_.tolist(), "criterion": fitted.criterion_.tolist()}
    return facts


def project(
    pixels: Pixels, probes: Mapping[str, Indices], *bases: Basis
) -> list[dict[str, Floats]]:
    """Each basis's features of each probe set."""
    by_set = [_features(bases, pixels, rows) for rows in probes.values()]
    return [dict(zip(probes, features, strict=True)) for features in zip(*by_set, strict=True)]


@dataclass(frozen=True)
class Enrolled:
    """The gallery, enrolled for some configurations that share a basis and a matcher."""

    scorer: Scorer
    views: dict[Config, View]

    def matrices(
        self, features: Floats, configs: Sequence[Config]
    ) -> Iterator[tuple[Config, Floats]]:
        wanted = {self.views[config]: config for config in configs}
        for view, matrix in self.scorer.scores(features, wanted):
            if not np.isfinite(matrix).all():
                raise SweepError(
                    f"{wanted[view].config_id} gave a NaN or infinite score. Look for blank images "
                    "or features, or leave this configuration out."
                )
            yield wanted[view], matrix


def enrol(configs: Sequence[Config], basis: Basis, pixels: Pixels, roles: Roles) -> Enrolled:
    gallery = basis.features(pixels, roles.gallery)
    training = gallery if roles.gallery_trains else basis.features(pixels, roles.train)
    nested, first = basis.method.nested, configs[0]
    views = {c: View(str(c.strategy), c.dim or 1 if nested else 1) for c in configs}
    options = {"kernel": first.kernel, "c": first.c} if first.kernel else {}
    scorer = Scorer(
        partial(resolve_name(MATCHERS[str(first.matcher)]), **options),
        Enrolment(gallery, roles.gallery_labels, training),
        views.values(),
        length=gallery.shape[1] // (basis.transformer.n_components_ if nested else 1),
        eigenvalues=basis.transformer.eigenvalues_ if basis.method.columns else None,
    )
    return Enrolled(scorer, views)


@dataclass(frozen=True)
class Given:
    """Stands in for `Enrolled` where the scores came from elsewhere, as the features."""

    def matrices(
        self, features: Floats, configs: Sequence[Config]
    ) -> Iterator[tuple[Config, Floats]]:
        yield configs[0], features


def score(
    configs: Sequence[Config],
    probe_set: str,
    trials: Trials,
    enrolled: Enrolled | Given,
    projected: Sequence[Mapping[str, Floats]],
    place: int,
) -> Scores:
    """Score vectors, in the order of the trials."""
    return dict(_vectors(configs, trials, enrolled, projected[place][probe_set]))


def _vectors(
    configs: Sequence[Config], trials: Trials, enrolled: Enrolled | Given, features: Floats
) -> Iterator[tuple[Config, Floats]]:
    for config, matrix in enrolled.matrices(features, configs):
        yield config, matrix.ravel()[trials.order]


def single_rows(
    block: Block,
    configs: Mapping[str, Config],
    measures: Measures,
    trials: Mapping[str, Trials],
    enrolled: Enrolled | Given,
    projected: Sequence[Mapping[str, Floats]],
    place: int,
) -> pa.Buffer:
    """The file of a block of one repeat. Scores are measured where they are made, then dropped."""
    measured = _empty_columns(block, measures)
    places = {configs[label]: index for index, label in enumerate(block.axes["config"])}
    for index, name in enumerate(block.axes["probe_set"]):
        for config, vector in _vectors(
            list(places), trials[name], enrolled, projected[place][name]
        ):
            for number, part in enumerate(trials[name].parts):
                found = measure(vector[None, part.span], part, measures)
                _fill(
                    measured,
                    (0, 0, index, number, slice(places[config], places[config] + 1)),
                    part,
                    found,
                )
    return encode_block(block, configs, measured)


def fusion_rows(
    block: Block,
    configs: Mapping[str, Config],
    measures: Measures,
    parts: Sequence[Part],
    *scored: Scores,
) -> pa.Buffer:
    """The file of a block of one repeat and probe set."""
    vectors = {config: vector for scores in scored for config, vector in scores.items()}
    choices = [block.axes[name] for name in WEIGHT_NAMES if name in block.axes]
    members = [vectors[configs[label]] for labels in choices for label in labels]
    measured, weights = _empty_columns(block, measures), block_weights(block)
    norms = [
        [fit_norm(norm, vector[parts[0].span]) for vector in members] for norm in block.axes["norm"]
    ]
    for number, part in enumerate(parts):
        scores = np.empty((len(members), part.n_genuine + part.n_impostor))
        for index, fitted in enumerate(norms):
            for vector, norm, row in zip(members, fitted, scores, strict=True):
                normalise(vector[part.span], norm, out=row)
            found = search(scores, list(map(len, choices)), weights, part, measures)
            _fill(measured, (0, 0, 0, number, index), part, found)
    return encode_block(block, configs, measured)


def _empty_columns(block: Block, measures: Measures) -> dict[str, NDArray[Any]]:
    counts = {name: np.empty(block.shape, np.int64) for name in ("n_genuine", "n_impostor")}
    return {name: np.empty(block.shape) for name in measures.columns} | counts


def _fill(
    columns: dict[str, NDArray[Any]],
    where: tuple[Any, ...],
    part: Part,
    found: Mapping[str, Floats],
) -> None:
    for name, values in {
        **found,
        "n_genuine": part.n_genuine,
        "n_impostor": part.n_impostor,
    }.items():
        columns[name][where] = values
