from pathlib import Path

import pytest

import sweep
from tests.report.cases import AWKWARD, RICH, copy_of


@pytest.fixture(scope="session")
def reported(small, tmp_path_factory):
    """A copy of the small sweep with its full report."""
    folder = copy_of(small, tmp_path_factory.mktemp("reported"))
    sweep.load(folder).report()
    return folder


@pytest.fixture(scope="session")
def awkward(ray_session, tmp_path_factory):
    """The awkward sweep with its brief report."""
    root = tmp_path_factory.mktemp("awkward")
    sweep.run(AWKWARD, root)
    return root / AWKWARD["name"]


@pytest.fixture(scope="session")
def awkward_reported(awkward, tmp_path_factory):
    folder = copy_of(awkward, tmp_path_factory.mktemp("awkward-reported"))
    sweep.load(folder).report(faces=True)
    return folder


@pytest.fixture(scope="session")
def rich(ray_session, tmp_path_factory):
    """The sweep with every kind of axis, and its full report."""
    results = sweep.run(RICH, tmp_path_factory.mktemp("rich"))
    results.report()
    return Path(results.folder)
