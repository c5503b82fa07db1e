"""Machines for tests: each has its own network, processes, home and shared memory.

They are Linux namespaces with no way out, and all that runs in one ends with it.
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil
import pytest

from sweep.tracking.environment import PRIVATE

PATIENCE = 150
ENVIRONMENT = PRIVATE | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "RAY_TMPDIR": "/dev/shm",
    "RAY_worker_niceness": "0",  # else a busy host starves the workers
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_DEFAULT_REGION": "us-east-1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "LANG": "C.UTF-8",
}


def require(*programs):
    if missing := [name for name in programs if not shutil.which(name)]:
        pytest.skip(f"needs {' and '.join(missing)}")


def until(condition, what, watching=None, pause=0.02):
    """Wait for a condition to hold and return its value. A watched command must not end first."""
    deadline = time.monotonic() + PATIENCE
    while True:
        ended = watching and watching.ended
        if value := condition():
            return value
        if ended or time.monotonic() > deadline:
            pytest.fail(f"Gave up waiting for {what}.\n{watching.output if watching else ''}")
        time.sleep(pause)


class Command:
    """A program on a machine."""

    def __init__(self, line, logs, env):
        self._logs = logs.with_suffix(".out"), logs.with_suffix(".err")
        with self._logs[0].open("w") as out, self._logs[1].open("w") as err:
            self._outer = subprocess.Popen(
                line, stdin=subprocess.DEVNULL, stdout=out, stderr=err, env=env
            )

    stdout = property(lambda self: self._logs[0].read_text())
    stderr = property(lambda self: self._logs[1].read_text())
    output = property(lambda self: self.stdout + self.stderr)
    ended = property(lambda self: self._outer.poll() is not None)

    @property
    def process(self):
        return until(psutil.Process(self._outer.pid).children, "a start", self)[0]

    def finish(self):
        until(lambda: self.ended, "the end of a command", self if not self.ended else None)
        return self._outer.returncode

    def succeed(self):
        assert self.finish() == 0, self.output
        return self

    def refuse(self):
        """The message of a command that must fail without a traceback."""
        assert self.finish() != 0, self.output
        assert "Traceback" not in self.output, self.output
        return self.stderr

    def await_text(self, text):
        until(lambda: text in self.output, repr(text), self)

    def kill(self):
        self.process.kill()
        self.finish()


class Machine:
    def __init__(self, home, name="localhost", **env):
        require("ip", "unshare", "nsenter", "mount")
        if subprocess.run(["unshare", "--net", "--pid", "true"], capture_output=True).returncode:
            pytest.skip("needs root, to make namespaces")
        self.home, self.name, self._numbers = home, name, count()
        self.env = ENVIRONMENT | {"HOME": str(home), **env}
        home.mkdir(parents=True, exist_ok=True)
        # Without this file a Ray head asks the cloud metadata service who hosts it.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        setup = 'ip link set lo up && hostname "$0" && mount -t tmpfs shm /dev/shm && echo && read'
        own = "--net", "--pid", "--uts", "--ipc", "--mount-proc", "--fork", "--kill-child"
        self._holder = subprocess.Popen(
            ["unshare", *own, "bash", "-c", setup, name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline(), "cannot set up a namespace"
        [self._init] = psutil.Process(self._holder.pid).children()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.power_off()

    def power_off(self):
        """The kernel sends SIGKILL to every process here once the first has ended."""
        if self._holder.returncode is None:
            self._holder.communicate()

    def start(self, *line, cwd=None, hiding=(), **env):
        """Start a program, to which the folders in `hiding` look empty."""
        if hiding:
            hide = (
                'while [ "$1" != -- ]; do mount -t tmpfs none "$1"; shift; done; shift; exec "$@"'
            )
            line = "unshare", "--mount", "sh", "-ec", hide, "sh", *hiding, "--", *line
        enter = "nsenter", "-t", self._init.pid, "--net", "--pid", "--uts", "--ipc", "--mount"
        line = *enter, "env", "--default-signal=INT", "-C", cwd or self.home, "setsid", *line
        logs = self.home / f"command-{next(self._numbers)}"
        return Command(list(map(str, line)), logs, self.env | env)

    def sweep(self, *arguments, **options):
        return self.start("python", "-m", "sweep", *arguments, **options)

    def python(self, code, *arguments, **options):
        return self.start("python", "-c", code, *arguments, **options)

    def ip(self, *commands):
        line = ["nsenter", "-t", str(self._init.pid), "--net", "ip", "-batch", "-"]
        subprocess.run(line, input="\n".join(commands), text=True, check=True)

    def plug_into(self, other, bridge, address):
        port = f"port{self._init.pid}"
        other.ip(
            f"link add name {port} type veth peer name eth0 netns {self._init.pid}",
            f"link set {port} master {bridge} up",
        )
        self.ip(f"address add {address}/24 dev eth0", "link set eth0 up")

    def path(self, inside):
        """A path as this machine sees it, for use from outside."""
        return Path(f"/proc/{self._init.pid}/root") / str(inside).lstrip("/")

    def listens_on(self, port):
        sockets = Path(f"/proc/{self._init.pid}/net/tcp").read_text().splitlines()[1:]
        return any(s[1].endswith(f":{port:04X}") and s[3] == "0A" for s in map(str.split, sockets))

    def assert_falls_idle(self):
        """Sooner than the minute after which Ray's stray processes give up by themselves."""
        deadline = time.monotonic() + 30
        while self.programs():
            assert time.monotonic() < deadline, self.programs()
            time.sleep(0.05)

    def programs(self):
        """The command lines of all that runs here."""
        found = []
        for process in self.path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if process.name != "1" and (line := (process / "cmdline").read_text()):
                    found.append(line.replace("\0", " "))
        return found
