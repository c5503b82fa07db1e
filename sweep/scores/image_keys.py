"""Finding a sweep's images among the keys of a file that another program wrote."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sweep.datasets.files import NameIndex, tidy_path
from sweep.datasets.problems import counted
from sweep.errors import SweepError, some


def locate(image_paths: Sequence[str], keys: Sequence[str], file: Path) -> np.ndarray:
    """For each image, the position of the one key that names it. Other keys are ignored.

    A key may have either slash, lack the extension, and lack or add leading folders.
    """
    places: dict[str, list[int]] = {path: [] for path in image_paths}
    inexact: list[int] = []
    for place, key in enumerate(keys):
        places.get(tidy_path(key), inexact).append(place)
    if unnamed := {path for path, found in places.items() if not found}:
        index = NameIndex(list(places))
        for place in inexact:
            fitting = index.find(keys[place])
            if len(fitting) > 1 and unnamed.intersection(fitting):
                raise SweepError(
                    f"The key '{keys[place]}' in {file} fits several images: {some(fitting, 3)}. "
                    "Write each image's folder and extension too."
                )
            for path in unnamed.intersection(fitting):
                places[path].append(place)
    if missing := [path for path, found in places.items() if not found]:
        raise SweepError(
            f"{file} has nothing for {counted(len(missing), 'image')}: {some(missing)}. Its keys "
            f"look like {some(keys, 2)}. Key it by these paths, or leave the images out."
        )
    if repeated := [path for path, found in places.items() if len(found) > 1]:
        raise SweepError(
            f"{file} has more than one key for {counted(len(repeated), 'image')}: "
            f"{some(repeated)}. Keep one for each."
        )
    return np.array([places[path][0] for path in image_paths], np.int64)
