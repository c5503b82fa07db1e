"""An experiment with its data and code loaded. Nothing here starts any work."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from sweep.arrays import Floats
from sweep.console import notice
from sweep.datasets.pixels import Pixels
from sweep.digest import digest
from sweep.errors import SweepError
from sweep.experiment.schema import Experiment
from sweep.features import Layout, Misfit
from sweep.methods import Method
from sweep.own_code.transformers import OwnTransformer
from sweep.pipeline.chains import Chain, layouts_of, links_of
from sweep.pipeline.inputs import Inputs
from sweep.pipeline.own import OwnMethod, load_own, method_key
from sweep.pipeline.selection import Selection
from sweep.storage.configs import PLAIN, Config

Variants = tuple[list[Chain], str | None]


@dataclass(frozen=True)
class Study:
    """An experiment, its inputs, and the methods and chains of steps that it names."""

    experiment: Experiment
    inputs: Inputs
    own: Mapping[str, OwnTransformer]  # users' classes, by the keys of their settings
    notices: list[str] = field(default_factory=list)
    _known_variants: dict[tuple[str | None, str | None], Variants] = field(default_factory=dict)

    @classmethod
    def load(cls, experiment: Experiment) -> Self:
        own = load_own(experiment)  # first, as it is quick to refuse
        return cls(experiment, Inputs.load(experiment), own)

    @cached_property
    def methods(self) -> dict[str, Method]:
        """What each table of `[methods]` takes and gives."""
        methods = {name: own.describe(name) for name, own in self.experiment.methods.items()}
        for name, method in methods.items():
            if own := self.own.get(method_key(name)):
                methods[name] = replace(method, needs_images=own.wants_images)
        return methods

    def learner(self, name: str) -> Method | OwnMethod:
        """What fits a method's basis."""
        if own := self.own.get(method_key(name)):
            return OwnMethod(own, self.experiment.methods[name].dim_param)
        return self.methods[name]

    def is_built_in(self, name: str) -> bool:
        """False for a method that is a user's class."""
        return method_key(name) not in self.own

    def source(self, name: str | None) -> Pixels | Floats:
        """A method's embeddings, or with None the images."""
        if name is not None:
            return self.inputs.embeddings[name]
        assert self.inputs.dataset and self.inputs.dataset.pixels
        return self.inputs.dataset.pixels

    @cached_property
    def chains(self) -> dict[str, dict[tuple[str | None, str], Chain]]:
        """The chains that each method takes, by their `features` and `feature_params`."""
        methods = [name for name, own in self.experiment.methods.items() if not own.scores]
        return {name: {(c.name, c.params): c for c in self._chains_for(name)} for name in methods}

    def chain_of(self, config: Config) -> Chain:
        return self.chains[config.method][config.features, config.feature_params]

    def feature_count(self, config: Config) -> int:
        """Roughly how many features a fit or a configuration gives."""
        method, layout = self.methods[config.method], self.chain_of(config).layout
        if not config.dim:
            return layout.size
        per_dim = layout.shape[0] if method.columns else config.dim if method.needs_images else 1
        return config.dim * per_dim

    def origins(self, generations: Mapping[str, str]) -> dict[str, str]:
        """For each `Config.lineage`, a digest of its users' code, embeddings or score files.

        Args:
            generations: for users' classes, marks that change with the files that they read.
        """
        origins = {}
        for name, settings in self.experiment.methods.items():
            common = [self.inputs.fingerprints[name]] if name in self.inputs.fingerprints else []
            common += [settings.method] if settings.method not in (None, name, "raw") else []
            for chain in self.chains.get(name, {None: None}).values():
                classes = (
                    [link.own.transformer for link in chain.links if link.own] if chain else []
                )
                classes += filter(None, [self.own.get(method_key(name))])
                parts = common + [c.fingerprint + generations.get(c.where, "") for c in classes]
                if parts:
                    lineage = Config(name, features=chain.name if chain else None).lineage
                    origins[lineage] = digest(parts) if parts[1:] else parts[0]
        return origins

    def tell(self, message: str) -> None:
        """Give a notice once, however many sizes and chains it applies to."""
        if message not in self.notices:
            self.notices.append(message)
            notice(message)

    def _chains_for(self, name: str) -> list[Chain]:
        """A chain that does not fit the method is refused if it was named, and else skipped."""
        settings, chains = self.experiment.methods[name], []
        source = name if settings.embeddings else None
        for chain in settings.features or ([None] if source else self.experiment.features):
            variants, misfit = self._variants(chain, source)
            if misfit and settings.features and not variants:
                raise SweepError(f"methods.{name} cannot take the features '{chain}': {misfit}.")
            if misfit:
                self.tell(
                    f"Left out {'some of ' * bool(variants)}the features '{chain}': {misfit}."
                )
            chains += variants
        if not self.methods[name].needs_images:
            return chains
        vectors = [chain for chain in chains if len(chain.layout.shape) == 1]
        if vectors and (settings.features or settings.embeddings):
            what = "embeddings are" if settings.embeddings else f"'{vectors[0].name}' gives"
            raise SweepError(
                f"methods.{name} needs images, and {what} vectors. Use pca, lda or raw for those."
            )
        if vectors and len(vectors) == len(chains):
            self.tell(f"Left out {name}, which needs images, as every chain gives vectors.")
        return [chain for chain in chains if len(chain.layout.shape) == 2]

    def _variants(self, name: str | None, source: str | None) -> Variants:
        """A chain's variants that can run on the source, and why any other cannot."""
        if (name, source) not in self._known_variants:
            steps = self.experiment.features[name] if name else []
            layout, sample = self._layout(source), partial(self._sample, source)
            # Untouched embeddings have one `config_id`, so they need one value of `features`.
            shown = None if source and name == PLAIN and not steps else name
            chains, reason = [], None
            for links in links_of(name or "", steps, self.own):
                try:
                    chains.append(Chain(shown, source, links, layouts_of(links, layout, sample)))
                except Misfit as misfit:
                    reason = reason or str(misfit)
            self._known_variants[name, source] = chains, reason
        return self._known_variants[name, source]

    def _layout(self, source: str | None) -> Layout:
        items = self.source(source)
        if isinstance(items, np.ndarray):
            return Layout(items.shape[1:], bool(items.min() < 0))
        return Layout(items.shape[1:], self.experiment.preprocess.standardize)

    def _sample(self, source: str | None) -> Floats:
        train = self.inputs.design.scenarios[0].matchups[0].roles.train
        return Selection.of(self.source(source), train[[0, -1]]).take()
