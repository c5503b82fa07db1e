"""Telling when a user's code, or anything that it read, has changed."""

import hashlib
import pickle
import shutil
import socket
from unittest.mock import Mock

import numpy as np
import pytest

from sweep.own_code.reads import changed, recording

X = np.ones((1, 2))
OWNER = "features.mine"
COMPUTED = "(HERE / f'w{1}.txt')"  # no constant names this file


def reads_of(own, **params):
    with recording() as reads:
        own.fitted(params, X).transform(X)
    return reads[OWNER]


@pytest.mark.parametrize(
    ("top", "body", "file"),
    [
        ("import helper", "return X", "helper.py"),
        ("", "import helper", "helper.py"),
        ("", "import helper", "deeper.py"),
        ("import importlib", "importlib.import_module('helper')", "deeper.py"),
        (f"{COMPUTED}.read_text()", "return X", "w1.txt"),
        ("", "opened_in_c(HERE / 'w1.txt')", "w1.txt"),
        ("", "opened_in_c(f'{HERE}/w1.txt')", "w1.txt"),
        ("", "opened_in_c(HERE / 'models' / 'v2' / 'net.h5')", "models/v2/net.h5"),
        ("", "opened_in_c(f'models/v2/net_{self.option}.h5')", "models/v2/net_1.h5"),
        ("", "opened_in_c(os.environ['OWN_WEIGHTS'])", "w1.txt"),
    ],
)
def test_the_fingerprint_follows_a_file(top, body, file, project, monkeypatch):
    monkeypatch.setenv("OWN_WEIGHTS", str(project.folder / "w1.txt"))
    project.step(body, top)
    project.write("helper.py", "def f():\n    import deeper")
    project.write(file, "1")
    before = project.load().fingerprint
    project.write("results/rows.parquet", "")
    project.write("unrelated.py", "")
    assert project.load().fingerprint == before
    project.write(file, "2")
    assert project.load().fingerprint != before


def test_the_fingerprint_follows_variables_and_parameters(project, monkeypatch):
    project.step("return X * float(os.getenv('OWN_GAIN', 1))")
    project.write("a.h5", "1")
    prints = [project.load(option="a.h5").fingerprint]
    for gain in ("2", "3"):
        monkeypatch.setenv("OWN_GAIN", gain)
        prints.append(project.load(option="a.h5").fingerprint)
    project.write("a.h5", "2")
    assert len({*prints, project.load(option="a.h5").fingerprint}) == 4
    assert project.load(option=1).fingerprint == project.load(option=2).fingerprint


def test_nothing_changes_in_another_process_after_a_move(project, elsewhere, tmp_path):
    top = """
        from dataclasses import dataclass
        import numba, wave
        from sklearn.cluster import KMeans
        NAMES, PLACE = {"a", "b", "c", "d"}, str(HERE / "w0.txt")
        W = np.loadtxt(PLACE)

        @dataclass
        class Gain:
            value: float = 1.0

        @numba.njit
        def unused(x):
            return x
    """
    body = f"""
        import helper
        KMeans(1).fit(X), unused, PLACE
        return X * W * len(NAMES) * Gain().value * np.loadtxt({COMPUTED})
    """
    project.step(body, top)
    for file in ("helper.py", "w0.txt", "w1.txt"):
        project.write(file, "1")
    own = project.load()
    reads = reads_of(own)
    assert len(reads) == 1
    script = """
        from sweep.own_code.reads import changed
        from sweep.own_code.transformers import load_transformer
        own = load_transformer("features.mine", "steps:Step", given[0], {}, None, 0)
        result = own.fingerprint, changed(given[1])
    """
    moved = project.folder.rename(tmp_path / "moved")
    assert elsewhere(script, (moved, reads)) == (own.fingerprint, False)


def test_an_edit_in_a_copy_of_the_folder_is_a_change(project, tmp_path):
    project.step(f"return X * np.loadtxt({COMPUTED})")
    project.write("w1.txt", "1")
    reads = reads_of(project.load())
    project.folder = shutil.copytree(project.folder, tmp_path / "copy")
    project.load()
    assert not changed(reads)
    project.write("w1.txt", "2")
    assert changed(reads)


@pytest.mark.parametrize(
    ("body", "file"),
    [
        (f"np.loadtxt({COMPUTED})", "w1.txt"),
        (f"with ThreadPoolExecutor() as pool: pool.submit(np.loadtxt, {COMPUTED})", "w1.txt"),
        ("with suppress(OSError): open(HERE / f'w{2}.txt')", "w2.txt"),
        ("list(HERE.glob('*.txt'))", "w2.txt"),
        ("__import__(f'helper{1}')", "helper1.py"),
        ("self.option", "second.h5"),
    ],
)
def test_a_read_while_running_is_recorded(body, file, project):
    top = "from concurrent.futures import ThreadPoolExecutor\nfrom contextlib import suppress"
    project.step(f"{body}\nreturn X", top)
    for name in ("w1.txt", "helper1.py", "second.h5"):
        project.write(name, "1")
    reads = reads_of(project.load(), option="second.h5")
    assert not changed(reads)
    project.write(file, "2")
    assert changed(reads)


def test_a_read_that_the_code_kept_counts_in_later_tasks(project):
    project.step(f"if not W: W.append(np.loadtxt({COMPUTED}))\nreturn X * W[0]", top="W = []")
    project.write("w1.txt", "1")
    own = project.load()
    own.transform(X)
    project.write("w1.txt", "2")
    assert changed(reads_of(pickle.loads(pickle.dumps(own))))


def test_scratch_files_and_the_systems_are_not_inputs(project):
    body = """
        with tempfile.TemporaryDirectory() as scratch:
            np.save(f"{scratch}/x.npy", X)
            open(os.devnull).close(), open(np.__file__).close()
            return np.load(f"{scratch}/x.npy")
    """
    project.step(body, top="import tempfile")
    assert reads_of(project.load()) == {}


@pytest.mark.parametrize(
    "body",
    [
        "subprocess.run([sys.executable, '-S', '-c', ''])",
        "socket.create_connection(('127.0.0.1', self.option)).close()",
    ],
)
def test_a_process_or_a_connection_is_never_known_to_be_unchanged(body, project):
    project.step(f"{body}\nreturn X", top="import socket, subprocess, sys")
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert changed(reads_of(project.load(), option=server.getsockname()[1]))


def test_a_large_file_is_digested_once(project, monkeypatch):
    project.step(f"{COMPUTED}.open().close()\nreturn X")
    project.write("w1.txt", "1" * 2**21)
    own = project.load()
    monkeypatch.setattr(hashlib, "file_digest", Mock(wraps=hashlib.file_digest))
    assert reads_of(own) == reads_of(own) != {}
    assert hashlib.file_digest.call_count == 1
