"""Taking probes from pixels to scores a few at a time, so that their features are never stored.

That pays where each image is matched about once. Elsewhere the features are stored and shared, but
are still matched in the same pieces, so both ways give the same scores to the last bit.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sweep.arrays import Floats
from sweep.metrics.trials import Trials
from sweep.pipeline.chains import Chain
from sweep.pipeline.projection import project
from sweep.pipeline.selection import PIECE_ITEMS, Selection
from sweep.protocol.scenario import Roles
from sweep.storage.configs import Config

if TYPE_CHECKING:  # workers import this module, and need no more than they are sent
    from sweep.pipeline.study import Study

LARGEST_GALLERY = 1024  # images; reading a larger one's templates for each piece would be slow
LARGEST_ITEM = 2**18  # values
MOST_USES = 1.25  # of an image on average, each of which computes its features again
MOST_BYTES = 15 * 10**8  # of what is stored in place of the features


def is_matched_in_pieces(study: "Study", config: Config, roles: Roles) -> bool:
    """This decides the scores' last bits, so it never depends on the rest of the grid.

    Users' classes are left out, as they may be slow to set up for each piece.
    """
    chain = study.chain_of(config)
    return (
        bool(chain.links)
        and 0 < len(roles.gallery) <= LARGEST_GALLERY
        and study.is_built_in(config.method)
        and not any(link.own for link in chain.links)
        and max(layout.size for layout in chain.layouts) <= LARGEST_ITEM
    )


def streamed(study: "Study", configs: Iterable[Config]) -> set[Config]:
    """Those of the configurations whose probes are streamed."""
    matchups = [m for scenario in study.inputs.design.scenarios for m in scenario.matchups]
    if not matchups:
        return set()
    roles = {matchup.roles for matchup in matchups}
    uses = len(study.inputs.enrolling_images) + sum(len(matchup.probes) for matchup in matchups)
    if uses > MOST_USES * len(study.inputs.used_images):
        return set()
    matched = [config for config in configs if config.matcher]
    fitting = {c for c in matched if all(is_matched_in_pieces(study, c, own) for own in roles)}
    # Features that are stored for some other configuration cost nothing more.
    stored = {study.chain_of(config).key for config in matched if config not in fitting}
    chosen = {config for config in fitting if study.chain_of(config).key not in stored}
    return chosen if stream_bytes(study, chosen) <= MOST_BYTES else set()


def working_bytes(chain: Chain) -> int:
    return 16 * PIECE_ITEMS * sum(layout.size for layout in chain.layouts)


def stream_bytes(study: "Study", configs: Collection[Config]) -> int:
    """Roughly, of the bases and templates that every task reads, and of all the scores."""
    scenarios, axes, templates = study.inputs.design.scenarios, Counter[Any](), Counter[Any]()
    for c in configs:
        fit = c.method, c.params, (chain := study.chain_of(c)).key
        if not study.methods[c.method].needs_images:
            axes[fit] = max(axes[fit], chain.layout.size * (c.dim or 0))
        matcher = fit, c.matcher, c.kernel, c.c, c.strategy == "concat" and c.dim
        templates[matcher] = max(templates[matcher], study.feature_count(c))
    galleries = [len(r.gallery) for r in {m.roles for s in scenarios for m in s.matchups}]
    scores = len(configs) * sum(len(scenario.named.trials) for scenario in scenarios)
    return 8 * (len(galleries) * axes.total() + sum(galleries) * templates.total() + scores)


class Matcher(NamedTuple):
    """Configurations that were enrolled together, with all that comes before their scores."""

    configs: Sequence[Config]
    chain: Chain
    basis: Any  # None for a method that learns nothing
    enrolled: Any


def stream(source: Selection, matchers: Sequence[Matcher]) -> dict[Config, Floats]:
    """Each configuration's scores (probes, subjects) of some images, or of their embeddings."""
    pieces = [dict(_scores(items, matchers, 0)) for items in source.pieces(PIECE_ITEMS)]
    return {config: np.concatenate([own[config] for own in pieces]) for config in pieces[0]}


def _scores(
    items: Floats, matchers: Sequence[Matcher], depth: int
) -> Iterator[tuple[Config, Floats]]:
    """For matchers whose chains begin with the same `depth` steps, which gave the items."""
    features = {None: Selection.pieces_of(items, len(items))}  # by basis
    further: dict[str, list[Matcher]] = {}
    for matcher in matchers:
        if links := matcher.chain.links[depth:]:
            further.setdefault(links[0].key, []).append(matcher)
            continue
        if (basis := matcher.basis) not in features:
            [[projected]] = project([basis], [features[None]])
            features[basis] = Selection.pieces_of(projected, len(items))
        yield from matcher.enrolled.scores(features[basis], None, matcher.configs)
    for sharing in further.values():
        yield from _scores(sharing[0].chain.links[depth].apply(items), sharing, depth + 1)


class StreamedScores(NamedTuple):
    """Takes the place of a `Matching`. `runs` are what `stream` gave, in the probes' order."""

    configs: Sequence[Config]
    runs: Sequence[Any]

    def vectors(self, trials: Trials) -> Iterator[tuple[Config, Floats]]:
        for config in self.configs:
            cells = np.concatenate([run[config].ravel() for run in self.runs])
            yield config, cells.take(trials.order)
