"""A list of pairs as it was written, and the images that it names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Flags, Indices
from sweep.datasets.files import NameIndex
from sweep.datasets.problems import MOST_NAMED, counted
from sweep.errors import SweepError, some


@dataclass(frozen=True, eq=False)
class PairList:
    file: Path
    names: list[str]  # of the images, each once
    pairs: NDArray[np.int32]  # (pairs, 2) positions in `names`
    genuine: Flags
    fold_names: Sequence[str] = ()
    fold: NDArray[np.int32] | None = None  # of each pair, as a position in `fold_names`

    def locate(self, image_paths: Sequence[str]) -> Indices:
        """The position among the paths of the one image that each name fits."""
        position = {path: at for at, path in enumerate(image_paths)}
        index = NameIndex(list(image_paths) if set(self.names) - position.keys() else [])
        found = {name: [name] if name in position else index.find(name) for name in self.names}
        if missing := [name for name, paths in found.items() if not paths]:
            raise SweepError(
                f"{self.file} names {counted(len(missing), 'image')} that the data lacks: "
                f"{some(missing, MOST_NAMED)}. The data's paths look like {some(image_paths[:2])}. "
                "Add the images, or correct the list."
            )
        for name, paths in found.items():
            if len(paths) > 1:
                raise SweepError(
                    f"The name '{name}' in {self.file} fits several images: {some(paths, 3)}. "
                    "Write each image's folder and extension too."
                )
        return np.array([position[path] for [path] in found.values()], np.int64)
