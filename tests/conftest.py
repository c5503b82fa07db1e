import os

import pytest

import sweep
from sweep.engine.startup import local_ray
from sweep.experiment.starter import starter_text
from sweep.tracking.environment import PRIVATE
from tests.real_data import real_data
from tests.sweeps import SMALL

os.environ.update(PRIVATE)
os.environ.pop("MLFLOW_TRACKING_URI", None)


def pytest_collection_modifyitems(items):
    """The longest file goes first, or parallel workers would end up waiting for it."""
    items.sort(key=lambda item: item.path.name != "test_manual.py")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where every tool and data set should be present, a skip means that something went unused."""
    report = yield
    if report.skipped and os.environ.get("SWEEP_TESTS_MUST_RUN"):
        report.outcome, report.longrepr = "failed", f"It must run here. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def ray_session():
    """One real Ray for the sweeps that tests run in this process."""
    with local_ray(2):
        yield


@pytest.fixture(scope="session")
def small(ray_session, tmp_path_factory):
    """The folder of a finished sweep, which tests must leave as it is."""
    root = tmp_path_factory.mktemp("results")
    sweep.run(SMALL, root)
    return root / "small"


@pytest.fixture(scope="session")
def yale_b_starter(ray_session, tmp_path_factory):
    """The folder of the sweep that `sweep init` writes for Yale B. Tests must leave its rows."""
    file = tmp_path_factory.mktemp("starter") / "yale_b.toml"
    file.write_text(starter_text(real_data("yale_b"), file), encoding="utf-8")
    sweep.run(file, file.parent / "results")
    return file.parent / "results/yale_b"
