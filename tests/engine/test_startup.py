"""Starting Ray and numba on machines that are set up differently, and with another Ray."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from textwrap import dedent

import pytest

from sweep.compiling import PACKAGE
from sweep.engine.listening import is_loopback, loopback_only
from sweep.engine.startup import import_ray, local_ray
from sweep.errors import SweepError

KERNEL = """
from numba import njit

@njit(cache=True)
def double(x):
    return 2 * x
"""
LISTEN = "import socket; s = socket.create_server(('', 0)); print(flush=True); input()"


def python(script, folder, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("RAY", "NUMBA", "XDG"))}
    env = {name: str(value) for name, value in (inherited | variables).items() if value is not None}
    line = [sys.executable, "-c", dedent(script)]
    done = subprocess.run(line, cwd=folder, env=env, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture
def locked(tmp_path):
    """An install and a home in which no folder can be made, even by root: files are in the way."""
    shutil.copytree(PACKAGE, tmp_path / "sweep", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "sweep/probe.py").write_text(KERNEL)
    (tmp_path / "sweep/__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / ("long" * 15)).mkdir()
    return {"HOME": tmp_path / "home", "TMPDIR": tmp_path / ("long" * 15), "PYTHONPATH": tmp_path}


def test_kernels_are_cached_with_a_read_only_install_and_home(locked, tmp_path):
    script = """
        import numba
        from sweep.probe import double
        print(double(2), len(double.stats.cache_hits))
    """
    assert [python(script, tmp_path, **locked) for _ in range(2)] == ["4 0", "4 1"]
    [cache] = locked["TMPDIR"].iterdir()
    cache.chmod(0o777)  # others could now put code there
    assert python(script, tmp_path, **locked) == "4 0"


@pytest.mark.slow
@pytest.mark.parametrize("home", [{}, {"HOME": None}], ids=["unwritable", "absent"])
def test_ray_runs_with_no_home_and_a_long_temp_path_and_leaves_no_variable(home, locked, tmp_path):
    script = """
        import os, sweep
        from sweep.engine.startup import import_ray, local_ray

        def task():
            from sweep.probe import double
            return double(2), bool(os.environ.get("RAY_AUTH_TOKEN"))

        before = dict(os.environ)
        with local_ray(1):
            ray = import_ray()
            print(*ray.get(ray.remote(task).remote()))
        assert dict(os.environ) == before
    """
    long = locked["TMPDIR"] / "for-ray"
    assert python(script, tmp_path, **locked | home, RAY_TMPDIR=long) == "4 True"
    assert list(long.glob("ray/session_2*/logs/raylet.out"))


def test_an_unusable_temp_folder_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path / "file"))
    with pytest.raises(SweepError, match="cannot keep its files in RAY_TMPDIR"), local_ray(1):
        pass


@pytest.fixture
def ray_that_starts_nothing(monkeypatch):
    ray = import_ray()
    for name in ("init", "shutdown"):
        monkeypatch.setattr(ray, name, lambda *args, **kwargs: None)
    return ray


@pytest.mark.usefixtures("ray_that_starts_nothing")
@pytest.mark.parametrize(
    ("renamed", "reason"),
    [
        ("ray_constants.ENABLE_RAY_CLUSTER", "has no .*ENABLE_RAY_CLUSTER"),
        ("node.Node.start_api_server", "has no .*start_api_server"),
        ("services.ConsolePopen", "has no .*ConsolePopen"),
        ("utils.get_entrypoint_name", "has no .*get_entrypoint_name"),
        ("node.Node.start_monitor", "API server.*could not be turned off"),  # harmless by itself
    ],
)
def test_a_ray_that_differs_is_refused_with_the_version_that_works(renamed, reason, monkeypatch):
    monkeypatch.delattr(f"ray._private.{renamed}")
    with pytest.raises(SweepError, match=rf"{reason}.*Ray 2\.61 is known to work"), local_ray(1):
        pass


def test_a_ray_that_opens_a_port_is_stopped(ray_that_starts_nothing, monkeypatch):
    ray, stopped = ray_that_starts_nothing, []
    with ExitStack() as stack:

        def init(*args, **kwargs):
            ray._private.node.Node.start_api_server()
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            service = stack.enter_context(subprocess.Popen([sys.executable, "-c", LISTEN], **pipes))
            stack.callback(service.communicate, b"\n")
            service.stdout.readline()

        monkeypatch.setattr(ray, "init", init)
        monkeypatch.setattr(ray, "shutdown", lambda: stopped.append(True))
        with pytest.raises(SweepError, match=r"opened port \d+ on 0\.0\.0\.0"), local_ray(1):
            pass
    assert stopped


def test_only_new_ports_beyond_loopback_count():
    assert [is_loopback(host) for host in ("::ffff:127.0.0.1", "::1", "::")] == [True, True, False]
    with socket.create_server(("", 0)), ExitStack() as stack:
        with loopback_only():
            stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        with pytest.raises(SweepError, match="to the network"), loopback_only():
            stack.enter_context(socket.create_server(("", 0)))


@pytest.mark.slow
def test_workers_run_the_drivers_copy_of_the_package_and_not_the_installed_one(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "sweep")
    script = """
        import sys
        from sweep.engine.startup import local_ray
        with local_ray(1):
            import ray
            print(ray.get(ray.remote(lambda: sys.modules["sweep"].__file__).remote()))
    """
    assert python(script, tmp_path) == str(tmp_path / "sweep/__init__.py")
