"""Chains of feature steps in whole sweeps."""

import json
import pickle
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import BaseEstimator
from sklearn.preprocessing import StandardScaler

import sweep
from sweep.datasets.readers.synthetic import Synthetic, generate
from sweep.pipeline import feature_batches, stages
from sweep.pipeline.tasks import Task
from tests import plain, plain_features
from tests.real_data import real_data
from tests.sweeps import SMALL, assert_same_rows

pytestmark = pytest.mark.usefixtures("ray_session")

LISTING, IMAGES = generate(Synthetic(**SMALL["data"]["synthetic"]))
PATHS, SUBJECTS = (LISTING[name].to_pylist() for name in ("path", "subject"))
CHAINS = {
    "plain": [],
    "light": ["tan_triggs"],
    "texture": ["tan_triggs", {"step": "lbp", "radius": 1, "grid": [2, 3]}],
}
FEATURED = SMALL | {
    "protocol": SMALL["protocol"] | {"order": "random", "repeats": 2},
    "features": CHAINS,
    "cohort": {"images": 0.25, "top": [10]},
    "methods": {
        "2dpca": {"dims": [3], "strategies": ["concat"]},
        "pca": {"dims": [6], "matchers": ["whitened_cosine"], "features": ["texture"]},
        "histograms": {
            "method": "raw",
            "matchers": ["chi_square"],
            "pooling": ["nearest", "centroid"],
        },
    },
    "fusion": {"methods": ["2dpca", "histograms"], "step": 0.5, "norms": ["zscore"]},
}


@pytest.fixture(scope="module")
def featured(ray_session, tmp_path_factory):
    """The results, and how often each task was asked for."""
    tasks, of = Counter(), Task.of

    def counted(stage, what, *rest):
        tasks[what] += 1
        return of(stage, what, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Task, "of", counted)
        patch.setattr(feature_batches, "BATCH_VALUES", 100 * IMAGES[0].size)
        return sweep.run(FEATURED, tmp_path_factory.mktemp("featured")), tasks


def test_every_row_equals_a_plain_implementation(featured):
    results, _ = featured
    roles, outputs = results.query("FROM roles"), {}
    for steps in set(results.single.feature_params):
        outputs[steps] = IMAGES / 255
        for step, params in json.loads(steps).items():
            outputs[steps] = np.array(
                [getattr(plain_features, step)(x, **params) for x in outputs[steps]]
            )

    def scores(row, prefix=""):
        own = roles[
            (roles.repeat == row["repeat"])
            & (roles.probe_set.fillna(row["probe_set"]) == row["probe_set"])
        ]
        people, items = own[own.role == "gallery"].subject, outputs[row[f"{prefix}feature_params"]]
        gallery, cohort, probes = (
            items[[PATHS.index(path) for path in own[own.role == role].path]]
            for role in ("gallery", "cohort", "probe")
        )
        labels, method = pd.factorize(people)[0], row[f"{prefix}method"]
        gallery, cohort, probes = (
            x.reshape(len(x), 1, -1)
            if method == "histograms"
            else plain.features(method, int(row[f"{prefix}dim"]), gallery, labels, x)[0]
            for x in (gallery, cohort, probes)
        )

        def match(enrolled, labels, probing, pooling=row[f"{prefix}pooling"]):
            inputs = gallery, enrolled, labels, probing, None, pooling
            return plain.scores(row[f"{prefix}matcher"], "concat", *inputs)

        norm = row[f"{prefix}cohort_norm"]
        to_cohort = match(cohort, np.arange(len(cohort)), probes) if norm in "ts" else None
        of_cohort = match(gallery, labels, cohort)
        matrix = plain.cohort_normalise(
            match(gallery, labels, probes), norm, to_cohort, of_cohort, 10
        )
        probing = own[own.role == "probe"]
        return (
            matrix,
            probing.subject.map(list(people.unique()).index).to_numpy(),
            probing.part.to_numpy(),
        )

    single, fusion = results.single, results.fusion.query("alpha == 0.5")
    assert single.groupby("method").features.agg(set).to_dict() == {
        "2dpca": {"plain", "light"},  # not the vectors
        "pca": {"texture"},
        "histograms": {"plain", "texture"},  # not the negative pixels
    }
    assert set(single[single.matcher == "svm"].cohort_norm) == {"none", "z"}
    assert (fusion.alpha_features != fusion.beta_features).any()
    for row in pd.concat([single.sample(60, random_state=0)]).to_dict("records") + fusion.sample(
        20, random_state=0
    ).to_dict("records"):
        if "norm" in row:
            (a, owners, parts), (b, *_) = scores(row, "alpha_"), scores(row, "beta_")
            matrix = sum(0.5 * plain.normalise(m, "zscore", m[parts == "dev"]) for m in (a, b))
        else:
            matrix, owners, parts = scores(row)
        expected = plain.metrics(matrix[parts == row["part"]], owners[parts == row["part"]])
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-6), row


def test_each_step_runs_once_for_all_repeats_and_chains(featured):
    batches = -(-len(PATHS) // 100)
    assert {what: count for what, count in featured[1].items() if "The step" in what} == {
        "The step tan_triggs of the features 'light'": batches,
        "The step lbp of the features 'texture'": 2 * batches,
    }


def test_a_new_chain_and_probe_set_add_only_their_rows(featured, tmp_path):
    fewer = {"features": {"plain": [], "texture": CHAINS["texture"]}}
    fewer["protocol.probes"] = {"easy": SMALL["protocol"]["probes"]["easy"]}
    first = sweep.run(FEATURED, tmp_path, overrides=fewer)
    files, count = (
        {f: f.stat().st_ino for f in tmp_path.glob("small/*/*.parquet")},
        len(first.single),
    )
    assert sweep.plan(FEATURED, tmp_path).single_rows_left == len(featured[0].single) - count
    sweep.run(FEATURED, tmp_path)
    assert files.items() <= {f: f.stat().st_ino for f in tmp_path.glob("small/*/*.parquet")}.items()
    assert_same_rows(tmp_path / "small", featured[0].folder)


ORL = [
    ("raw", "plain", "euclidean", "nearest", 0.1031, 0.8219),
    ("raw", "plain", "euclidean", "centroid", 0.1062, 0.8094),
    ("raw", "plain", "euclidean", "average", 0.1219, 0.7656),
    ("raw", "light", "cosine", "nearest", 0.2469, 0.5281),
    ("2dpca", "light", "svm", "", 0.2719, 0.4875),
    ("raw", "lbp", "euclidean", "nearest", 0.1125, 0.8781),
    ("raw", "lbp", "svm", "", 0.0437, 0.9094),
    ("pca", "lbp", "cosine", "nearest", 0.0656, 0.8875),
    ("counts", "rootless", "chi_square", "nearest", 0.1168, 0.8812),
]


def test_reference_values_on_orl(tmp_path):
    lbp = {"step": "lbp", "grid": 4}
    experiment = {
        "data": {"path": real_data("orl")},
        "protocol": {"holdout": 0},
        "features": {
            "plain": [],
            "light": "tan_triggs",
            "lbp": lbp,
            "rootless": lbp | {"root": False},
        },
        "methods": {
            "raw": {
                "matchers": ["euclidean", "cosine", "svm"],
                "pooling": ["nearest", "centroid", "average"],
            },
            "2dpca": {"dims": 6, "strategies": "concat", "features": "light"},
            "pca": {"dims": 40, "matchers": "cosine", "features": "lbp"},
            "counts": {"method": "raw", "matchers": "chi_square", "features": "rootless"},
        },
    }
    rows = sweep.run(experiment, tmp_path).single.fillna({"pooling": ""})
    rows = rows.set_index(["method", "features", "matcher", "pooling"])
    for *config, eer, rank1 in ORL:
        assert list(rows.loc[tuple(config), ["eer", "rank1"]]) == pytest.approx(
            [eer, rank1], abs=6e-5
        )

    cohort = {"images": "subject[2:]::int > 30", "top": [20, 100]}
    experiment |= {"name": "cohort", "features": {"plain": []}, "cohort": cohort}
    rows = sweep.run(experiment | {"methods": {"raw": {"matchers": "euclidean"}}}, tmp_path).single
    eers = rows.fillna({"cohort_top": 100}).set_index(["cohort_norm", "cohort_top"]).eer
    found = [eers[norm, 100] for norm in ("none", "t", "z", "s")] + [eers["s", 20]]
    assert found == pytest.approx([0.1042, 0.0667, 0.0833, 0.0583, 0.0596], abs=6e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods.2dpca.features": "texture"}, "2dpca needs images, and 'texture' gives vectors"),
        ({"methods.histograms.features": "light"}, "chi_square takes no negative values"),
        ({"preprocess.standardize": True}, "pca cannot take the features 'texture'.*negative"),
        ({"methods.pca.matchers": "chi_square"}, "a subspace gives some"),
        ({"methods.pca.features": "textur"}, "Did you mean 'texture'"),
        ({"methods.2dpca.pooling": "centroid"}, "pooling needs a matcher that is a distance"),
        ({"features.light": ["tan_trigs"]}, "Did you mean 'tan_triggs'"),
        ({"features.light": [{"step": "lbp", "gird": 3}]}, "Did you mean 'grid'"),
        ({"features.light": [{"radius": 3}]}, "either step"),
        ({"features.light": ["unit_length", "resize"]}, "height"),
        ({"features.texture": ["lbp", {"class": StandardScaler}]}, "StandardScaler learns"),
        ({"methods.lda.method": "pca"}, "'lda' is taken"),
    ],
)
def test_what_does_not_fit_is_refused_before_the_start(changes, message, tmp_path):
    with pytest.raises(sweep.SweepError, match=message):
        sweep.run(FEATURED, tmp_path / "results", overrides=changes)
    assert not (tmp_path / "results").exists()


def test_a_chain_that_nobody_named_is_skipped(tmp_path, capsys):
    plan = sweep.plan(SMALL | {"features": CHAINS, "preprocess": {"standardize": True}}, tmp_path)
    assert plan.single_rows == sweep.plan(SMALL, tmp_path).single_rows
    assert "Left out the features 'light'" in capsys.readouterr().err


def test_another_method_under_the_same_name_is_not_resumed_over(tmp_path):
    own = {"methods": {"mine": {"method": "pca", "dims": [3]}}}
    sweep.run(SMALL, tmp_path, overrides=own)
    assert (
        sweep.plan(SMALL, tmp_path, overrides=own | {"methods.mine.method": "lda"}).single_rows_left
        == 4
    )


def test_embeddings_need_no_images_and_take_subspaces(tmp_path):
    vectors = IMAGES[:, 5:15:3].reshape(len(IMAGES), -1) / 9
    np.savez(tmp_path / "deep.npz", paths=np.array(PATHS), embeddings=vectors)
    LISTING.to_pandas().to_csv(tmp_path / "manifest.csv", index=False)
    deep = {"embeddings": tmp_path / "deep.npz", "matchers": ["euclidean"]}
    methods = {
        "deep": deep,
        "unit": deep | {"features": "unit"},
        "fisher": deep | {"method": "lda", "dims": 4},
    }
    changes = {
        "data": {"path": tmp_path / "manifest.csv"},
        "methods": methods,
        "features": {"unit": "unit_length"},
    }
    results = sweep.run(SMALL | changes, tmp_path)
    assert dict(zip(results.single.method, results.single.dim, strict=True)) == {
        "deep": 72,
        "unit": 72,
        "fisher": 4,
    }
    gallery = vectors[
        [PATHS.index(path) for path in results.query("FROM roles WHERE role = 'gallery'").path]
    ]
    labels = np.arange(len(gallery)) // 2
    enrolled, probes = (
        plain.features("lda", 4, gallery[:, None], labels, x[:, None])[0]
        for x in (gallery, vectors)
    )
    expected = plain.scores("euclidean", "concat", enrolled, enrolled, labels, probes, None)
    found = results.refit("fisher", "easy").scores(embeddings={"fisher": vectors})
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_a_copy_of_a_gallery_file_never_probes_though_nothing_is_decoded(tmp_path, capsys):
    paths = [f"s{number // 4}/{number}.png" for number in range(16)]
    for path, image in zip(paths, IMAGES[[0, 1, 0, *range(3, 16)]], strict=True):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        Image.fromarray(image).save(tmp_path / path)
    np.savez(tmp_path / "deep.npz", paths=np.array(paths), embeddings=IMAGES[:16, 9])
    sweep.plan(
        {"data": {"path": tmp_path}, "methods": {"deep": {"embeddings": tmp_path / "deep.npz"}}},
        tmp_path / "results",
    )
    assert "s0/2.png = s0/0.png" in capsys.readouterr().err


class Rows(BaseEstimator):
    takes_images = takes_batches = True

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        assert X.ndim == 3 and len(X) > 1
        return X.mean(axis=2)


def test_arrays_numpy_numbers_and_a_transformer_of_whole_images(tmp_path, monkeypatch):
    monkeypatch.setattr(stages, "PIECE_VALUES", 5000)
    arrays = {"images": IMAGES, "subjects": np.array(SUBJECTS), "shot": LISTING["shot"].to_numpy()}
    experiment = {
        "data": {"arrays": arrays},
        "protocol": {"gallery": "shot = 1", "enrol": np.int64(2), "holdout": np.float32(0.5)},
        "methods": {
            "pca": {"dims": np.arange(2, 5)},
            "rows": {"class": Rows, "matchers": "euclidean"},
        },
        "svm": {"c": np.array([0.1], np.float32)},
    }
    results = sweep.run(experiment, tmp_path)
    assert set(results.single.config_id) == {
        "rows-concat-euclidean",
        *(f"pca-{d}-concat-svm-linear-0.1" for d in (2, 3, 4)),
    }
    assert results.refit("rows").scores(IMAGES[:2]).shape == (2, 12)
    assert sweep.load(results.folder, experiment).refit("pca").scores(IMAGES[:2]).shape == (2, 12)
    with pytest.raises(sweep.SweepError, match="arrays"):
        sweep.load(results.folder).refit("pca")


OWN_STEP = """
class Band:
    def __init__(self, top=0):
        self.top = top

    def transform(self, images):
        return images[:, self.top : self.top + 10]
"""
PACKAGE_STEP = """
from sweep.features._step import Layout, Parameter, Step

STEP = Step(
    "band",
    "Band",
    lambda image, top: image[top : top + 10],
    lambda layout, top: Layout((10, layout.shape[1]), layout.signed),
    lambda layout, top: 100,
    {"top": Parameter(int, 0, 0, 10)},
)
"""
SWEEP_A_STEP = """
import pickle, sys, sweep
experiment, images = pickle.load(sys.stdin.buffer)
results = sweep.run(experiment, "results")
config_id = results.query("FROM single WHERE feature_params LIKE '%7%'").config_id[0]
sys.stdout.buffer.write(pickle.dumps(results.refit(config_id, "easy").scores(images).to_numpy()))
"""


@pytest.mark.parametrize("home", ["user", pytest.param("package", marks=pytest.mark.slow)])
def test_a_step_in_one_file_reaches_everything(home, tmp_path):
    step = {"class": "band:Band", "folder": tmp_path} if home == "user" else {"step": "band"}
    experiment = SMALL | {"features": {"strip": [step | {"top": [3, 7]}, "standardize"]}}
    experiment["methods"] = {"raw": {"matchers": "euclidean"}}
    if home == "user":
        (tmp_path / "band.py").write_text(OWN_STEP)
        results = sweep.run(experiment, tmp_path / "results")
        config_id = results.query("FROM single WHERE feature_params LIKE '%7%'").config_id[0]
        refitted = pickle.loads(pickle.dumps(results.refit(config_id, "easy"))).scores(IMAGES)
    else:
        shutil.copytree(Path(sweep.__file__).parent, tmp_path / "sweep")
        (tmp_path / "sweep/features/band.py").write_text(PACKAGE_STEP)
        line, given = [sys.executable, "-c", SWEEP_A_STEP], pickle.dumps((experiment, IMAGES))
        refitted = pickle.loads(subprocess.check_output(line, input=given, cwd=tmp_path))

    folder = tmp_path / "results/small"
    steps = {
        json.dumps(json.loads(text)).lower()
        for text in pd.read_parquet(folder / "single").feature_params
    }
    assert steps == {json.dumps({"band": {"top": top}, "standardize": {}}) for top in (3, 7)}
    with closing(sqlite3.connect(folder.parent / "mlflow.db")) as store:
        logged = store.execute("SELECT value FROM params WHERE key = 'feature_params'").fetchall()
    assert {json.dumps(json.loads(text)).lower() for (text,) in logged} == steps
    assert "strip[top=" in (folder / "report/index.html").read_text(encoding="utf-8")
    bands = np.array([plain_features.standardize(image[7:17] / 255).ravel() for image in IMAGES])[
        :, None
    ]
    gallery = bands[
        [
            PATHS.index(p)
            for p in pd.read_parquet(folder / "roles.parquet").query("role == 'gallery'").path
        ]
    ]
    expected = plain.scores(
        "euclidean", "concat", gallery, gallery, np.arange(24) // 2, bands, None
    )
    np.testing.assert_allclose(refitted, expected, atol=1e-6)
