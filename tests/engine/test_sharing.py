import json
import os
import sys
from collections import Counter
from pathlib import Path

import pytest

import sweep
from sweep.pipeline.tasks import Task
from tests.sweeps import SMALL


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_each_basis_is_fitted_once_and_read_from_shared_memory(ray_session, tmp_path, monkeypatch):
    log, of = tmp_path / "log", Task.of

    def watched(stage, what, inputs, count):
        def report(*values):
            entry = {"stage": stage.__name__, "what": what, "process": os.getpid()}
            if stage.__name__ == "project":
                [(_, axes)] = values[0][0]._axes._panels
                for line in Path("/proc/self/maps").read_text().splitlines():
                    start, stop = (int(end, 16) for end in line.split()[0].split("-"))
                    if start <= axes.ctypes.data < stop:
                        entry |= {"mapping": line, "method": what.split()[2]}
            with log.open("a") as file:
                file.write(json.dumps(entry) + "\n")
            return stage(*values)

        return of(report, what, inputs, count)

    monkeypatch.setattr(Task, "of", watched)
    # Ray sends values under 100 KiB inside its messages, so the images are not tiny here.
    # Once resized they are no longer bytes, whose PCA would have no axes.
    changes = {"preprocess.size": [120, 120], "protocol.order": "random", "protocol.repeats": 2}
    sweep.run(SMALL, tmp_path, overrides=changes | {"fusion.members": "best"})

    entries = [json.loads(line) for line in log.read_text().splitlines()]
    fits = Counter(entry["what"] for entry in entries if entry["stage"] == "fit")
    assert fits == {f"Fitting {b}": 2 for b in ("pca 10", "2dpca 3", "2dlda 4", "csa 4, csa 6")}
    reads = [entry for entry in entries if "mapping" in entry]
    assert {entry["method"] for entry in reads} == {"pca", "2dpca", "2dlda", "csa"}
    assert all("plasma" in entry["mapping"] for entry in reads)
    assert Counter(entry["stage"] for entry in entries)["enrol_each"] == 2 * 4
    assert os.getpid() not in {entry["process"] for entry in entries}
