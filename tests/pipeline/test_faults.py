"""Configurations that fail, files that are damaged, and reruns that must not be stale."""

import json
import os
import pickle
import shutil
import threading
import time
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import tomli_w

import sweep
from sweep.datasets.readers.synthetic import Synthetic, generate
from sweep.engine import cluster
from sweep.matching import svm
from sweep.storage.folder import Folder
from tests.pipeline.in_process import run_in_process
from tests.sweeps import SMALL, assert_same_rows, command, table

pytestmark = pytest.mark.usefixtures("ray_session")

LISTING, IMAGES = generate(Synthetic(**SMALL["data"]["synthetic"]))
OWN = """
import os, time
from pathlib import Path
import numpy as np
from sklearn.base import BaseEstimator

class Thinned(BaseEstimator):
    def __init__(self, count=20):
        self.count = count

    def fit(self, X, y=None):
        if self.count == 13:
            raise RuntimeError("unlucky")
        if self.count == 15:
            os._exit(1)
        while self.count == 16 and Path(__file__).with_name("gate").exists():
            time.sleep(0.05)
        return self

    def transform(self, X):
        return X[:, ::3][:, : self.count] * (float("nan") if self.count == 14 else 1)

class FromFile(Thinned):
    def fit(self, X, y=None):
        name = "step" + os.extsep + str(self.count)
        self.step_ = int(Path(__file__).with_name(name).read_text())
        return self

    def transform(self, X):
        return X[:, :: self.step_]

class FromHelper(Thinned):
    def transform(self, X):
        import own_helper
        return X[:, :: own_helper.STEP]
"""


@pytest.fixture
def experiment(tmp_path):
    (tmp_path / "faulty.py").write_text(OWN)
    (tmp_path / "own_helper.py").write_text("STEP = 3\n")
    (tmp_path / "step.20").write_text("3")
    own = {"class": "faulty:Thinned", "dim_param": "count", "dims": [20], "matchers": ["euclidean"]}
    settings = {"methods": {"pca": {"dims": [5]}, "own": own}, "mlflow": {"max_runs": 2}}
    settings["fusion"] = {"methods": ["own", "pca"], "step": 0.5}
    (tmp_path / "own.toml").write_text(tomli_w.dumps(SMALL | settings))
    return tmp_path / "own.toml"


@pytest.fixture
def copy(small, tmp_path):
    return shutil.copytree(small, tmp_path / "small")


@pytest.mark.parametrize(
    ("kind", "file", "text"),
    [("FromFile", "step.20", "41"), ("FromHelper", "own_helper.py", "STEP = 41\n")],
)
def test_rows_follow_what_a_transformer_reads(experiment, tmp_path, kind, file, text):
    own = {"methods.own.class": f"faulty:{kind}"}
    before = sweep.run(experiment, tmp_path, overrides=own).single
    assert sweep.plan(experiment, tmp_path, overrides=own).single_rows_left == 0
    (tmp_path / file).write_text(text)
    assert sweep.plan(experiment, tmp_path, overrides=own).single_rows_left == 4
    with pytest.raises(sweep.SweepError, match="'own' changed"):
        sweep.load(tmp_path / "small").refit("own", "hard")
    again, fresh = (sweep.run(experiment, r, overrides=own) for r in (tmp_path, tmp_path / "new"))
    assert_same_rows(again.folder, fresh.folder)
    assert again.answer() == fresh.answer() and not again.single.equals(before)
    assert sweep.plan(experiment, tmp_path, overrides=own).single_rows_left == 0


def test_a_model_with_two_classes_pickles(experiment, tmp_path):
    other = {"methods.other.class": "faulty:FromHelper", "fusion.methods": ["own", "other"]}
    results = sweep.run(experiment, tmp_path, overrides=other)
    both = results.query("FROM fusion WHERE alpha = 0.5").config_id[0]
    model = results.refit(both, "hard")
    assert pickle.loads(pickle.dumps(model)).scores(IMAGES[:3]).equals(model.scores(IMAGES[:3]))


def test_failed_configurations_are_named_and_the_rest_finish(experiment, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "RETRIES", 0)
    with pytest.raises(sweep.SweepError) as caught:
        sweep.run(experiment, tmp_path, overrides={"methods.own.dims": [13, 14, 15, 20]})
    lines = str(caught.value).splitlines()
    assert lines[0].startswith("3 configurations failed")
    assert "own 13 euclidean: Fitting own 13 failed: RuntimeError: unlucky" in lines[1]
    assert "own 14 euclidean: own-14-concat-euclidean gave a NaN" in lines[2]
    assert "own 15 euclidean: Its worker process died" in lines[3]
    sound = sweep.run(experiment, tmp_path / "sound")
    assert_same_rows(tmp_path / "small", sound.folder)
    assert sweep.load(tmp_path / "small").answer() == sound.answer()


def test_a_failure_takes_no_configuration_of_its_task_with_it(tmp_path):
    """A cohort of equal images has no spread."""
    images, subjects = IMAGES.copy(), np.array(LISTING["subject"])
    images[subjects == "s1"] = images[0]
    experiment = {"data": {"arrays": {"images": images, "subjects": subjects}}}
    experiment |= {
        "methods": {"raw": {}},
        "cohort": {"images": "subject = 's1'", "norms": ["none", "t"]},
    }
    with pytest.raises(sweep.SweepError, match=r"1 configuration failed.*\n.*t-norm:") as run:
        sweep.run(experiment, tmp_path)
    assert set(run.value.results.single.cohort_norm) == {"none"}


def test_a_failed_enrolment_is_not_held_against_its_task_mates_later(tmp_path):
    """The winners are scored after the failure of the task that enrolled both."""
    vectors, subjects = np.random.default_rng(0).normal(size=(40, 6, 5)), np.arange(40) // 5
    experiment = {"data": {"arrays": {"images": vectors, "subjects": subjects}}}
    experiment |= {"methods": {"raw": {"matchers": ["svm"]}}, "svm": {"c": [1, 2]}}
    solve = svm.solve

    def picky(gram, subjects, c, tolerance):
        return solve(gram, subjects, c, tolerance) if c == 1 else 1 / 0

    with patch.object(svm, "solve", picky):
        results = run_in_process(experiment, tmp_path)
    assert set(results.single.c) == {1} and results.answer().probe_sets


@pytest.mark.slow
def test_the_command_shows_the_winners_and_fails(experiment, tmp_path):
    ended = command("run", experiment, "--set", "methods.own.dims=[13, 20]", cwd=tmp_path)
    assert ended.returncode == 1 and "own 20 euclidean" in ended.stdout
    assert ended.stderr.count("own 13 euclidean: ") == 1 and "Traceback" not in ended.stderr
    assert "part = 'dev'" in ended.stdout and "min(" not in ended.stdout


def test_a_task_that_hangs_is_named(experiment, tmp_path, monkeypatch):
    told, gate = [], tmp_path / "gate"

    def open_when_named():
        deadline = time.monotonic() + 60
        while (
            not any("Waiting for: Fitting own 16." in line for line in told)
            and time.monotonic() < deadline
        ):
            time.sleep(0.05)
        gate.unlink()

    gate.touch()
    monkeypatch.setattr(cluster, "SECONDS_BETWEEN_REMINDERS", 0.5)
    monkeypatch.setattr(cluster, "notice", told.append)
    threading.Thread(target=open_when_named).start()
    sweep.run(experiment, tmp_path, overrides={"methods.own.dims": [16]})
    assert any("Waiting for: Fitting own 16." in line for line in told)


@pytest.mark.parametrize("name", ["single", "fusion"])
def test_a_table_that_lacks_a_file_is_refused_until_it_is_restored(small, copy, name):
    min((copy / name).iterdir()).unlink()
    results = sweep.load(copy)
    for ask in (lambda: results.best("rank5"), lambda: sweep.query(copy, f"FROM {name}")):
        with pytest.raises(sweep.SweepError, match=rf"{name} has [\d,]+ rows, but the sweep made"):
            ask()
    sweep.run(SMALL, copy.parent)
    assert_same_rows(copy, small)


def zero_some_pages(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 8 : len(content) // 4] = bytes(len(content) // 4 - len(content) // 8)
    file.write_bytes(content)


def test_running_again_mends_damaged_files(small, copy):
    for name in ("single", "fusion"):
        zero_some_pages(min((copy / name).iterdir()))
    sweep.run(SMALL, copy.parent)
    assert_same_rows(copy, small)

    for place, file in enumerate(sorted((copy / "scores").iterdir())):
        zero_some_pages(file) if place % 2 else os.truncate(file, 100)
    for name in ("sweep.json", "images.parquet", "roles.parquet", "fits.json"):
        os.truncate(copy / name, 0)
    rows = {file: file.stat().st_ino for file in copy.glob("[sf][iu]*/*.parquet")}
    results = sweep.run(SMALL, copy.parent)
    assert rows == {file: file.stat().st_ino for file in copy.glob("[sf][iu]*/*.parquet")}
    for file in (small / "scores").iterdir():
        assert (copy / "scores" / file.name).read_bytes() == file.read_bytes()
    assert json.loads((copy / "sweep.json").read_text())["finished"]
    assert len(results.query("FROM roles")) == len(sweep.load(small).query("FROM roles"))


def test_rows_without_any_record_are_kept_aside_and_computed_again(small, copy):
    (copy / ".sweep.json").unlink()
    os.truncate(copy / "sweep.json", 0)
    sweep.run(SMALL, copy.parent)
    assert_same_rows(copy, small)
    assert len(table(next((copy / "superseded").iterdir()), "single")) == len(
        table(small, "single")
    )


def test_files_reach_the_disk_before_their_names(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(os, "fsync", lambda _: seen.append((tmp_path / "a").exists()))
    Folder.at(tmp_path).write("a", b"content")
    assert seen == [False]


@pytest.mark.parametrize("stage", ["single_rows", "fusion_rows"])
def test_a_rerun_that_fails_leaves_the_last_answer(small, copy, monkeypatch, stage):
    call = cluster.Cluster.call

    def interrupted(self, called, *rest):
        if stage in [getattr(given, "__name__", "") for given in (called, *rest)]:
            raise KeyboardInterrupt
        return call(self, called, *rest)

    monkeypatch.setattr(cluster.Cluster, "call", interrupted)
    with pytest.raises(KeyboardInterrupt):
        sweep.run(SMALL, copy.parent, overrides={"methods.csa.dims": [4, 5, 6]})
    results, finished = sweep.load(copy), sweep.load(small)
    pd.testing.assert_frame_equal(results.best(), finished.best())
    pd.testing.assert_frame_equal(results.scores(None, "easy"), finished.scores(None, "easy"))
    if stage == "single_rows":  # no table had changed yet
        pd.testing.assert_frame_equal(results.best("rank5"), finished.best("rank5"))


def test_older_rows_keep_their_versions(copy):
    record = json.loads((copy / "sweep.json").read_text())
    record["versions"]["numpy"] = "0.1"
    (copy / "sweep.json").write_text(json.dumps(record))
    for dims, later in (([5, 10], []), ([5, 7, 10], [np.__version__])):
        sweep.run(SMALL, copy.parent, overrides={"methods.pca.dims": dims})
        record = json.loads((copy / "sweep.json").read_text())
        assert record["versions"]["numpy"] == "0.1"
        assert [versions["numpy"] for versions in record["later_versions"]] == later


def test_a_name_with_a_number_gets_an_id_of_its_own(tmp_path):
    methods = {"pca": {"dims": [2]}, "pca-2": {"method": "raw", "matchers": ["svm"]}}
    methods["net-50"] = methods["pca-2"]
    rows = sweep.run(SMALL, tmp_path, overrides={"methods": methods}).single
    assert dict(zip(rows.method, rows.config_id, strict=True)) == {
        "pca": "pca-2-concat-svm-linear-10",
        "pca-2": "pca-2--concat-svm-linear-10",
        "net-50": "net-50-concat-svm-linear-10",
    }


def test_a_zero_embedding_is_named_before_the_start(tmp_path):
    vectors, paths = IMAGES[:, 9].astype(float), LISTING["path"].to_pylist()
    vectors[30] = 0
    np.savez(tmp_path / "deep.npz", paths=np.array(paths), embeddings=vectors)
    deep = {"embeddings": tmp_path / "deep.npz", "matchers": ["cosine"]}
    with pytest.raises(sweep.SweepError, match=f"only zeros, as those of {paths[30]} are"):
        sweep.run(SMALL, tmp_path / "results", overrides={"methods": {"deep": deep}})
    assert not (tmp_path / "results").exists()
