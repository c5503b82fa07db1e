"""Small made-up faces on disk, and short ways to load them."""

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from PIL import Image

from sweep.datasets.dataset import load_dataset
from sweep.datasets.settings import Data, Preprocess
from sweep.errors import SweepError

seeded = settings(
    max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)


def face(seed, size=(12, 10)):
    return np.random.default_rng(seed).integers(0, 256, size, dtype=np.uint8)


def save(file, pixels, **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.suffix not in Image.registered_extensions():
        options.setdefault("format", "PNG")
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(file, **options)
    return file


def save_faces(folder, paths, size=(12, 10)):
    for seed, path in enumerate(paths):
        save(folder / path, face(seed, size))
    return folder


def load(path, preprocess=None, **data):
    return load_dataset(Data(path=path, **data), Preprocess(**preprocess or {}))


def refusal(*arguments, **data):
    with pytest.raises(SweepError) as caught:
        load(*arguments, **data)
    return str(caught.value)


def column(dataset, name):
    return dataset.table[name].to_pylist()


def values(dataset):
    return dataset.pixels.take(slice(None))
