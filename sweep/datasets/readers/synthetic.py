"""Seeded, face-like images under the five conditions of the verification paper.

A face is a head with soft blobs on it: eyes, brows, nose, mouth and patches of skin. Every blob
is a column times a row, so drawing all of them is one small matrix product.
"""

from typing import Annotated, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from sweep.datasets.arrow import arrow_array
from sweep.section import Section

CONDITIONS = ("expression", "frontal", "illumination", "occlusion", "rotation")  # natural order
MAX_PIXELS = 4_000_000_000
MAX_IMAGES = 1_000_000

# Centre x and y, half-width, half-height and brightness of the average face's features, on axes
# from -1 to 1. Each is drawn twice, mirrored about the middle.
FEATURES = np.array(
    [
        [0.33, -0.20, 0.13, 0.06, -0.42],  # eye
        [0.34, -0.38, 0.17, 0.04, -0.30],  # brow
        [0.00, 0.47, 0.16, 0.05, -0.14],  # middle of the mouth
        [0.20, 0.46, 0.10, 0.04, -0.20],  # corner of the mouth
        [0.09, 0.21, 0.06, 0.04, -0.24],  # nostril
        [0.00, 0.02, 0.07, 0.20, 0.06],  # ridge of the nose
        [0.42, 0.12, 0.18, 0.16, 0.06],  # cheek
        [0.30, -0.90, 0.50, 0.26, -0.30],  # hair
    ]
)
X, Y, WIDTH, HEIGHT, BRIGHTNESS = range(5)
EYE, BROW, MOUTH, MOUTH_CORNER = range(4)
SKIN_PATCHES = 24

Shots = Annotated[int, Field(ge=0, le=1000)]
Side = Annotated[int, Field(ge=8, le=1024)]


class Synthetic(Section):
    """How many synthetic faces to draw. A condition's key gives its images per subject."""

    subjects: int = Field(40, ge=2, le=100_000)
    size: tuple[Side, Side] = (56, 52)
    seed: int = Field(0, ge=0)
    frontal: Shots = 12
    illumination: Shots = 4
    rotation: Shots = 4
    expression: Shots = 4
    occlusion: Shots = 4

    @model_validator(mode="after")
    def _stay_within_limits(self) -> Self:
        images = self.subjects * sum(getattr(self, condition) for condition in CONDITIONS)
        if not images:
            raise ValueError("every condition has 0 images; give one of them some")
        if images > MAX_IMAGES or images * self.size[0] * self.size[1] > MAX_PIXELS:
            raise ValueError(
                f"{images:,} images of {self.size[0]} x {self.size[1]} are past the limit of "
                f"{MAX_IMAGES:,} images and {MAX_PIXELS:,} pixels; lower subjects or size"
            )
        return self


def generate(settings: Synthetic) -> tuple[pa.Table, np.ndarray]:
    """The table (path, subject, condition, shot) and the uint8 images, in natural order of path.

    An image depends only on the seed, the size and its own path, so that a larger set contains
    a smaller one.
    """
    rows: dict[str, list[object]] = {"path": [], "subject": [], "condition": [], "shot": []}
    per_subject = sum(getattr(settings, condition) for condition in CONDITIONS)
    images = np.empty((settings.subjects * per_subject, *settings.size), np.uint8)
    for subject in range(1, settings.subjects + 1):
        person = _Person(np.random.default_rng([settings.seed, subject]))
        for number, condition in enumerate(CONDITIONS, 1):
            rng = np.random.default_rng([settings.seed, subject, number])
            for shot in range(1, getattr(settings, condition) + 1):
                images[len(rows["path"])] = person.photograph(condition, settings.size, rng)
                row = (f"s{subject}/{condition}_{shot}.pgm", f"s{subject}", condition, shot)
                for column, value in zip(rows.values(), row, strict=True):
                    column.append(value)
    return pa.table({name: arrow_array(values) for name, values in rows.items()}), images


class _Person:
    """What stays the same in all pictures of one subject."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.features = FEATURES * rng.normal(1, [0.08, 0.06, 0.12, 0.12, 0.15], FEATURES.shape)
        self.patches = _patches(rng, SKIN_PATCHES, 0.07)
        self.head = rng.normal([0.80, 0.98], 0.025)
        self.tone = rng.normal(0.62, 0.025)

    def photograph(
        self, condition: str, size: tuple[int, int], rng: np.random.Generator
    ) -> np.ndarray:
        zoom = rng.normal(1, 0.012)
        x: np.ndarray = np.linspace(-1, 1, size[1]) * zoom + rng.normal(0, 0.014)
        y: np.ndarray = np.linspace(-1, 1, size[0]) * zoom + rng.normal(0, 0.014)
        yaw = rng.normal(0, 0.015)
        if condition == "rotation":
            yaw += rng.choice([-1, 1]) * rng.uniform(0.12, 0.22)

        features = _express(self.features, rng, 1.0 if condition == "expression" else 0.15)
        passing = _patches(rng, SKIN_PATCHES, 0.12 if condition == "expression" else 0.056)
        blobs = np.vstack([features, features * [-1, 1, 1, 1, 1], self.patches, passing])
        # A turn of the head moves the middle of the face and leaves its outline in place.
        across = _bell(x - yaw * (1 - x * x), blobs[:, X], blobs[:, WIDTH])
        down = _bell(y, blobs[:, Y], blobs[:, HEIGHT])
        skin = (down * blobs[:, BRIGHTNESS].astype(np.float32)) @ across.T + self.tone

        x, y = x.astype(np.float32), y.astype(np.float32)[:, None]
        radius = (x / float(self.head[0])) ** 2 + (y / float(self.head[1])) ** 2
        image = 0.2 + (skin - 0.2) * np.clip(5 * (1.05 - radius), 0, 1)

        gain, sideways, overhead = rng.normal([1, 0, 0], 0.03).tolist()
        if condition == "illumination":
            sideways += rng.normal(0, 0.08)
            overhead += rng.uniform(0.1, 0.3)
        image *= gain + sideways * x - overhead * y

        if condition == "occlusion":
            left, top = rng.uniform([-0.9, -0.6], [-0.2, -0.1])
            covered = (x > left) & (x < left + 1.1) & (y > top) & (y < top + 1.1)
            image[covered] = rng.uniform(0.2, 0.85)

        image += 0.06 * (rng.random(size, dtype=np.float32) - 0.5)
        return np.clip(image * 255, 0, 255).astype(np.uint8)


def _patches(rng: np.random.Generator, count: int, contrast: float) -> np.ndarray:
    """Lighter and darker patches of skin, laid out as FEATURES."""
    places = rng.uniform([-0.7, -0.8, 0.06, 0.06], [0.7, 0.8, 0.22, 0.22], (count, 4))
    return np.column_stack([places, rng.normal(0, contrast, count)])


def _express(features: np.ndarray, rng: np.random.Generator, strength: float) -> np.ndarray:
    """The features with a smile or a frown, raised or lowered brows and an open mouth."""
    smile, surprise = strength * rng.uniform(-1, 1, 2)
    moved = features.copy()
    moved[MOUTH_CORNER, [X, Y]] += 0.07 * smile, -0.09 * smile
    moved[MOUTH, [HEIGHT, BRIGHTNESS]] *= 1 + 1.5 * abs(surprise), 1 + 0.6 * abs(surprise)
    moved[BROW, Y] -= 0.08 * surprise
    moved[EYE, HEIGHT] *= 1 + 0.5 * surprise
    return moved


def _bell(axis: np.ndarray, centres: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """One bell curve a column. The far tails are cut short of denormals, which are slow."""
    squares = np.minimum(((axis[:, None] - centres) / widths) ** 2, 25)
    return np.exp(-squares.astype(np.float32))
