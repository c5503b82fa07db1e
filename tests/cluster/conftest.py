import shutil
from pathlib import Path

import pytest
import tomli_w
from PIL import Image

from sweep.datasets.readers.synthetic import Synthetic, generate
from tests.cluster.machines import ENVIRONMENT, Machine
from tests.sweeps import SMALL

EXPERIMENT = SMALL | {
    "name": "faces",
    "data": {"path": "images"},
    "protocol": {
        "order": "random",
        "repeats": 3,
        "probes": {"easy": "path LIKE '%frontal%'", "hard": "path NOT LIKE '%frontal%'"},
    },
    "methods": SMALL["methods"]
    | {"own": {"class": "gated:Projection", "dim_param": "size", "dims": [4, 8]}},
    "mlflow": {"max_runs": 40},
}


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A user's folder, with images that git ignores, a transformer and `faces.toml`."""
    folder = tmp_path_factory.mktemp("project")
    table, images = generate(Synthetic.model_validate(SMALL["data"]["synthetic"]))
    for number, (row, image) in enumerate(zip(table.to_pylist(), images, strict=True)):
        file = folder / "images" / row["subject"] / f"{row['condition']}-{number}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(file)
    (folder / ".gitignore").write_text("images/\n*.png\n*.py\n")
    (folder / "faces.toml").write_text(tomli_w.dumps(EXPERIMENT))
    shutil.copy(Path(__file__).with_name("gated.py"), folder)
    ENVIRONMENT["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    return folder


@pytest.fixture(scope="session")
def experiment(project):
    return project / "faces.toml"


@pytest.fixture(scope="session")
def undisturbed(experiment, tmp_path_factory):
    """The results of a local run that met no fault."""
    with Machine(tmp_path_factory.mktemp("undisturbed")) as machine:
        machine.sweep("run", experiment, "--cpus", 2).succeed()
    return machine.home / "results/faces"


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path) as machine:
        yield machine
