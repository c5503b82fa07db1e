"""A refitted model: enrolling, verifying, embedding and saving."""

import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

import sweep
from sweep.datasets.readers.synthetic import Synthetic, generate
from tests import plain
from tests.orl import orl_faces
from tests.pipeline.in_process import run_in_process
from tests.real_data import real_data

LISTING, PIXELS = generate(Synthetic(subjects=12, size=[14, 12], frontal=5))
FACES = PIXELS.reshape(12, -1, 14, 12)[:, :6]  # subjects 0 to 7 enrol, 8 and 9 are the cohort
NEW, PROBES = FACES[10], FACES[[0, 3, 10, 11], 5]


def arrays(subjects):
    images = FACES[:subjects].reshape(-1, 14, 12)
    return {"arrays": {"images": images, "subjects": np.repeat(range(subjects), 6)}}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    poolings = {"pooling": ["nearest", "centroid", "average"]}
    matchers = ["svm", "euclidean", "cosine", "whitened_cosine"]
    experiment = {
        "data": arrays(10),
        "cohort": {"images": "subject in ('8', '9')", "norms": ["none", "t", "z", "s"]},
        "methods": {
            "2dpca": {"dims": [3], "matchers": matchers} | poolings,
            "raw": {"matchers": ["chi_square", "cosine"]},
        },
        "protocol": {"enrol": 2},
        "fusion": {"methods": ["2dpca", "raw"], "members": "best", "step": 0.5},
    }
    return run_in_process(experiment, tmp_path_factory.mktemp("model"))


def plain_scores(row, gallery, labels):
    """Of PROBES, with the subspace and the whitening of the sweep's own gallery."""
    training, cohort = FACES[:8, :2].reshape(-1, 14, 12), FACES[8:10].reshape(-1, 14, 12)
    (training, values), (gallery, _), (probes, _), (cohort, _) = (
        plain.features(row.method, 3, training / 255, None, images / 255)
        for images in (training, gallery, PROBES, cohort)
    )

    def score(gallery, labels, probes):
        inputs = training, gallery, labels, probes, values, row.pooling
        return plain.scores(row.matcher, row.strategy, *inputs)

    by_cohort = row.matcher != "svm" and score(cohort, np.arange(len(cohort)), probes)
    matrix, of_cohort = score(gallery, labels, probes), score(gallery, labels, cohort)
    return plain.cohort_normalise(matrix, row.cohort_norm, by_cohort, of_cohort)


def enlarged(model):
    """Enrols a new subject and one more image of subject 3. Returns the gallery and its labels."""
    assert model.enrol("new", NEW[:3]).enrol(3, [FACES[3, 4]]) is model
    assert model.subjects == (*"01234567", "new")
    gallery = [FACES[s, [0, 1, 4] if s == 3 else [0, 1]] for s in range(8)] + [NEW[:3]]
    return np.concatenate(gallery), np.repeat(range(9), list(map(len, gallery)))


def test_every_configuration_enrols_as_a_plain_one_with_the_larger_gallery(results):
    rows = results.single.drop_duplicates("config_id")
    assert len(rows) == 3 * (2 + 3 * 3 * 4) + 8
    for row in rows.itertuples():
        model = results.refit(row.config_id)
        expected = plain_scores(row, *enlarged(model))
        np.testing.assert_allclose(model.scores(PROBES), expected, atol=1e-7, err_msg=row.config_id)


def test_a_fusion_keeps_its_norms_weights_and_threshold(results):
    row = results.query("FROM fusion WHERE alpha = 0.5 AND norm = 'zscore'").iloc[0]
    model = results.refit(row.config_id)
    threshold, gallery, expected = model.threshold, enlarged(model), 0
    for member in row.alpha_config_id, row.beta_config_id:
        [own, _] = results.single.query("config_id == @member").itertuples()
        dev = results.scores(member).query("part == 'dev'").score.to_numpy()
        expected += 0.5 * plain.normalise(plain_scores(own, *gallery), "zscore", dev)
    np.testing.assert_allclose(model.scores(PROBES), expected, atol=1e-7)
    assert model.threshold == threshold
    assert list(model.verify("new", PROBES)) == list(expected[:, -1] >= threshold)
    assert model.embed(PROBES).shape == (4, 3 * 14 + 14 * 12)
    np.testing.assert_array_equal(model.embed(PROBES, "raw"), PROBES.reshape(4, -1) / 255)


def test_a_failed_enrolment_leaves_the_model_as_it_was(results):
    model = results.refit("raw-concat-cosine")
    before = model.scores(PROBES)
    for subject, images, message in [
        ("new", [NEW[0], np.zeros((14, 12), np.uint8)], "NaN or infinite score"),
        ("new", [NEW[0, 1:]], "had the shape .* preprocess.size"),
        ("3", ["absent.png"], "absent.png"),
        ("new", [], "one or more"),
        (NEW, (), "Name the subject"),
    ]:
        with pytest.raises(sweep.SweepError, match=message) as refusal:
            model.enrol(subject, images)
        assert refusal.type is sweep.SweepError and refusal.value.__cause__ is None
        assert model.scores(PROBES).equals(before)


def test_verifying_at_any_fmr_that_dev_supports(results):
    model, dev = results.refit("raw"), results.scores("raw").query("part == 'dev'")
    impostor = dev.score[dev.probe_subject != dev.claimed_subject]
    for fmr in (0.3, 0.037, 1 / len(impostor) + 1e-9):
        threshold = min(score for score in dev.score if (impostor >= score).mean() <= fmr)
        assert model.threshold_at(fmr) == pytest.approx(threshold, abs=1e-12)
        expected = model.scores(FACES[3, 2:])["3"] >= model.threshold_at(fmr)
        assert list(model.verify("3", FACES[3, 2:], fmr=fmr)) == list(expected)
    refusals = [("3", 0.001, f"{len(impostor)} impostor trials"), ("nobody", None, "not enrolled")]
    for subject, fmr, message in refusals + [("3", x, "fraction") for x in (0, 1, np.nan, "1%")]:
        with pytest.raises(sweep.SweepError, match=message):
            model.verify(subject, PROBES, fmr)


def test_colour_arrays_are_taken_as_colour_files(results, tmp_path):
    colour, model = np.stack([FACES[0], FACES[1], FACES[2]], axis=-1), results.refit("2dpca")
    for number, image in enumerate(colour):
        Image.fromarray(image).save(tmp_path / f"{number}.png")
    np.testing.assert_array_equal(model.embed(colour), model.embed(sorted(tmp_path.iterdir())))


def test_a_pair_lists_model_of_embeddings_starts_with_nobody(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(36, 5)) + np.repeat(np.eye(6, 5), 6, axis=0)
    paths = [f"s{row // 6}/{row}.png" for row in range(36)]
    np.savez(tmp_path / "deep.npz", paths=paths, embeddings=vectors)
    (tmp_path / "images.csv").write_text(
        "path,subject\n" + "".join(f"{p},{p[:2]}\n" for p in paths)
    )
    pairs = [f"{paths[i]} {paths[j]} {int(i // 6 == j // 6)}" for i in range(36) for j in range(i)]
    (tmp_path / "pairs.txt").write_text("\n".join(pairs))
    experiment = {
        "data": {"path": tmp_path / "images.csv"},
        "protocol": {"pairs": tmp_path / "pairs.txt", "holdout": 0},
        "methods": {"deep": {"embeddings": tmp_path / "deep.npz", "matchers": ["cosine"]}},
    }
    model = run_in_process(experiment, tmp_path / "results").refit()
    assert model.subjects == ()
    with pytest.raises(sweep.SweepError, match="Nobody is enrolled"):
        model.verify("a", embeddings={"deep": vectors})
    model.enrol("a", embeddings={"deep": vectors[:2]}).enrol("b", embeddings={"deep": vectors[6]})
    distances = cdist(vectors, vectors[[0, 1, 6]], "cosine")
    expected = -np.column_stack([distances[:, :2].min(axis=1), distances[:, 2]])
    np.testing.assert_allclose(model.scores(embeddings={"deep": vectors}), expected, atol=1e-12)


def test_only_whole_models_are_saved_and_loaded(results, tmp_path, monkeypatch):
    model, file = results.refit(), tmp_path / "model"
    content = model.save(file).read_bytes()
    assert sweep.load_model(file).scores(PROBES).equals(model.scores(PROBES))
    with monkeypatch.context() as patch, pytest.raises(sweep.SweepError, match="Cannot write"):
        patch.setattr(os, "fsync", lambda _: os.close(-1))
        model.enrol("new", NEW).save(file)
    assert [own.read_bytes() for own in tmp_path.iterdir()] == [content]
    for other, message in [
        (pickle.dumps(model), "is not a model"),
        (b"", "is not a model"),
        (content[:-9], "is damaged"),
        (content.replace(b"model 1\n", b"model 2\n", 1), "was saved by another version"),
    ]:
        file.write_bytes(other)
        with pytest.raises(sweep.SweepError, match=f"{file} {message}"):
            sweep.load_model(file)
    with pytest.raises(sweep.SweepError, match="Cannot read"):
        sweep.load_model(tmp_path)


STEPS = """
from settings import POWER

class Gamma:
    def transform(self, images):
        return images**POWER
"""
ELSEWHERE = """
import sys
sys.modules["ray"] = sys.modules["mlflow"] = None
import sweep

model, orl = sweep.load_model("faces.model"), sys.argv[1]
model.enrol("s31", [f"{orl}/s31/{i}.pgm" for i in (1, 2)]).save("faces.model")
model = sweep.load_model("faces.model")
files = [f"{orl}/s{subject}/{i}.pgm" for subject in range(31, 41) for i in range(3, 11)]
print(model.threshold_at(0.01), *model.verify("s31", files, fmr=0.01).astype(int))
"""


def test_a_model_of_30_orl_subjects_enrols_and_verifies_a_31st_elsewhere(tmp_path):
    orl, home = real_data("orl"), tmp_path / "home"
    for subject in range(1, 31):
        shutil.copytree(orl / f"s{subject}", home / f"faces/s{subject}")
    (home / "steps.py").write_text(STEPS)
    (home / "settings.py").write_text("POWER = 0.8")
    (home / "orl.toml").write_text(
        'data.path = "faces"\nprotocol.enrol = 2\nfeatures.mine = [{ class = "steps:Gamma" }]\n'
        'methods.2dlda = { dims = [6], strategies = ["concat"] }'
    )
    run_in_process(home / "orl.toml", home / "results").refit().save(tmp_path / "faces.model")
    shutil.rmtree(home)
    output = subprocess.check_output([sys.executable, "-c", ELSEWHERE, orl], cwd=tmp_path)
    threshold, *accepted = map(float, output.split())

    faces, labels = orl_faces() ** 0.8, np.repeat(range(31), 2)
    gallery, probes = (x.reshape(-1, 112, 92) for x in (faces[:31, :2], faces[30:, 2:]))
    gallery, probes = (
        plain.features("2dlda", 6, gallery[:60], labels[:60], x)[0].reshape(len(x), -1)
        for x in (gallery, probes)
    )
    assert accepted == list(plain.svm_scores(gallery, labels, probes)[:, 30] >= threshold)
    assert np.mean(accepted[:8]) > 0.6 > 0.2 > np.mean(accepted[8:])
