import pickle
import subprocess
import sys
from pathlib import Path
from textwrap import dedent, indent

import pytest

from sweep.own_code.transformers import load_transformer

STEP = """
import os
from pathlib import Path
import numpy as np
HERE = Path(__file__).parent
{top}

class Step:
    def __init__(self, option=None):
        self.option = option

    def transform(self, X):
{body}
"""


class Project:
    """A user's folder, with a class `steps:Step`."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(dedent(text))

    def step(self, body, top="", file="steps.py"):
        self.write(file, STEP.format(top=dedent(top), body=indent(dedent(body), " " * 8)))

    def load(self, target="steps:Step", **params):
        return load_transformer("features.mine", target, self.folder, params, None, 0)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def elsewhere(tmp_path):
    """Runs a script on `given` in a new process and an empty folder, and returns its `result`."""

    def run(script, given=None):
        (tmp_path / "empty").mkdir(exist_ok=True)
        head = f"import pickle, sys\nsys.path.append({str(Path(__file__).parents[2])!r})\n"
        head += "given = pickle.load(sys.stdin.buffer)\n"
        line = [
            sys.executable,
            "-c",
            f"{head}{dedent(script)}\npickle.dump(result, sys.stdout.buffer)",
        ]
        output = subprocess.check_output(line, input=pickle.dumps(given), cwd=tmp_path / "empty")
        return pickle.loads(output)

    return run
