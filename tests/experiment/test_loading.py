import contextlib
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sweep
from sweep.experiment.loading import load_experiment, parse_overrides
from tests.sweeps import SMALL

FILES = sorted((Path(__file__).parents[2] / "experiments").glob("**/*.toml"))
MINIMAL = {"data": {"source": "synthetic"}}


def test_defaults_are_the_papers_grid(tmp_path):
    plan = sweep.plan(
        {"data": {"source": "synthetic", "synthetic": {"subjects": 109, "size": [24, 24]}}},
        tmp_path,
    )
    assert (plan.single_rows, plan.fusion_rows) == (75 * 2, 950_400 * 2)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_shipped_experiments_load_and_survive_being_stored(file):
    experiment = load_experiment(file)
    assert load_experiment(experiment.as_dict()) == experiment


def test_a_file_from_notepad_reads_like_a_clean_one(tmp_path):
    text = '[data]\npath = "faces é"\n[methods.pca]\ndims = [3, 1, 3]\n'
    (tmp_path / "a.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    experiment = load_experiment(tmp_path / "a.toml")
    assert (experiment.name, experiment.data.path) == ("a", tmp_path / "faces é")
    assert experiment.methods["pca"].dims == [1, 3]


def test_overrides_are_toml_or_text_and_their_paths_start_from_the_shell(tmp_path):
    (tmp_path / "a.toml").write_text('[data]\npath = "old"')
    typed = [
        "data.path=2024",
        "name=007",
        "svm.c=[1, 5]",
        "protocol.gallery=shot = 1",
        'protocol.probes."a.b"=shot > 1',
    ]
    experiment = load_experiment(tmp_path / "a.toml", parse_overrides(typed))
    assert (experiment.name, experiment.data.path) == ("007", Path.cwd() / "2024")
    assert experiment.svm.c == [1, 5]
    assert (experiment.protocol.gallery, experiment.protocol.probes) == (
        "shot = 1",
        {"a.b": "shot > 1"},
    )


def test_overrides_tell_paths_in_tables_from_a_users_parameters(tmp_path):
    (tmp_path / "a.toml").write_text('[data]\npath = "faces"\n[methods.m]\nclass = "a:B"')
    typed = ['protocol.pairs={dev="d", eval="e"}', "data.lists.a=l", "methods.m.params.eval=true"]
    experiment = load_experiment(tmp_path / "a.toml", parse_overrides(typed))
    assert experiment.protocol.pairs.eval == Path.cwd() / "e"
    assert experiment.data.lists == {"a": Path.cwd() / "l"}
    assert experiment.methods["m"].params == {"eval": [True]}


def test_a_users_step_may_have_parameters_named_step_and_folder():
    class Thinned:
        def __init__(self, step=1, folder=None):
            self.step, self.folder = step, folder

        def get_params(self, deep):
            return vars(self)

        def transform(self, images):
            return images[:, :: self.step]

    chain = [Thinned(step=2, folder="weights"), {"class": "a:B", "step": [3, 4]}]
    saved = load_experiment(MINIMAL | {"features": {"thin": chain}}).as_dict()
    steps = load_experiment(saved).features["thin"]
    assert [step.params for step in steps] == [{"step": [2]}, {"step": [3, 4]}]
    for wrong in (None, {"step": "lbp", "class": "a:B"}):
        with pytest.raises(sweep.SweepError, match="either step"):
            load_experiment(MINIMAL | {"features": {"thin": [wrong]}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("protocol.enroll = 2", "protocol: unknown key 'enroll'. Did you mean 'enrol'"),
        ("fusoin.step = 0.1", "Did you mean 'fusion'"),
        ("methods.2DPCA = {}", "unknown method '2DPCA'. Did you mean '2dpca'"),
        ("methods.pca.matchers = ['cosin']", "Did you mean 'cosine'"),
        ("methods.pca.strategies = ['mean']", "only the strategy concat"),
        ("methods.pca.energy = 0.9", "takes no energy"),
        ("methods.pca.dims = []", "methods.pca.dims: .*at least 1"),
        ("methods.pca.dims = [0]", "methods.pca.dims: .*greater than or equal to 1, not 0"),
        ("methods.pca.dims = {from = 1, to = 1000000000}", "less than or equal to 100000"),
        ("methods.pca.dims = {from = 9, to = 3}", r"from \(9\) is above to \(3\)"),
        ("methods.pca.dims = {form = 9, to = 30}", "Did you mean 'from'"),
        ("fusion.step = 1e-9", "more than the limit"),
        ("fusion.step = 0.0001", "50,015,001 weights"),
        ("fusion.step = 0.3", "does not divide 1"),
        ("fusion.methods = ['pca', 'lda']", "'lda' is fused but not swept"),
        ("fusion.methods = ['pca']", "2 to 12"),
        ("fusion.members = 0", "whole number from 1"),
        ("metrics.select = 'err'", "Did you mean 'eer'"),
        ("metrics = {fmr = [1e-6], select = 'fnmr_at_0_000001'}", "cannot choose winners"),
        ("metrics.fmr = [1]", "less than 1"),
        ("svm.c = [nan]", "svm.c"),
        ("name = '../up'", "cannot name the results folder"),
        ("protocol = 3", r"should be a table, written \[protocol\]"),
        ("protocol.gallery = 'shoot = 1'", "protocol.gallery"),
        ("protocol.probes.none = 'false'", "is empty"),
        ("fusion.step = 0.001\nsvm.c = [1, 2, 3]", "fusion rows, and the limit"),
        (f"svm.c = {list(range(1, 9000))}", "limit of 200,000 single"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_are_named_before_anything_starts(text, message, tmp_path):
    with pytest.raises(sweep.SweepError, match=message):
        sweep.run(MINIMAL | tomllib.loads(text), tmp_path / "results")
    assert not (tmp_path / "results").exists()


KEYS = [
    "name",
    "data",
    "data.path",
    "data.columns",
    "preprocess",
    "preprocess.size",
    "preprocess.align",
    "protocol",
    "protocol.enrol",
    "protocol.train",
    "protocol.folds",
    "protocol.holdout",
    "protocol.probes",
    "methods",
    "methods.pca",
    "methods.pca.dims",
    "methods.pca.params",
    "methods.pca_fs.energy",
    "methods.pca_fs.params.energy",
    "methods.x.class",
    "methods.x.scores",
    "methods.x.embeddings",
    "methods.csa.dims.to",
    "svm.c",
    "svm.kernels",
    "fusion.methods",
    "fusion.step",
    "fusion.norms",
    "fusion.members",
    "metrics.select",
    "metrics.ranks",
    "metrics.fmr",
    "mlflow.uri",
    "mlflow.max_runs",
]
VALUES = st.recursive(
    st.booleans()
    | st.integers()
    | st.floats()
    | st.dates()
    | st.text(max_size=8)
    | st.sampled_from(["all", "best", "pca", "csa", "rank3", 2, 0.5]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["from", "to", "class", "params", "x"]), inner, max_size=2
        )
    ),
    max_leaves=4,
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(st.sampled_from(KEYS), VALUES, min_size=1, max_size=2))
def test_any_settings_give_a_plan_or_a_message(tmp_path_factory, changes):
    with contextlib.suppress(sweep.SweepError):
        assert sweep.plan(
            SMALL, tmp_path_factory.getbasetemp() / "none", overrides=changes
        ).single_rows


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.text("ab.=[]{}\"' 1\n", max_size=12))
def test_any_assignment_gives_an_experiment_or_a_message(assignment):
    with contextlib.suppress(sweep.SweepError):
        assert load_experiment(MINIMAL, parse_overrides([assignment])).name
