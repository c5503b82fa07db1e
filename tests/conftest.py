import os

import pytest

import sweep
from sweep.engine.startup import local_ray
from sweep.tracking.environment import PRIVATE
from tests.sweeps import SMALL

os.environ.update(PRIVATE)
os.environ.pop("MLFLOW_TRACKING_URI", None)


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
