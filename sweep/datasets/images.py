"""One image file or array as grey pixels."""

import bz2
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from sweep.datasets.problems import Fault
from sweep.digest import short_hash

MAX_FILE_PIXELS = 80_000_000
MAX_FILE_BYTES = 8 * MAX_FILE_PIXELS
CHANNELS = (1, 3, 4)  # grey, colour, and colour with alpha

# Pillow imports all its plug-ins on reaching TIFF, so the others come first.
FORMATS = ("PPM", "PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "JPEG2000", "AVIF")
# HEIC is here to be refused by name, since passing over a phone's photographs would be worse.
EXTENSION = re.compile(
    r"\.(p[bgpn]m|png|jpe?g|jfif|gif|bmp|tiff?|webp|jp2|avif|hei[cf])(\.bz2)?$", re.IGNORECASE
)
_SIGNATURE = re.compile(
    rb"P[1-6]\s+[#\d]|\x89PNG|\xff\xd8\xff|GIF8[79]a|BM.{4}\0{4}|II\*\0|MM\0\*|RIFF.{4}WEBP",
    re.DOTALL,
)
_GREY_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
_FETCH_AGAIN = "Copy or download them again, or move them away."
_TOO_LARGE = (f"Over the limit of {MAX_FILE_PIXELS:,} pixels a file", "Save them smaller.")


def is_image(file: Path) -> bool:
    """Whether a file claims to be an image, by its extension or else by its first bytes."""
    if EXTENSION.search(file.name):
        return True
    try:
        with file.open("rb") as stream:
            return bool(_SIGNATURE.match(stream.read(32)))
    except OSError:
        return False


def read_grey(file: Path) -> np.ndarray:
    """The upright grey pixels of a file, not yet scaled. Raises `Fault` for damage."""
    with _opened(file) as image:
        if image.format != "MPO":  # a camera's further frames are previews
            _check_single_frame(image)
        image.load()
        if image.format != "PPM":
            ImageOps.exif_transpose(image, in_place=True)
        if image.mode[0] in "IF":  # convert("L") would clip these
            return np.asarray(image)
        image.info.pop("transparency", None)
        return np.asarray(image if image.mode == "L" else image.convert("L"))


def read_size(file: Path) -> tuple[int, int]:
    """A file's upright height and width, from its header where the format allows."""
    with _opened(file) as image:
        sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        # Pillow turns a TIFF's size itself.
        return image.size if sideways and image.format != "TIFF" else image.size[::-1]


def as_image(values: ArrayLike) -> np.ndarray:
    """An array as (height, width), or as (height, width, 3) if in colour. Alpha is dropped."""
    image = np.asarray(values)
    if image.ndim == 3 and image.shape[2] not in CHANNELS:
        image = np.moveaxis(image, 0, 2)  # channels first, as in PyTorch
    if image.ndim == 3 and image.shape[2] in CHANNELS:
        image = image[..., 0] if image.shape[2] == 1 else image[..., :3]
    if image.ndim < 2 or image.shape[2:] not in ((), (3,)) or not image.size:
        remedy = "Give each image the shape (height, width) or (height, width, 3)."
        raise Fault("Arrays that are not images", remedy, f"shape {np.shape(values)}")
    if image.dtype.kind not in "buif":
        raise Fault("Arrays that are not images", "Give arrays of numbers.", str(image.dtype))
    return image


def to_grey(image: np.ndarray) -> np.ndarray:
    """A scaled image in grey, by Pillow's weights."""
    if image.ndim == 2:
        return image
    if image.dtype == np.uint8:
        return np.asarray(Image.fromarray(image).convert("L"))
    return np.divide(image, white(image), dtype=np.float32) @ _GREY_WEIGHTS


def white(image: np.ndarray) -> float:
    """The value of white in a scaled image, which is uint8, uint16 or floats."""
    return 1.0 if image.dtype.kind == "f" else float(np.iinfo(image.dtype).max)


def narrowed(grey: np.ndarray) -> np.ndarray:
    """8-bit pixels that were saved as 16-bit, as they were before."""
    if grey.dtype == np.uint16 and not (grey % 257).any():
        return (grey // 257).astype(np.uint8)
    return grey


def pixel_digest(grey: np.ndarray) -> str:
    """A short hash of an image's pixels. Stored results are matched by it."""
    return short_hash(f"{grey.shape}{grey.dtype.char}".encode(), np.ascontiguousarray(grey))


def undecoded_digest(image: Path | np.ndarray) -> str | None:
    """A hash that an image shares with its exact copies. None for a file that holds no image."""
    if not isinstance(image, Path):
        return pixel_digest(np.asarray(image))
    try:
        content = image.read_bytes()
    except OSError:
        return None
    return short_hash(content) if _SIGNATURE.match(content) else None


@contextmanager
def pillow_quiet() -> Iterator[None]:
    """Hide Pillow's remarks on odd metadata and large files. Enter it outside any thread."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield


@contextmanager
def _opened(file: Path) -> Iterator[ImageFile.ImageFile]:
    content = b""
    try:
        content = _content(file)
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            if image.width * image.height > MAX_FILE_PIXELS:
                raise Fault(*_TOO_LARGE, f"{image.height} x {image.width}")
            _check_netpbm_length(image, content)
            yield image
    except (Fault, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise Fault(*_TOO_LARGE) from None
    except UnidentifiedImageError:
        raise _unidentified(content) from None
    except Exception as error:  # Pillow's decoders raise many types on damaged input
        if isinstance(error, OSError) and error.filename:
            remedy = "Check that they exist and that you may read them."
            raise Fault("Files that cannot be opened", remedy, error.strerror or "") from None
        raise Fault("Truncated or damaged images", _FETCH_AGAIN, str(error)) from None


def _content(file: Path) -> bytes:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise Fault(*_TOO_LARGE)
    content = file.read_bytes()
    if content.startswith(b"BZh"):
        return bz2.BZ2File(io.BytesIO(content)).read(MAX_FILE_BYTES)
    return content


def _unidentified(content: bytes) -> Fault:
    if content.startswith(b"version https://git-lfs"):
        return Fault("Git LFS pointers in place of images", "Run 'git lfs pull' to fetch them.")
    if not content or _SIGNATURE.match(content):
        return Fault("Truncated or damaged images", _FETCH_AGAIN, f"{len(content):,} bytes")
    return Fault(
        "Not images, or in a format that is not read",
        "Save them as PNG, JPEG, PGM, PPM, GIF, BMP, TIFF or WebP, or move them away.",
    )


def _check_netpbm_length(image: ImageFile.ImageFile, content: bytes) -> None:
    """Pillow ignores bytes after the pixels, which are the only sign of LF turned into CR LF."""
    if content[:2] not in (b"P5", b"P6"):
        return
    start = image.tile[0].offset
    depth = 2 if int(content[:start].split()[-1]) > 255 else 1
    end = start + image.width * image.height * len(image.getbands()) * depth
    if len(content) > end and (b"\r" in content[:start] or content[end:] != b"\n"):
        raise Fault(
            "Images longer than their header says, as after a text-mode transfer",
            "Their pixels are shifted. Copy them again in binary mode, or move them away.",
        )


def _check_single_frame(image: ImageFile.ImageFile) -> None:
    if getattr(image, "is_animated", False):
        size = image.size
        image.seek(1)
        if image.size == size:  # a smaller one is a thumbnail
            raise Fault("Files that hold several images", "Save each frame as a file of its own.")
        image.seek(0)
