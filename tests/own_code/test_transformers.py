"""Loading users' transformers, and carrying them to other processes."""

import pickle
import runpy
import shutil
import sys
from importlib import import_module

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.random_projection import GaussianRandomProjection

from sweep.errors import SweepError
from sweep.own_code.transformers import load_transformer

X = np.ones((1, 2))
PACKAGE = {
    "kit/__init__.py": "",
    "kit/a.py": "import kit.b\nFACTOR = 2",
    "kit/b.py": "import kit.a",
    "kit/loose/late.py": "from ..a import FACTOR\ndef factor(): return FACTOR * 5",
    "kit/learned.py": """
        class Mean:
            pass
        COUNT = 0
        def count():
            global COUNT
            COUNT += 1
    """,
    "kit/steps.py": """
        import threading
        from functools import cache, cached_property
        from pathlib import Path
        from sklearn.base import BaseEstimator, TransformerMixin
        import kit.a

        OFFSET, LOCK = float((Path(__file__).parent / "offset.txt").read_text()), threading.Lock()

        @cache
        def offset():
            with LOCK:
                return OFFSET

        class Shift(TransformerMixin, BaseEstimator):
            takes_images = takes_batches = True

            @cached_property
            def shift(self):
                return offset() * kit.a.FACTOR

            def fit(self, X, y=None):
                from . import learned
                self.mean_ = learned.Mean()
                self.mean_.value = X.mean()

            def transform(self, X):
                from . import learned
                learned.count()
                assert isinstance(self.mean_, learned.Mean) and learned.COUNT
                return X + self.shift + self.mean_.value

        class Scale(BaseEstimator):
            def transform(self, X):
                from .loose.late import factor
                return X * factor()
    """,
    "kit/offset.txt": "100",
}


def test_pickles_work_where_the_folder_was_never_seen(project, elsewhere):
    for name, text in PACKAGE.items():
        project.write(name, text)
    shift, scale = project.load("kit.steps:Shift"), project.load("kit/steps.py:Scale")
    assert shift.files().keys() == PACKAGE.keys()
    assert (shift.wants_images, shift.wants_batches) == (True, True)
    assert (scale.wants_images, scale.wants_batches) == (False, False)
    given = [shift.fitted({}, X), scale.fitted({}, X)]
    for version in (3, 4):
        project.write("helper.py", f"FACTOR = {version}")
        project.step("import helper\nreturn X * helper.FACTOR")
        given.append(project.load())
    shutil.rmtree(project.folder)
    script = """
        import numpy as np
        X = np.ones((1, 2))
        given += [own.fitted({}, 2 * X) for own in given]
        result = [own.transform(X)[0, 0] for own in given], given
        assert not {"kit", "helper", "steps"} & set(sys.modules)
    """
    values, returned = elsewhere(script, given)
    assert values == [202, 10, 3, 4, 203, 10, 3, 4]
    assert [own.transform(X)[0, 0] for own in returned] == values


def test_a_class_from_python_keeps_the_state_that_it_was_given_in(project, monkeypatch):
    project.step("return X * FACTOR", top="FACTOR = 2", file="given_step.py")
    monkeypatch.syspath_prepend(project.folder)
    module = import_module("given_step")
    try:
        first = project.load(module.Step)
        module.FACTOR = 3
        second, named = project.load(module.Step), project.load("given_step:Step")
        copies = pickle.loads(pickle.dumps([first, second, named]))
        assert [own.transform(X)[0, 0] for own in copies] == [2, 3, 2]
        assert first.fingerprint != second.fingerprint
        assert sys.modules["given_step"] is module
    finally:
        del sys.modules["given_step"]


def test_a_class_with_no_file_always_counts_as_changed(project, monkeypatch):
    project.step("return X * 2")
    kind = runpy.run_path(str(project.folder / "steps.py"), run_name="__main__")["Step"]
    shutil.rmtree(project.folder)
    assert project.load(kind).fingerprint != project.load(kind).fingerprint


def test_code_for_another_python_is_refused(project, monkeypatch):
    project.step("return X")
    own, library = pickle.dumps(project.load()), pickle.dumps(project.load(PCA))
    monkeypatch.setattr("sweep.own_code.transformers.PYTHON", "3.99")
    assert pickle.loads(library).where == "features.mine"
    with pytest.raises(SweepError, match=r"compiled by Python .* this is 3\.99"):
        pickle.loads(own)


def test_a_stray_file_does_not_replace_a_library(project):
    project.step("import random\nreturn X * random.choice([2])")
    project.write("random.py", "")
    assert project.load().transform(X)[0, 0] == 2


def test_the_code_gets_its_own_input_and_gives_dense_floats(project):
    project.step("X += 1\nOUT[:] = X\nreturn OUT", top="OUT = np.zeros((1, 2, 2))")
    images = np.ones((1, 2, 2))
    images.flags.writeable = False
    own = project.load().fitted({}, images)
    first, _ = own.transform(images), own.transform(5 * images)
    np.testing.assert_array_equal(first, 2 * images, strict=True)
    sparse = project.load(OneHotEncoder(dtype=int)).fitted({}, [[0], [1]])
    np.testing.assert_array_equal(sparse.transform([[1]]), np.array([[0.0, 1.0]]), strict=True)


def test_open_random_states_get_the_seed_and_parameters_reach_into_pipelines():
    def load(seed, dim):
        chain = make_pipeline(GaussianRandomProjection(5), PCA())
        key = "pca__n_components"
        return load_transformer("methods.own", chain, None, {key: dim}, key, seed)

    rows = np.random.default_rng(0).normal(size=(9, 7))
    plain = make_pipeline(GaussianRandomProjection(5, random_state=4), PCA(3)).fit(rows)
    own = load(4, 2).fitted({"pca__n_components": 3}, rows)
    np.testing.assert_array_equal(own.transform(rows), plain.transform(rows))
    assert load(4, 2).fingerprint == load(4, 3).fingerprint != load(5, 2).fingerprint


@pytest.mark.parametrize(
    ("target", "params", "message"),
    [
        ("absent:Step", {}, "features.mine: cannot load absent:Step"),
        ("steps:Step", {"optoin": 1}, "no parameter 'optoin'. Did you mean 'option'"),
        ("sklearn.svm:SVC", {}, "SVC has no transform"),
        ("bound:Step", {}, "cannot be sent to the workers.*generator"),
        ("steps:Step", {}, r"given 1 images and returned the shape \(2,\)"),
    ],
)
def test_mistakes_are_named(target, params, message, project):
    project.step("return X[0]")
    project.step("return next(ROWS)", top="ROWS = (n for n in [1])", file="bound.py")
    with pytest.raises(SweepError, match=message):
        project.load(target, **params).transform(X)
