from functools import cache
from pathlib import Path

import pytest

import sweep
from tests.dashboards import cases


@pytest.fixture(scope="session")
def swept(small, tmp_path_factory):
    """Gives the folder of `small` or of one of `cases`, which is swept when first asked for."""

    @cache
    def folder_of(name):
        if name == "small":
            return small
        root = tmp_path_factory.mktemp(name)
        return Path(sweep.run(getattr(cases, name)(root), root).folder).absolute()

    return folder_of
