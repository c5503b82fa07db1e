"""Users' transformers, in the forms of a built-in method and of a built-in feature step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sweep.arrays import Floats, Indices
from sweep.own_code.transformers import OwnTransformer, load_transformer

if TYPE_CHECKING:  # workers import this module, and have no use for pydantic
    from sweep.experiment.schema import Experiment

BATCH_VALUES = 2**22


def method_key(name: str) -> str:
    return f"methods.{name}"


def step_key(chain: str, place: int) -> str:
    return f"features.{chain}[{place}]"


def own_settings(experiment: "Experiment") -> dict[str, Any]:
    """The settings of each method and step that is a user's class, by its key."""
    found: dict[str, Any] = {method_key(name): own for name, own in experiment.methods.items()}
    for name, chain in experiment.features.items():
        found |= {step_key(name, place): step for place, step in enumerate(chain)}
    return {key: own for key, own in found.items() if own.transformer is not None}


def load_own(experiment: "Experiment", folder: Path | None = None) -> dict[str, OwnTransformer]:
    """Import and check each of them, from `folder` if their files were brought there."""
    loaded = {}
    for key, settings in own_settings(experiment).items():
        first = {name: values[0] for name, values in settings.params.items()}
        if dim_param := getattr(settings, "dim_param", None):
            first[dim_param] = settings.dims[0]
        place, seed = folder or settings.folder, experiment.protocol.seed
        loaded[key] = load_transformer(key, settings.transformer, place, first, dim_param, seed)
    return loaded


def _batch_size(transformer: OwnTransformer, shape: tuple[int, ...]) -> int:
    """One, unless it asks for more: NMF and others let a batch's images affect each other."""
    return 1 + BATCH_VALUES // prod(shape) if transformer.wants_batches else 1


@dataclass(frozen=True)
class OwnBasis:
    transformer: OwnTransformer
    batch_size: int

    def transform(self, items: Floats) -> Floats:
        return self.transformer.transform(_as_wanted(items, self.transformer)).reshape(
            len(items), -1
        )


@dataclass(frozen=True)
class OwnMethod:
    transformer: OwnTransformer
    dim_param: str | None

    def fit_each(
        self,
        items: Floats,
        labels: Indices,
        dims: Sequence[int | None],
        params: Mapping[str, Any],
        gallery: Any,
    ) -> list[OwnBasis]:
        wanted, name = _as_wanted(items, self.transformer), self.dim_param
        settings = ({**params, name: dim} if name else params for dim in dims)
        fitted = (self.transformer.fitted(own, wanted, labels) for own in settings)
        return [OwnBasis(own, _batch_size(own, items.shape[1:])) for own in fitted]


def _as_wanted(items: Floats, transformer: OwnTransformer) -> Floats:
    return items if transformer.wants_images else items.reshape(len(items), -1)


@dataclass(frozen=True)
class OwnStep:
    """A user's feature step. It must learn nothing, so it is fitted on any one image."""

    transformer: OwnTransformer

    def apply(self, stack: Floats, /, **params: Any) -> Floats:
        ready = self.transformer.fitted(params, stack[:1])
        size = _batch_size(ready, stack.shape[1:])
        batches = [ready.transform(stack[at : at + size]) for at in range(0, len(stack), size)]
        outputs = np.concatenate(batches)
        return outputs if outputs.ndim == 3 else outputs.reshape(len(stack), -1)

    def learns(self, two_images: Floats, params: Mapping[str, Any]) -> bool:
        """Whether its result for one image depends on the image that it was fitted on."""
        first, second = (
            self.transformer.fitted(params, image[None]).transform(two_images[:1])
            for image in two_images
        )
        return not np.array_equal(first, second, equal_nan=True)
