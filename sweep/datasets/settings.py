"""The [data] and [preprocess] tables of the experiment file."""

import re
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    StrictInt,
    field_validator,
    model_validator,
)

from sweep.datasets.readers.synthetic import Synthetic
from sweep.features import MAX_VALUES
from sweep.section import Section, UserPath

MAX_FACE_PIXELS = MAX_VALUES

FERET_SIZE = (150, 130)
FERET_EYES = ((30.0, 45.0), (100.0, 45.0))
FERET_CENTRE = (65.0, 50.0)
FERET_AXES = (64.0, 118.0)


def _within_limit(size: tuple[int, int]) -> tuple[int, int]:
    if size[0] * size[1] > MAX_FACE_PIXELS:
        raise ValueError(f"{size[0]} x {size[1]} is over the limit of {MAX_FACE_PIXELS:,} pixels")
    return size


_Length = Annotated[StrictInt, Field(ge=1)]
_Radius = Annotated[float, Field(ge=0.5, le=1e6)]
_Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]
Size = Annotated[tuple[_Length, _Length], AfterValidator(_within_limit)]
"""Height and width."""
Point = tuple[_Coordinate, _Coordinate]
"""x and y, in pixels counted from 0."""


def _from_feret(point: Point, size: tuple[int, int]) -> Point:
    return point[0] * size[1] / FERET_SIZE[1], point[1] * size[0] / FERET_SIZE[0]


class Alignment(Section):
    """Where the eyes go. Those not given are where `feret` has them, in proportion to `size`."""

    size: Size = FERET_SIZE
    left_eye: Point | None = None  # the one on the image's left
    right_eye: Point | None = None

    @property
    def targets(self) -> tuple[Point, Point]:
        left, right = (_from_feret(eye, self.size) for eye in FERET_EYES)
        return self.left_eye or left, self.right_eye or right

    @model_validator(mode="after")
    def _check_targets(self) -> Self:
        (height, width), (left, right) = self.size, self.targets
        if not all(0 <= x < width and 0 <= y < height for x, y in (left, right)):
            raise ValueError(f"the eyes, as [x, y], must lie inside {height} high x {width} wide")
        if right[0] - left[0] < 1:
            raise ValueError("left_eye is the one on the image's left, so it needs the smaller x")
        return self


class Ellipse(Section):
    """The mask. What is not given is as in `feret`, in proportion to the images' size."""

    centre: Point | None = None
    axes: tuple[_Radius, _Radius] | None = None  # half the width, half the height

    def placed_in(self, size: tuple[int, int]) -> tuple[Point, Point]:
        """The centre and the semi-axes in an image of this height and width."""
        centre = self.centre or _from_feret(FERET_CENTRE, size)
        return centre, self.axes or _from_feret(FERET_AXES, size)


class Preprocess(Section):
    """What is done to each image, in the order of these keys."""

    size: Size | None = None
    align: Alignment | None = None
    mask: Ellipse | None = None
    equalize: bool = False
    standardize: bool = False

    @field_validator("align", mode="before")
    @classmethod
    def _expand_preset(cls, given: Any) -> Any:
        if isinstance(given, str | bool) and given not in ("feret", False):
            raise ValueError('write "feret", or a table with size, left_eye and right_eye')
        return {} if given == "feret" else None if given is False else given

    @field_validator("mask", mode="before")
    @classmethod
    def _expand_switch(cls, given: Any) -> Any:
        if isinstance(given, str):
            raise ValueError("write true, false, or a table with centre and axes")
        return {} if given is True else None if given is False else given

    @model_validator(mode="after")
    def _check_one_size(self) -> Self:
        if self.size and self.align:
            raise ValueError(
                "give size or align, not both. To align at another size, write "
                f"align = {{ size = {list(self.size)} }}"
            )
        return self


DateOrder = Literal["dmy", "mdy", "ymd"]


class Pack(Section):
    """How to read a .mat or .npz file, or arrays in memory, where that is not plain."""

    images: str | None = None  # names of variables
    subjects: str | None = None
    shape: Size | None = None
    order: Literal["rows", "columns"] | None = None


class InMemory:
    """An array given from Python. An experiment is saved with its shape and without its values."""

    def __init__(self, given: Any) -> None:
        if isinstance(given, InMemory):
            given = given.dump(with_values=True)
        described = isinstance(given, dict) and isinstance(given.get("shape"), list | tuple)
        if not described and (isinstance(given, str | dict | set) or not np.iterable(given)):
            raise ValueError("give an array or a list, with an item for each image")
        if not described and not hasattr(given, "shape"):
            given = list(given)
        self.values = None if described else given
        self.shape = list(given["shape"] if described else getattr(given, "shape", [len(given)]))

    def dump(self, with_values: bool) -> Any:
        return self.values if with_values and self.values is not None else {"shape": self.shape}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InMemory) and self.shape == other.shape

    def __repr__(self) -> str:
        return f"<array of shape {tuple(self.shape)}>"


_Array = Annotated[
    InMemory,
    PlainValidator(lambda given: InMemory(given)),
    PlainSerializer(lambda array, info: array.dump(with_values=not info.mode_is_json())),
]


class Data(Section):
    """Where the images are and what is known about each."""

    path: UserPath | None = None
    source: Literal["synthetic", "olivetti"] | None = None
    arrays: dict[str, _Array] | None = None
    pattern: str | None = None
    images: UserPath | None = None  # the folder of the files that a manifest or list names
    eyes: UserPath | None = None
    without_eyes: Literal["refuse", "skip"] = "refuse"
    date_order: DateOrder | None = None
    lists: dict[str, UserPath] = Field(default_factory=dict)
    columns: dict[str, str] = Field(default_factory=dict)
    pack: Pack | None = None
    synthetic: Synthetic = Synthetic.model_validate({})

    @field_validator("pattern")
    @classmethod
    def _check_pattern(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except (re.error, OverflowError) as error:
            raise ValueError(
                f"not a regular expression ({error}). An example: '(?P<subject>\\d+)_.*\\.png$'"
            ) from None
        return pattern

    @model_validator(mode="after")
    def _check_one_origin(self) -> Self:
        if [self.path, self.source, self.arrays].count(None) != 2:
            raise ValueError(
                "give either path (a folder of images, a CSV manifest, or a .mat or .npz pack) "
                'or source ("synthetic" or "olivetti"), or from Python arrays'
            )
        return self
