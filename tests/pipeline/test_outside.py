"""Users' transformers, embeddings and scores, and taking results away."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w
from PIL import Image
from pyeer.eer_stats import calculate_roc, get_eer_values
from scipy.spatial.distance import cdist
from sklearn.decomposition import NMF, PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sweep
from sweep.datasets.readers.synthetic import Synthetic, generate
from tests import plain
from tests.real_data import real_data
from tests.sweeps import SMALL, table

pytestmark = pytest.mark.usefixtures("ray_session")

EXAMPLE = Path(__file__).parents[2] / "experiments/own-method/orl.toml"
LISTING, IMAGES = generate(Synthetic(**SMALL["data"]["synthetic"]))
PATHS = LISTING["path"].to_pylist()
OWN_METHOD = """
from sklearn.base import BaseEstimator
from own_step import STEP

class Thinned(BaseEstimator):
    def __init__(self, count=1):
        self.count = count

    def fit(self, X, y=None):
        if self.count == 13:
            raise RuntimeError("unlucky")
        return self

    def transform(self, X):
        return X[:, ::STEP][:, : self.count] * (float("nan") if self.count == 14 else 1)
"""


def matrix(scores):
    wide = scores.pivot(index="probe_key", columns="claimed_subject", values="score")
    return wide[scores.claimed_subject.unique()]


def images_of(paths):
    return IMAGES[[PATHS.index(path) for path in paths]]


@pytest.fixture
def own_file(tmp_path):
    (tmp_path / "own_method.py").write_text(OWN_METHOD)
    (tmp_path / "own_step.py").write_text("STEP = 3\n")
    own = {"class": "own_method:Thinned", "dim_param": "count", "dims": [40]}
    methods = {"pca": {"dims": [5]}, "own": own | {"matchers": ["euclidean"]}}
    experiment = SMALL | {"methods": methods, "fusion": {"methods": ["own", "pca"]}}
    (tmp_path / "own.toml").write_text(tomli_w.dumps(experiment))
    return tmp_path / "own.toml"


def test_a_change_to_a_users_code_is_not_resumed_over(own_file, tmp_path):
    before = sweep.run(own_file, tmp_path).single.query("method == 'own'")
    assert sweep.plan(own_file, tmp_path).single_rows_left == 0
    (tmp_path / "own_step.py").write_text("STEP = 7\n")
    assert sweep.plan(own_file, tmp_path).single_rows_left == len(before)
    with pytest.raises(sweep.SweepError, match="'own' changed"):
        sweep.load(tmp_path / "small").refit("own", "hard")
    results = sweep.run(own_file, tmp_path)
    scores = matrix(results.scores("own", "hard"))
    gallery = results.query("FROM roles WHERE role = 'gallery'").path
    thinned = [
        images_of(p).reshape(len(p), -1)[:, ::7][:, :40] / 255 for p in (scores.index, gallery)
    ]
    np.testing.assert_allclose(scores, -cdist(*thinned).reshape(len(scores), -1, 2).min(axis=2))
    assert len(pd.read_parquet(tmp_path / "small/superseded/single")) == len(before)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"class": "absent:Thing"}, "cannot load absent"), ({"dim_param": "cont"}, "mean 'count'")],
)
def test_a_wrong_transformer_is_found_by_the_plan(change, message, own_file):
    with pytest.raises(sweep.SweepError, match=message):
        sweep.plan(own_file, overrides={f"methods.own.{key}": v for key, v in change.items()})


@pytest.mark.filterwarnings("ignore:Maximum number of iterations")
def test_objects_from_python_are_swept_and_refitted(tmp_path):
    def experiment():
        chain = make_pipeline(StandardScaler(), PCA())
        methods = {
            "nmf": {
                "class": NMF(init="random", max_iter=40),
                "dim_param": "n_components",
                "dims": [6],
            },
            "chain": {"class": chain, "dim_param": "pca__n_components", "dims": [4, 8]},
        }
        return SMALL | {"methods": methods, "fusion": {"methods": ["nmf", "chain"]}}

    results = sweep.run(experiment(), tmp_path)
    assert set(results.single.params) == {"{}", '{"init":"random","max_iter":40}'}
    assert sweep.plan(experiment(), tmp_path).single_rows_left == 0
    for name in ("nmf", "chain"):
        some = matrix(results.scores(name, "easy"))[3:7]
        refitted = results.refit(name, "easy").scores(images_of(some.index))
        np.testing.assert_allclose(refitted, some, atol=1e-9)


def test_embeddings_and_score_files_are_methods(small, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(len(PATHS), 7)) + IMAGES[:, 9, 4:11] / 9
    np.savez(tmp_path / "deep.npz", paths=np.array(PATHS[::-1]), embeddings=vectors[::-1])
    sweep.load(small).export(tmp_path / "csa.csv", "csa", "hard")
    methods = {
        "deep": {
            "embeddings": tmp_path / "deep.npz",
            "matchers": ["cosine", "svm", "whitened_cosine"],
        },
        "theirs": {"scores": tmp_path / "csa.csv"},
    }
    changes = {"methods": methods, "fusion.methods": ["deep", "theirs"]}
    changes["protocol.probes"] = {"hard": SMALL["protocol"]["probes"]["hard"]}
    results = sweep.run(SMALL, tmp_path, overrides=changes)

    scores = matrix(results.scores("deep-7-concat-cosine"))
    gallery = results.query("FROM roles WHERE role = 'gallery'").path
    probes, enrolled = (
        vectors[[PATHS.index(p) for p in paths]] for paths in (scores.index, gallery)
    )
    expected = -cdist(probes, enrolled, "cosine").reshape(len(probes), -1, 2).min(axis=2)
    np.testing.assert_allclose(scores, expected, atol=1e-12)
    refitted = results.refit("deep-7-concat-cosine").scores(embeddings={"deep": probes})
    np.testing.assert_allclose(refitted, expected, atol=1e-12)
    original = sweep.load(small).best().query("probe_set == 'hard' and winner == 'csa'")
    assert results.best().query("winner == 'theirs'").eer.item() == original.eer.item()


@pytest.fixture
def exported(small, tmp_path):
    """Three members of a fusion, none of them a winner for certain, in three formats."""
    results = sweep.load(small)
    row = table(small, "fusion").iloc[5]
    formats = {
        "alpha": ("a.csv", "bob"),
        "beta": ("b.txt", "bob4"),
        "gamma": ("c.parquet", "parquet"),
    }
    return row, [
        results.export(tmp_path / file, row[f"{name}_config_id"], "hard", format=format)[0]
        for name, (file, format) in formats.items()
    ]


def test_fusing_exported_members_gives_the_sweeps_own_rows(exported, small, tmp_path):
    row, files = exported
    pd.read_parquet(files[2]).sample(frac=1, random_state=0).to_parquet(files[2])
    fused = sweep.fuse(files, tmp_path, step=0.25).fusion
    own = table(small, "fusion").query("probe_set == 'hard'")
    for column in ("alpha_config_id", "beta_config_id", "gamma_config_id"):
        own = own[own[column] == row[column]]
    keys = ["part", "norm", "alpha", "beta", "gamma"]
    columns = [*keys, "eer", "eer_threshold", "rank1", "rank5", "n_genuine", "n_impostor"]
    fused, own = (rows[columns].sort_values(keys, ignore_index=True) for rows in (fused, own))
    assert len(own) == 2 * 2 * 15
    pd.testing.assert_frame_equal(fused, own, check_exact=True)


def test_distances_must_be_declared(exported, tmp_path):
    _, files = exported
    upright = sweep.fuse(files, tmp_path, name="upright").fusion
    pd.read_parquet(files[2]).eval("score = -score").to_parquet(files[2])
    with pytest.raises(sweep.SweepError, match=r"'c' are far worse than chance.*--distances c"):
        sweep.fuse(files, tmp_path)
    pd.testing.assert_frame_equal(sweep.fuse(files, tmp_path, distances=[files[2]]).fusion, upright)


def test_a_list_that_is_not_a_full_matrix_has_null_ranks(small, tmp_path):
    members = [
        sweep.load(small).scores(n, "hard").sample(frac=0.6, random_state=1) for n in ("pca", "csa")
    ]
    files = [tmp_path / "pca.parquet", tmp_path / "csa.parquet"]
    for file, scores in zip(files, members, strict=True):
        scores.to_parquet(file)
    results = sweep.fuse(files, tmp_path, holdout=0)
    assert results.fusion.rank1.isna().all()
    own = members[0].probe_subject == members[0].claimed_subject
    fused = 0.3 * members[0].score + 0.7 * members[1].score
    row = results.query("FROM fusion WHERE alpha = 0.3 AND norm = 'none'")
    assert row.eer.item() == pytest.approx(plain.eer(fused[own], fused[~own])[0], abs=1e-12)
    assert sorted(results.scores(row.config_id.item()).score) == sorted(fused)
    with pytest.raises(sweep.SweepError, match="rank1 is null"):
        results.best("rank1")
    with pytest.raises(sweep.SweepError, match="cannot score new images"):
        results.refit()


def test_pyeer_agrees_on_exported_scores(small, tmp_path):
    results = sweep.load(small)
    files = results.export(tmp_path / "best.txt", None, "hard", part="eval", format="pyeer")
    genuine, impostor = (np.loadtxt(file) for file in files)
    eer = results.answer().probe_sets["hard"].overall.metrics["eer"]
    theirs = get_eer_values(*calculate_roc(genuine, impostor)[1:])[-1]
    assert theirs == pytest.approx(eer, abs=1 / len(genuine))


def test_the_refitted_winner_gives_the_sweeps_scores_in_a_new_process(tmp_path):
    preprocess = {"size": [16, 15], "mask": True, "equalize": True, "standardize": True}
    results = sweep.run(SMALL | {"preprocess": preprocess}, tmp_path)
    scores = matrix(results.scores("fusion", "hard"))[::9]
    files = [str(tmp_path / f"{place}.png") for place in range(len(scores))]
    for file, image in zip(files, images_of(scores.index), strict=True):
        Image.fromarray(image).save(file)
    script = (
        "import pickle, sys, sweep\n"
        "winner = sweep.load(sys.argv[1]).refit('fusion', 'hard')\n"
        "winner.scores(sys.argv[2:])\n"
        "assert 'ray' not in sys.modules\n"
        "sys.stdout.buffer.write(pickle.dumps((winner, winner.scores(sys.argv[2:]))))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "small", *files])
    winner, refitted = pickle.loads(output)
    np.testing.assert_allclose(refitted[scores.columns], scores, atol=1e-9, rtol=0)
    assert winner.predict(files) == list(scores.idxmax(axis=1))
    assert winner.rank(files, top=3).shape == (len(files), 3)
    threshold = results.best().query("probe_set == 'hard' and kind == 'fusion'").dev_eer_threshold
    assert winner.threshold == pytest.approx(threshold.item(), abs=1e-9)


def test_the_example_sweeps_and_fuses_two_outside_methods_on_orl(tmp_path):
    results = sweep.run(EXAMPLE, tmp_path, overrides={"data.path": real_data("orl")})
    best = results.best().set_index("winner")
    assert set(best.index) == {"2dlda", "kpca", "dct", "fusion", "logistic"}
    assert (best.eer < 0.1).all()
    assert len(results.fusion) == 4 * 4 * 12 * 132 * 2


def test_another_class_or_seed_is_not_resumed_over(tmp_path):
    own = {"class": "sklearn.random_projection:GaussianRandomProjection", "dims": [9]}
    settings = {"methods": {"own": own | {"dim_param": "n_components"}}, "protocol.holdout": 0}
    sweep.run(SMALL, tmp_path, overrides=settings)
    sparse = {"methods.own.class": "sklearn.random_projection:SparseRandomProjection"}
    changes = {}, sparse, {"protocol.seed": 1}
    left = [sweep.plan(SMALL, tmp_path, overrides=settings | c).single_rows_left for c in changes]
    assert left == [0, 2, 2]


def test_a_dimension_that_a_transformer_cannot_give_is_left_out(tmp_path):
    own = {"class": "sklearn.decomposition:KernelPCA", "dim_param": "n_components"}
    own |= {"dims": [10, 200], "params": {"gamma": [None]}}
    results = sweep.run(SMALL, tmp_path, overrides={"methods": {"own": own}})
    assert set(zip(results.single.dim, results.single.params, strict=True)) == {
        (10, '{"gamma":null}')
    }
    assert sweep.plan(tmp_path / "small/experiment.toml", tmp_path).single_rows_left == 0
