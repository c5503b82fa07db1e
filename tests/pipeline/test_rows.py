"""Whole sweeps against plain implementations and published reference values."""

import json
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import sweep
from sweep.datasets.readers.synthetic import Synthetic, generate
from sweep.matching import MATCHERS
from sweep.methods import METHODS
from tests import plain
from tests.datasets.feret_like import write_feret_like
from tests.real_data import real_data
from tests.sweeps import SMALL, table

pytestmark = pytest.mark.usefixtures("ray_session")

SUBSPACES = [name for name, method in METHODS.items() if method.learns]
SIGNED = [name for name, matcher in MATCHERS.items() if not matcher.needs_unsigned]
EXPERIMENTS = Path(__file__).parents[2] / "experiments"


def test_every_row_equals_a_plain_implementation(tmp_path):
    experiment = SMALL | {
        "protocol": SMALL["protocol"]
        | {"unenrolled": "impostors"}
        | {"train": "condition = 'expression'", "order": "random", "repeats": 2},
        "methods": {name: {"dims": [3, 5], "matchers": SIGNED} for name in SUBSPACES},
        "fusion": {"methods": ["pca_fs", "lda", "2dpca", "csa"], "step": 0.5, "members": 2}
        | {"norms": ["none", "zscore", "minmax"]},
        "metrics": {"ranks": [3], "fmr": [0.05]},
    }
    listing, images = generate(Synthetic(**SMALL["data"]["synthetic"]))
    first_enrolled = listing["subject"].unique()[2].as_py()
    experiment["protocol"]["gallery"] = f"condition = 'frontal' AND subject >= '{first_enrolled}'"
    sweep.run(experiment, tmp_path)
    faces = dict(zip(listing["path"].to_pylist(), images / 255, strict=True))
    roles = pd.read_parquet(tmp_path / "small/roles.parquet")
    subjects = sorted(set(roles[roles.role == "gallery"].subject))

    @cache
    def having(repeat, role, probe_set=None):
        rows = roles[(roles.repeat == repeat) & (roles.role == role)]
        rows = rows[rows.probe_set == probe_set] if probe_set else rows
        owners = [subjects.index(s) if s in subjects else 99 for s in rows.subject]
        return rows, np.array([faces[path] for path in rows.path]), np.array(owners)

    @cache
    def features(repeat, probe_set, method, dim):
        (who, training, _), (_, gallery, owners) = (
            having(repeat, "train"),
            having(repeat, "gallery"),
        )
        everything = np.concatenate([training, gallery, having(repeat, "probe", probe_set)[1]])
        labels = who.subject.to_numpy(str)
        found, values = plain.features(method, dim, training, labels, everything, gallery, owners)
        return *np.split(found, [len(training), len(training) + len(gallery)]), values

    @cache
    def scores(repeat, probe_set, method, dim, strategy, matcher):
        training, gallery, probes, values = features(repeat, probe_set, method, dim)
        owners = having(repeat, "gallery")[2]
        return plain.scores(matcher, strategy, training, gallery, owners, probes, values)

    def member(row, prefix=""):
        config = (row[prefix + name] for name in ("method", "dim", "strategy", "matcher"))
        return scores(row["repeat"], row["probe_set"], *config)

    single, fusion = table(tmp_path / "small", "single"), table(tmp_path / "small", "fusion")
    assert len(single) == (4 + 2 * 3) * 2 * len(SIGNED) * 2 * 2 * 2
    assert len(fusion) == 2**4 * 3 * 10 * 2 * 2 * 2
    for row in [*single.to_dict("records"), *fusion.sample(400, random_state=0).to_dict("records")]:
        probes, _, owners = having(row["repeat"], "probe", row["probe_set"])
        if "norm" in row:
            names = "alpha", "beta", "gamma", "delta"
            members = [member(row, f"{name}_") for name in names]
            dev = (probes.part == "dev").to_numpy()
            normed = [plain.normalise(m, row["norm"], m[dev]) for m in members]
            matrix = plain.fuse(normed, [row[name] for name in names])
        else:
            matrix = member(row)
        here = (probes.part == row["part"]).to_numpy()
        expected = plain.metrics(matrix[here], owners[here], (1, 3), (0.05,))
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-6), row
        assert row["n_genuine"] == (owners[here] != 99).sum()
        assert row["n_genuine"] + row["n_impostor"] == matrix[here].size


ORL = [
    ("pca", 30, "concat", "svm", 0.0625, 0.8375),
    ("pca", 30, "concat", "euclidean", 0.0788, 0.7906),
    ("2dpca", 6, "concat", "svm", 0.0437, 0.8719),
    ("2dpca", 6, "mean", "svm", 0.0865, 0.7719),
    ("2dpca", 6, "weighted", "svm", 0.0594, 0.8469),
    ("2dpca", 4, "mean", "euclidean", 0.0719, 0.8688),
    ("2dlda", 6, "concat", "svm", 0.0406, 0.8875),
    ("2dlda", 6, "weighted", "svm", 0.0563, 0.8625),
    ("2dlda", 6, "concat", "cosine", 0.0594, 0.8812),
    ("csa", 12, "concat", "svm", 0.0469, 0.8781),
    ("csa", 12, "concat", "euclidean", 0.0906, 0.8219),
]


def test_reference_values_on_orl(tmp_path):
    dims = {"pca": [30], "2dpca": [4, 6], "2dlda": [6], "csa": [12]}
    matchers = ["svm", "euclidean", "cosine"]
    results = sweep.run(
        {
            "data": {"path": real_data("orl")},
            "protocol": {"holdout": 0},
            "methods": {name: {"dims": own, "matchers": matchers} for name, own in dims.items()},
        },
        tmp_path,
    )
    single = results.single.set_index(["method", "dim", "strategy", "matcher"])
    for *config, eer, rank1 in ORL:
        assert list(single.loc[tuple(config), ["eer", "rank1"]]) == pytest.approx(
            [eer, rank1], abs=6e-5
        )
    fusion = results.query("""
        SELECT eer, rank1 FROM fusion WHERE norm = 'zscore' AND alpha = 0.2 AND beta = 0.5
        AND gamma = 0.3 AND alpha_config_id = '2dpca-6-concat-svm-linear-10'
        AND beta_config_id = '2dlda-6-concat-svm-linear-10' AND gamma_matcher = 'svm'
    """)
    assert fusion.to_numpy().tolist() == [pytest.approx([0.0406, 0.8906], abs=1 / 320 + 1e-4)]


def test_what_the_data_cannot_give_is_left_out(tmp_path, capsys):
    methods = {"pca": {"dims": [5, 23, 24]}, "pca_fs": {"dims": {"to": 23}, "energy": 0.8}}
    results = sweep.run(SMALL | {"methods": methods}, tmp_path)
    picks = results.query("FROM selection ORDER BY step")
    pool = picks.pool[0]
    assert 1 < pool < 23
    assert sorted(picks.component) == list(range(1, pool + 1))
    assert results.single.groupby("method").dim.max().to_dict() == {"pca": 23, "pca_fs": pool}
    assert json.loads(results.single.params.iloc[-1]) == {"energy": 0.8}
    told = capsys.readouterr().err
    assert told.count("Left out pca at dimension 24") == 1
    assert f"Left out pca_fs at dimensions {pool + 1} to 23" in told
    assert sweep.plan(SMALL | {"methods": methods}, tmp_path).single_rows_left == 0


def test_one_training_image_each_names_the_methods_that_need_more(tmp_path, capsys):
    one = {"protocol.enrol": 1, "methods.lda": {}, "methods.pca_fs": {}}
    assert sweep.plan(SMALL, tmp_path, overrides=one).fusion_rows == 0
    told = capsys.readouterr().err
    assert all(f"Left out {name}, which needs two" in told for name in ("lda", "2dlda", "pca_fs"))
    with pytest.raises(sweep.SweepError, match=r"Nothing is left.*lda, which needs two"):
        sweep.plan(SMALL, tmp_path, overrides={"protocol.enrol": 1, "methods": {"lda": {}}})


def test_unaligned_photographs_with_an_eye_file(tmp_path):
    folder = real_data("scrapshots")
    experiment = {
        "data": {"path": folder, "pattern": r"(?P<subject>\d{5})", "eyes": folder / "coords.txt"},
        "preprocess": {"align": "feret", "mask": True, "equalize": True, "standardize": True},
        "methods": {"2dlda": {"dims": [8], "matchers": ["svm", "whitened_cosine"]}},
    }
    results = sweep.run(experiment, tmp_path)
    assert len(results.query("FROM images")) == 173
    assert (results.single.eer < 0.4).all()
    assert Image.open(tmp_path / "sweep/faces.png").width > 1000


@pytest.mark.slow
@pytest.mark.parametrize(("name", "data", "fusions"), [("orl", "orl", 2), ("yale-b", "yale_b", 10)])
def test_the_papers_grid_on_real_faces(name, data, fusions, tmp_path):
    overrides = {"data.path": real_data(data)}
    results = sweep.run(EXPERIMENTS / f"{name}.toml", tmp_path, overrides=overrides)
    counts = results.query("SELECT count(*), count(DISTINCT config_id), count(eer) FROM fusion")
    assert counts.to_numpy().tolist() == [[950_400 * fusions, 950_400, 950_400 * fusions]]
    assert results.best().eer[0] < 0.1


@pytest.mark.slow
def test_the_feret_protocol_on_generated_images(tmp_path):
    lines = (real_data("feret") / "coords.3368").read_text().splitlines()
    names = [line.split()[0] for line in lines if line.strip()]
    often = [subject for subject, count in Counter(name[:5] for name in names).items() if count > 3]
    folder = write_feret_like(tmp_path / "in", names + [f"{s}ql010_940128" for s in often[:48]])
    overrides = {"data.path": folder, "data.eyes": folder / "eyes.txt"}
    results = sweep.run(EXPERIMENTS / "feret.toml", tmp_path, overrides=overrides)
    best = results.best()
    assert set(best.probe_set) == {"within_180_days", "beyond_540_days", "non_frontal"}
    assert set(best.winner) == {"pca", "pca_fs"}
    assert (best.rank20 > 0.5).all()
    assert len(results.answer().probe_sets["non_frontal"].overall.cmc) == 240
