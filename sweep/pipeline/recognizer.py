"""A row of the results as an object that scores new images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sweep.arrays import Floats
from sweep.datasets.dataset import load_faces
from sweep.datasets.scale import Scale
from sweep.datasets.settings import Preprocess
from sweep.errors import SweepError
from sweep.metrics.norms import fuse
from sweep.pipeline.chains import Chain
from sweep.pipeline.selection import Selection
from sweep.pipeline.stages import Enrolled, project
from sweep.pipeline.tasks import perform
from sweep.storage.configs import Config, System

if TYPE_CHECKING:
    import pandas as pd

Images = Sequence[str | PathLike[str] | NDArray[Any]] | NDArray[Any]


@dataclass(frozen=True)
class Member:
    config: Config
    chain: Chain
    basis: Any  # None for a method that learns nothing
    enrolled: Enrolled
    norm: tuple[float, float]

    def features(self, items: Floats) -> Floats:
        items = self.chain.apply(items)
        if self.basis is None:
            return items.reshape(len(items), -1)
        return project([self.basis], [Selection.of(items, np.arange(len(items)))])[0]


@dataclass(frozen=True, repr=False)
class Recognizer:
    """A configuration or fusion, fitted on one repeat's gallery. It needs no Ray, and pickles.

    Attributes:
        subjects: the enrolled subjects.
        threshold: the score at the EER on dev. A claim at or above it is accepted.
    """

    system: System
    members: Sequence[Member]
    preprocess: Preprocess
    scale: Scale
    subjects: Sequence[str]
    threshold: float

    def __repr__(self) -> str:
        return f"<Recognizer {self.system.title()}; {len(self.subjects)} subjects>"

    def scores(
        self,
        images: Images = (),
        eyes: ArrayLike | None = None,
        embeddings: Mapping[str, ArrayLike] | None = None,
    ) -> "pd.DataFrame":
        """A row for each image and a column for each subject. Higher means more alike.

        Args:
            images: files, or 2-D arrays (integers by their bit depth, or floats from 0 to 1).
                They get the sweep's preprocessing.
            eyes: (images, 4), x and y of each eye, if the sweep aligned its faces.
            embeddings: (images, features) for each member that is a file of embeddings.
        """
        import pandas as pd

        inputs = images, None if eyes is None else np.asarray(eyes), embeddings or {}
        return pd.DataFrame(perform(self._scores, "Scoring", *inputs), columns=list(self.subjects))

    def rank(self, images: Images = (), top: int = 5, **inputs: Any) -> "pd.DataFrame":
        """The `top` subjects of each image, in columns from 1. Takes what `scores` takes."""
        import pandas as pd

        order = np.argsort(-self.scores(images, **inputs).to_numpy(), axis=1, kind="stable")[
            :, :top
        ]
        return pd.DataFrame(np.array(self.subjects)[order], columns=range(1, order.shape[1] + 1))

    def predict(self, images: Images = (), **inputs: Any) -> list[str]:
        """The likeliest subject for each image."""
        return self.rank(images, 1, **inputs)[1].tolist()

    def _scores(
        self, images: Images, eyes: Any, embeddings: Mapping[str, ArrayLike]
    ) -> NDArray[np.float64]:
        faces, matrices = None, []
        for member in self.members:
            if (source := member.chain.source) is None:
                faces = faces or load_faces(images, self.preprocess, eyes, self.scale)
                items = faces.take(slice(None))
            elif source in embeddings:
                items = np.atleast_2d(np.asarray(embeddings[source], np.float64))
            else:
                raise SweepError(
                    f"Give the images' embeddings too: embeddings={{'{source}': array}}."
                )
            if items.shape[1:] != (shape := member.chain.layouts[0].shape):
                raise SweepError(
                    f"The sweep's inputs had the shape {shape}, not {items.shape[1:]}."
                )
            scores = member.enrolled.scores(member.features(items), None, [member.config])
            matrices.append(next(scores)[1])
        if len({matrix.shape for matrix in matrices}) > 1:
            raise SweepError("Give one row of embeddings for each image.")
        return fuse(matrices, [member.norm for member in self.members], self.system.weights)
