"""The manual's examples run as written.

Blocks marked `sh` and `python` are run, in order. One whose first line is a comment with a file's
name is saved under that name instead. `toml` blocks must be valid parts of an experiment.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from experiments.benchmarks.harness import write_faces
from sweep.experiment.loading import load_experiment
from tests.sweeps import command

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def write_inputs(folder):
    """What the examples expect a reader to have, made from synthetic faces."""
    faces = write_faces(folder / "my-faces", subjects=22, size=(32, 28))
    (folder / "strangers").mkdir()
    max(faces.iterdir()).rename(folder / "strangers/one")
    max(faces.iterdir()).rename(folder / "newcomer")
    files = sorted(faces.glob("*/*"))
    images = np.array([Image.open(file) for file in files])
    subjects = np.array([file.parent.name for file in files])
    np.savez(folder / "faces.npz", images=images, subjects=subjects)

    random = np.random.default_rng(0)
    paths = [file.relative_to(faces).as_posix() for file in files]
    for network in ("arcface", "adaface"):
        vectors = (images.reshape(len(images), -1) - images.mean()) @ random.normal(size=(896, 64))
        np.savez(folder / f"{network}.npz", paths=paths, embeddings=vectors)
    labels = np.arange(2000) % 4 == 0
    np.savetxt(folder / "scores.txt", np.c_[labels, random.normal(2 * labels)], ["%d", "%f"])

    names = [f"Person_{letter}" for letter in "ABCDEFGHIJKLMNOPQRST"]
    (folder / "lfw/faces").mkdir(parents=True)
    for name, own in zip(names, np.split(images, len(names)), strict=True):
        for number, image in enumerate(own, 1):
            Image.fromarray(image).save(folder / f"lfw/faces/{name}_{number:04}.jpg")
    lines = ["10\t12"]
    for one, other in zip(names[::2], names[1::2], strict=True):
        lines += [f"{one}\t{number}\t{number + 12}" for number in range(1, 13)]
        lines += [f"{one}\t{number}\t{other}\t{number}" for number in range(1, 13)]
    (folder / "lfw/pairs.txt").write_text("\n".join(lines))


@pytest.fixture(scope="module")
def workplace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    for name in ("dashboards", "experiments"):
        shutil.copytree(ROOT / name, folder / name)
    write_inputs(folder)
    assert command("demo", cwd=folder).returncode == 0
    return folder


@pytest.mark.slow
@each_page
def test_examples_run(page, workplace):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in blocks(page):
        if file := re.match(r"# (\w+\.\w+)\n", code):
            (workplace / file[1]).write_text(code, encoding="utf-8")
        elif shell := {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}.get(language):
            ended = subprocess.run(
                [*shell, code], cwd=workplace, env=os.environ | path, capture_output=True, text=True
            )
            assert ended.returncode == 0, f"{code}\n{ended.stderr}"


@each_page
def test_settings_are_valid_and_links_lead_somewhere(page):
    for settings in (tomllib.loads(code) for kind, code in blocks(page) if kind == "toml"):
        settings = {"data": {}} | settings if "pattern" not in settings else {"data": settings}
        if not {"path", "source"} & set(settings["data"]):
            settings["data"]["path"] = "faces"
        assert load_experiment(settings).methods
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
