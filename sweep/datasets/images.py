"""One image file or array as grey pixels: uint8, uint16, or floats from 0 to 1."""

import bz2
import hashlib
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from sweep.datasets.problems import Fault

MAX_FILE_PIXELS = 80_000_000
MAX_FILE_BYTES = 8 * MAX_FILE_PIXELS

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
    """The upright grey pixels of a file. Raises `Fault` where they cannot be trusted."""
    with _opened(file) as image:
        if image.format != "MPO":  # a camera's further frames are previews
            _check_single_frame(image)
        image.load()
        if image.format != "PPM":
            ImageOps.exif_transpose(image, in_place=True)
        if image.mode[0] in "IF":  # convert("L") would clip these
            return _deep_pixels(np.asarray(image))
        image.info.pop("transparency", None)
        return np.asarray(image if image.mode == "L" else image.convert("L"))


def read_size(file: Path) -> tuple[int, int]:
    """A file's upright height and width, from its header where the format allows."""
    with _opened(file) as image:
        sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        # Pillow turns a TIFF's size itself.
        return image.size if sideways and image.format != "TIFF" else image.size[::-1]


def grey_levels(values: np.ndarray) -> np.ndarray:
    """Numbers of no stated bit depth, as the first of 0-1, 8-bit and 16-bit that holds them."""
    if values.dtype == np.uint8:
        return values
    low, high = float(values.min()), float(values.max())
    if not 0 <= low <= high <= 65535:
        remedy = "Give pixels from 0 to 1, 0 to 255 or 0 to 65535."
        raise Fault("Pixel values out of range", remedy, f"{low:g} to {high:g}")
    top = 1 if high <= 1 else 255 if high <= 255 else 65535
    levels, dtype = (65535, np.uint16) if top == 65535 else (255, np.uint8)
    codes = np.empty(values.shape, dtype)
    for row, given in zip(codes, values, strict=True):  # row by row, to spare whole copies
        scaled = given * np.float64(levels / top)
        row[...] = np.rint(scaled)
        if np.abs(scaled - row).max() > 1e-4:  # float32 holds k / 255 to 1e-5 of a level
            return values if top == 1 else values / top
    return _narrowed(codes)


def digest(grey: np.ndarray) -> str:
    """A short hash of an image's pixels."""
    grey = np.ascontiguousarray(_narrowed(grey))
    hashed = hashlib.sha256(f"{grey.shape}{grey.dtype.char}".encode())
    hashed.update(grey.data)
    return hashed.hexdigest()[:16]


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


def _deep_pixels(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f" or values.min() < 0 or values.max() > 65535:
        return grey_levels(values)
    return _narrowed(values.astype(np.uint16))


def _narrowed(grey: np.ndarray) -> np.ndarray:
    """8-bit pixels that were saved as 16-bit, as they were before."""
    if grey.dtype == np.uint16 and not (grey % 257).any():
        return (grey // 257).astype(np.uint8)
    return grey
