"""A folder on a local disk or in object storage, whose files appear whole or not at all."""

import json
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, quote, urlencode
from uuid import uuid4

import pyarrow as pa
from pyarrow import fs

from sweep.credentials import has_credentials, scrub, with_quoted_keys, without_credentials
from sweep.errors import SweepError

UNFINISHED = ".unfinished"
ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3")  # either names an S3 service
# The options of a URI that say where a store is. Any other may be a secret.
PUBLIC_OPTIONS = {"endpoint_override", "scheme", "region", "force_virtual_addressing"}


@dataclass(frozen=True)
class Folder:
    """`str(folder)` leads back to the folder and is safe to show: it holds no credentials."""

    filesystem: fs.FileSystem
    path: str
    scheme: str | None = None
    options: str = ""
    has_keys: bool = False  # its URI held secrets, which `str` leaves out

    @classmethod
    def at(cls, location: str | PathLike[str]) -> Self:
        """A local path, or a URI that pyarrow knows, such as `s3://bucket/results`."""
        text = str(location)
        if "://" not in text:
            return cls(fs.LocalFileSystem(), Path(text).expanduser().resolve().as_posix())
        scheme, (place, _, query) = text.partition("://")[0], with_quoted_keys(text).partition("?")
        # Without this a small file takes three requests.
        defaults = ["allow_delayed_open=true"] if scheme == "s3" else []
        try:
            filesystem, path = fs.FileSystem.from_uri(
                f"{quote(place, safe='%/:@[]')}?{'&'.join(filter(None, [*defaults, query]))}"
            )
        except (OSError, pa.ArrowException) as error:
            shown = without_credentials(text)
            raise SweepError(f"Cannot open {shown}: {scrub(str(error), text)}") from None
        if isinstance(filesystem, fs.LocalFileSystem):
            return cls.at(path)
        public = [(key, value) for key, value in parse_qsl(query) if key in PUBLIC_OPTIONS]
        options = urlencode([(key, value.rpartition("@")[2]) for key, value in public], safe=":/")
        has_keys = has_credentials(text) or len(public) < len(parse_qsl(query))
        return cls(filesystem, path.rstrip("/"), scheme, options, has_keys)

    def __str__(self) -> str:
        if self.scheme:
            return f"{self.scheme}://{quote(self.path)}?{self.options}".removesuffix("?")
        path = Path(self.path)
        return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)

    def __truediv__(self, name: str) -> "Folder":
        return replace(self, path=f"{self.path}/{name}")

    @property
    def parent(self) -> "Folder":
        return replace(self, path=self.path.rpartition("/")[0])

    @property
    def local(self) -> Path | None:
        return None if self.scheme else Path(self.path)

    def exists(self, name: str) -> bool:
        with self._explained("read", name):
            return self.filesystem.get_file_info((self / name).path).type != fs.FileType.NotFound

    def names(self) -> list[str]:
        """What is in the folder, less the hidden files that Parquet readers also pass over."""
        with self._explained("list", ""):
            entries = self.filesystem.get_file_info(
                fs.FileSelector(self.path, allow_not_found=True)
            )
        return sorted(entry.base_name for entry in entries if entry.base_name[0] not in "._")

    def read(self, name: str) -> bytes:
        with self._explained("read", name), self.open(name) as file:
            return file.read()

    def open(self, name: str) -> pa.NativeFile:
        return self.filesystem.open_input_file((self / name).path)

    def read_json(self, name: str) -> Any:
        """The file's value, or None if it is missing or cut short."""
        try:
            return json.loads(self.read(name)) if self.exists(name) else None
        except ValueError:
            return None

    def write(self, name: str, content: Any) -> None:
        """Store bytes. Object storage is atomic by itself; a disk needs a rename."""
        with self._explained("write", name):
            if self.local is None:
                # Closing a stream publishes it, so it is kept out of the reach of Ctrl-C.
                with ThreadPoolExecutor(1) as thread:
                    return thread.submit(self._upload, name, content).result()
            target, scratch = self.local / name, self.local / UNFINISHED / uuid4().hex
            for folder in (target.parent, scratch.parent):
                folder.mkdir(parents=True, exist_ok=True)
            try:
                with scratch.open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())  # or a power cut may leave the new name empty
                scratch.replace(target)
            finally:
                scratch.unlink(missing_ok=True)

    def _upload(self, name: str, content: Any) -> None:
        with self.filesystem.open_output_stream((self / name).path, None) as stream:
            stream.write(content)

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(value, indent=1, allow_nan=False).encode())

    def move(self, name: str, new_name: str) -> None:
        with self._explained("move", name):
            if self.local:
                (self.local / new_name).parent.mkdir(parents=True, exist_ok=True)
            self.filesystem.move((self / name).path, (self / new_name).path)

    def publish(self, name: str, new_name: str) -> None:
        """Move a file that another process wrote, once it is safely on the disk."""
        if self.local:
            with self._explained("write", new_name), (self.local / name).open("rb") as file:
                os.fsync(file.fileno())
        self.move(name, new_name)

    def delete(self, name: str) -> None:
        with self._explained("delete", name):
            self.filesystem.delete_file((self / name).path)

    @contextmanager
    def _explained(self, action: str, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            suspects = (
                "its space and permissions" if self.local else "the bucket, endpoint and keys"
            )
            raise SweepError(
                f"Cannot {action} {self / name if name else self}: {error.strerror or error}. "
                f"Check {suspects}, then run again; what was finished is kept."
            ) from None
