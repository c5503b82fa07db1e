"""The graph's nodes from images to the features that are matched: bases and projections."""

from collections.abc import Hashable, Iterable, Sequence
from copy import copy
from typing import Any

import numpy as np

from sweep.arrays import Indices
from sweep.digest import digest
from sweep.pipeline import stages
from sweep.pipeline.feature_batches import FeatureBatches
from sweep.pipeline.fits import fit_of, fit_serving, largest_dims
from sweep.pipeline.fold_moments import fit_folds, moments_bytes, moments_of, shared_folds
from sweep.pipeline.image_products import fit_products, suits_products, table_columns, tabulate
from sweep.pipeline.kept import Keeper, Nodes
from sweep.pipeline.projection import Unprojected, project
from sweep.pipeline.selection import Selection
from sweep.pipeline.streaming import is_matched_in_pieces
from sweep.pipeline.study import Study
from sweep.protocol.scenario import Roles, Scenario
from sweep.runner import Handle, Runner
from sweep.storage.configs import Config

BASES_PER_TASK = 8


class Subspaces:
    """A *fit* is the part of a configuration that decides its basis.

    Args:
        configs: all that may be asked for, which fixes the size of the nested methods' fits.
        needs_axes: the bases must be able to project new images, and not only the study's own.
    """

    def __init__(
        self,
        study: Study,
        runner: Runner,
        configs: Iterable[Config],
        keeper: Keeper,
        needs_axes: bool,
    ) -> None:
        self._study, self._runner, self._keeper = study, runner, keeper
        self.features = FeatureBatches(study, runner)
        self._largest = largest_dims(configs)
        self._needs_axes = needs_axes
        self._trainings: set[str] = set()  # the keys of those that were fitted on
        self._tables: dict[str, Handle | None] = {}  # of products; None where none pays
        self._moments: Nodes = {}
        self._bases: Nodes = {}
        self._projections: Nodes = {}

    def apart(self, keeper: Keeper) -> "Subspaces":
        """A copy that shares the features and bases, and no projection."""
        other = copy(self)
        other._keeper, other._projections = keeper, {}
        other._trainings, other._tables = set(), {}
        return other

    def fit_for(self, config: Config) -> Config:
        return fit_serving(config, self._study.methods[config.method].nested, self._largest)

    def family(self, config: Config) -> Config:
        """The same for fits that may share tasks. A user's transformer may be slow, so never."""
        return fit_of(config, None if self._study.is_built_in(config.method) else config.dim)

    def basis(self, config: Config, roles: Roles) -> Handle | None:
        """None for a method that learns nothing."""
        if not self._study.methods[config.method].learns:
            return None
        return self._fitted([self.fit_for(config)], roles)[0]

    def report_fit(self, config: Config, roles: Roles) -> Handle:
        inputs = self._study.methods[config.method], self._select(config, roles.train[:1])
        what = f"Trying {self.fit_for(config).title()}"
        return self._runner.call(stages.report_fit, what, 0, self.basis(config, roles), *inputs)

    def projected(self, config: Config, roles: Roles, rows: Indices) -> Any:
        """These rows' features, as a stage takes them."""
        fit = self.fit_for(config)
        if not self._study.methods[fit.method].learns:
            return self._select(fit, rows, roles)
        self._project([fit], roles, [rows])
        features = self._projections[self._projection_key(fit, roles), digest(rows)]
        if is_matched_in_pieces(self._study, fit, roles):
            return Selection.pieces_of(features, len(rows))
        return features

    def is_cheap_to_project(self, config: Config, scenario: Scenario) -> bool:
        """Whether projecting its probes again costs about what storing their features does."""
        method = self._study.methods[config.method]
        is_built_in = self._study.is_built_in(config.method)
        return is_built_in and method.needs_images and scenario.matchups[0].pairs is None

    def unprojected(self, config: Config, roles: Roles, rows: Indices) -> Any:
        """As `projected`, but features that are not stored are left for the stage to make."""
        fit, name = self.fit_for(config), digest(rows)
        if (self._projection_key(fit, roles), name) in self._projections:
            return self.projected(config, roles, rows)
        key = f"{self._study.chain_of(fit).key} {name}"
        return Unprojected(self.basis(fit, roles), self._select(fit, rows, roles), key)

    def project_ahead(
        self, fit: Config, others: Iterable[Config], roles: Roles, row_sets: Sequence[Indices]
    ) -> None:
        """Project all these rows in one task, for a fit and for `others` of its family."""
        names = list(map(digest, row_sets))

        def is_missing(fit: Config) -> bool:
            basis = self._projection_key(fit, roles)
            return any((basis, name) not in self._projections for name in names)

        if self._study.methods[fit.method].learns and is_missing(fit):
            siblings = (f for f in others if f != fit and self.family(f) == self.family(fit))
            self._project([fit, *filter(is_missing, siblings)][:BASES_PER_TASK], roles, row_sets)

    def _fitted(self, fits: Sequence[Config], roles: Roles) -> list[Handle]:
        """The bases of fits that differ only in size. Those that are new share one task."""
        keys = {fit: self._basis_key(fit, roles) for fit in fits}
        if new := [fit for fit in fits if keys[fit] not in self._bases]:
            size, count = self._item_size(new[0]), len(roles.train)
            stage, *inputs = self._fitting(new, roles)
            self._trainings.add(roles.train_key)
            bases = self._runner.call(stage, f"Fitting {_titles(new)}", 32 * count * size, *inputs)
            needs_images = self._study.methods[new[0].method].needs_images
            for place, fit in enumerate(new):
                axes = 1 if needs_images or stage is fit_products else min(fit.dim or count, count)
                self._keeper.add(self._bases, {keys[fit]: bases.item(place)}, 8 * size * axes)
        return [self._bases[key] for key in keys.values()]

    def _fitting(self, fits: Sequence[Config], roles: Roles) -> tuple[Any, ...]:
        """The stage that gives the fits' bases, and its inputs."""
        first, gallery = fits[0], None
        method = self._study.methods[first.method]
        if folds := shared_folds(method, roles, self._item_size(first)):
            return fit_folds, method, first.dim, [self._moments_of(first, rows) for rows in folds]
        if method.from_products and not self._needs_axes and self._suits_products(first, roles):
            return fit_products, method, first.dim, self._select(first, roles.train)
        if self._learns_from_gallery(first, roles):
            gallery = self._select(first, roles.gallery), roles.gallery_labels
        training = self._select(first, roles.train), roles.train_labels
        return stages.fit, self._study.learner(first.method), fits, *training, gallery

    def _moments_of(self, fit: Config, fold: Indices) -> Handle:
        if (key := (self._study.chain_of(fit).key, digest(fold))) not in self._moments:
            size, items = self._item_size(fit), self._select(fit, fold)
            memory = 24 * len(fold) * size + 2 * moments_bytes(size)
            self._moments[key] = self._runner.call(
                moments_of, f"Fitting {fit.title()}", memory, items
            )
        return self._moments[key]

    def _project(self, fits: Sequence[Config], roles: Roles, row_sets: Sequence[Indices]) -> None:
        bases = [self._projection_key(fit, roles) for fit in fits]
        wanted = {
            name: rows
            for rows in row_sets
            if (bases[0], name := digest(rows)) not in self._projections
        }
        if not wanted:
            return
        widths = sum(self._study.feature_count(fit) for fit in fits)
        size = 8 * sum(map(len, wanted.values())) * widths
        handles = self._runner.call_for_several(
            len(wanted),
            project,
            f"Projecting with {_titles(fits)}",
            2 * size,
            self._fitted(fits, roles),
            [self._select(fits[0], rows, roles) for rows in wanted.values()],
            self._for_products(fits[0], roles) if self._suits_products(fits[0], roles) else None,
        )
        projections = {
            (basis, name): handle.item(place)
            for name, handle in zip(wanted, handles, strict=True)
            for place, basis in enumerate(bases)
        }
        self._keeper.add(self._projections, projections, size)

    def _suits_products(self, fit: Config, roles: Roles) -> bool:
        chain, method = self._study.chain_of(fit), self._study.methods[fit.method]
        is_flat = self._study.is_built_in(fit.method) and not method.needs_images
        count, source = len(roles.train), self._study.source(chain.source)
        is_plain = not chain.links and count <= chain.layout.size
        return is_flat and is_plain and suits_products(source, count)

    def _for_products(self, fit: Config, roles: Roles) -> Selection:
        """The training images, from a table that all repeats share once a second was fitted."""
        chain = self._study.chain_of(fit).key
        if len(self._trainings) > 1 and chain not in self._tables:
            self._tables[chain] = self._tabulated(fit)
        if table := self._tables.get(chain):
            return Selection.of(table, roles.train)
        return self._select(fit, roles.train)

    def _tabulated(self, fit: Config) -> Handle | None:
        inputs = self._study.inputs
        every = (m.roles for scenario in inputs.design.scenarios for m in scenario.matchups)
        trainings = {own.train_key: own.train for own in every if self._suits_products(fit, own)}
        images = np.sort(inputs.used_images)
        if (columns := table_columns(list(trainings.values()), len(images))) is None:
            return None
        memory = len(columns) * (32 * len(images) + 8 * self._item_size(fit))
        what = "Multiplying the images"
        return self._runner.call(tabulate, what, memory, self._select(fit, images), columns)

    def _basis_key(self, fit: Config, roles: Roles) -> Hashable:
        """Repeats that train on the same images share a basis."""
        return fit, roles.key if self._learns_from_gallery(fit, roles) else roles.train_key

    def _projection_key(self, fit: Config, roles: Roles) -> Hashable:
        """All but the rows that decides a projection's bits."""
        return self._basis_key(fit, roles), is_matched_in_pieces(self._study, fit, roles)

    def _learns_from_gallery(self, fit: Config, roles: Roles) -> bool:
        if not self._study.methods[fit.method].sees_gallery:
            return False
        return len(roles.gallery) > 0 and not np.array_equal(roles.train, roles.gallery)

    def _select(self, fit: Config, rows: Indices, matched_with: Roles | None = None) -> Selection:
        items = self.features.select(self._study.chain_of(fit), rows)
        if matched_with and is_matched_in_pieces(self._study, fit, matched_with):
            return items.in_pieces()
        return items

    def _item_size(self, fit: Config) -> int:
        return self._study.chain_of(fit).layout.size


def _titles(fits: Sequence[Config]) -> str:
    return ", ".join(fit.title() for fit in fits)
