"""Ray's Jobs API: sending a sweep to a cluster's head, and following it there."""

import logging
import os
import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit
from uuid import uuid4
from zipfile import ZIP_DEFLATED, ZipFile

from sweep.console import notice
from sweep.credentials import scrub, without_credentials
from sweep.engine.joining import PACKAGE, TOKEN_REMEDY, reach
from sweep.engine.ray_internals import job_client
from sweep.engine.startup import import_ray
from sweep.errors import SweepError

# The dashboard shows this line and the job's settings, so all that users give goes in the upload.
ENTRYPOINT = "python -m sweep.engine.nodes && python -m sweep job"
ADDRESS_VARIABLES = ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS")
ADDRESS_REMEDY = "Give the address of the head's dashboard, such as http://10.0.0.1:8265."
FINISHED = "The job is finished."  # a job has one log, and what follows this line is its output
UPLOAD_LIMIT = 100 * 2**20  # the largest request that Ray's dashboard takes
CHUNK = 2**22
SECONDS_BETWEEN_POLLS = 1.0
SECONDS_OF_SILENCE = 60.0


class Head:
    """A cluster's dashboard, which is known to answer and to accept our token."""

    def __init__(self, address: str | None) -> None:
        known = (os.environ.get(name, "") for name in ADDRESS_VARIABLES)
        address = address or next((a for a in known if a.startswith("http")), "127.0.0.1:8265")
        self._address = (address if "://" in address else f"http://{address}").rstrip("/")
        if not self._address.startswith(("http://", "https://")) or address == "auto":
            raise SweepError(f"Jobs cannot go to {without_credentials(address)}. {ADDRESS_REMEDY}")
        reach(self._address, ADDRESS_REMEDY).close()
        self._ray = import_ray()
        logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.ERROR)
        # Ray would let these variables win over the address that it is given.
        with self._explained(), patch.dict(os.environ, dict.fromkeys(ADDRESS_VARIABLES, "")):
            self._client = job_client(
                self._address, 10 * SECONDS_OF_SILENCE, SECONDS_OF_SILENCE / 2
            )
        self.ask("list_jobs")  # the version, which the client has asked for, needs no token

    def __str__(self) -> str:
        return without_credentials(self._address)

    def ask(self, request: str, *args: Any, **kwargs: Any) -> Any:
        with self._explained():
            return getattr(self._client, request)(*args, **kwargs)

    def submit(self, files: Mapping[str, bytes], folder: str) -> "Job":
        """Start a job in a directory that holds this package and the files."""
        with TemporaryDirectory() as scratch:
            # Ray uploads an archive as it is, and a directory less what .gitignore names.
            archive = Path(scratch) / "job.zip"
            _pack(archive, _package_files() | dict(files))
            job_id = self.ask(
                "submit_job",
                entrypoint=ENTRYPOINT,
                submission_id=f"sweep-{uuid4().hex[:10]}",
                runtime_env={"working_dir": str(archive), "env_vars": {"PYTHONUNBUFFERED": "1"}},
            )
        return Job(job_id, folder, self)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._ray.exceptions.AuthenticationError:
            raise SweepError(f"The cluster at {self} needs its token. {TOKEN_REMEDY}") from None
        except (OSError, RuntimeError, ValueError, KeyError) as error:
            reason = scrub(str(error), self._address).strip().rstrip(".").splitlines() or [""]
            raise SweepError(
                f"Cannot use Ray's Jobs API at {self}: {reason[-1][:300]}. {ADDRESS_REMEDY}"
            ) from None


@dataclass(frozen=True)
class Job:
    """A sweep that runs on a cluster, whether or not this process lives.

    Attributes:
        id: as Ray's dashboard and `ray job` know it.
        folder: the results' URI, or their path on the head. A relative one starts from its home.
    """

    id: str
    folder: str
    head: Head = field(repr=False)

    def status(self) -> str:
        """PENDING, RUNNING, SUCCEEDED, FAILED or STOPPED."""
        return self.head.ask("get_job_status", self.id).value

    def stop(self) -> None:
        """End the job. Submitting it again does what is then missing."""
        self.head.ask("stop_job", self.id)

    def wait(self) -> str:
        """Show the job's progress until it ends, and return its account of the winners."""
        shown = 0
        while True:
            info = self._patiently("get_job_info")
            log, _, output = self._patiently("get_job_logs").partition(f"{FINISHED}\n")
            ended = info.status.is_terminal()
            lines = (log if ended else log.rpartition("\n")[0]).splitlines()
            for line in lines[shown:]:
                if "Runtime env is setting up" not in line and ENTRYPOINT not in line:
                    notice(line)
            shown = max(shown, len(lines))
            if ended:
                break
            time.sleep(SECONDS_BETWEEN_POLLS)
        if info.status != "SUCCEEDED":
            reason = "" if info.driver_exit_code else f" {(info.message or '').strip()[:300]}"
            raise SweepError(
                f"The job {self.id} has {info.status.value.lower()}.{reason} Finished results are "
                "kept; submit again to continue."
            )
        return output

    def commands(self) -> str:
        """How to follow the job later, and how to stop it."""
        which = f"--address {shlex.quote(str(self.head))} {self.id}"
        return f"  ray job logs --follow {which}\n  ray job stop {which}"

    def whereabouts(self) -> str:
        """Where the results go, and how to get them."""
        if "://" in self.folder:
            return (
                f"To see the winners of the finished job:\n  sweep best {shlex.quote(self.folder)}"
            )
        host = urlsplit(str(self.head)).hostname
        host = "HEAD" if host in ("localhost", "127.0.0.1") else host  # probably a tunnel
        path = self.folder if self.folder.startswith(("/", "~")) else f"~/{self.folder}"
        return (
            f"The results go to {path} on the head, and last as long as its disk. To fetch them:\n"
            f"  scp -r {shlex.quote(f'{host}:{self.folder}')} ."
        )

    def _patiently(self, request: str) -> Any:
        """A tunnel or a network may drop for a moment, which does the job no harm."""
        deadline, ask = time.monotonic() + SECONDS_OF_SILENCE, partial(self.head.ask, request)
        while True:
            try:
                return ask(self.id)
            except SweepError:
                if time.monotonic() > deadline:
                    raise SweepError(
                        f"Lost touch with {self.head}. The job may still run:\n{self.commands()}"
                    ) from None
                time.sleep(SECONDS_BETWEEN_POLLS)


def _package_files() -> dict[str, bytes]:
    files = (file for file in PACKAGE.rglob("*") if file.is_file() and file.suffix != ".pyc")
    return {file.relative_to(PACKAGE.parent).as_posix(): file.read_bytes() for file in files}


def _pack(archive: Path, files: Mapping[str, bytes]) -> None:
    with archive.open("wb") as file, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as packed:
        for name, content in files.items():
            with packed.open(name, "w", force_zip64=True) as member:
                for start in range(0, len(content), CHUNK):
                    member.write(content[start : start + CHUNK])
                    if file.tell() > UPLOAD_LIMIT - 2**18:  # room for the archive's index
                        raise SweepError(
                            f"The data is over Ray's upload limit of {UPLOAD_LIMIT >> 20} MiB. "
                            "Put it where the head can read it, and add: --no-upload "
                            "--set data.path=PATH_ON_THE_HEAD"
                        )
