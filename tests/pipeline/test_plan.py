"""What a plan says that a sweep will take, and what it refuses."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import sweep
from sweep.api.running import DEMO
from sweep.pipeline import capacity
from sweep.pipeline.local import LocalRunner
from sweep.pipeline.output import Output
from sweep.pipeline.run import Run
from tests.sweeps import SMALL

CHAINS = {
    "light": ["tan_triggs"],
    "texture": ["tan_triggs", {"step": "lbp", "grid": [2, 4]}],
}
STREAMED = SMALL | {"features": CHAINS, "methods": {"raw": {}}, "fusion": {}}
FEATURES = STREAMED | {"protocol": SMALL["protocol"] | {"order": "random", "repeats": 2}}


class Weighing(LocalRunner):
    """Adds up the bytes that feature steps give."""

    feature_bytes = 0

    def call(self, stage, *arguments):
        handle = super().call(stage, *arguments)
        self.feature_bytes += handle.reference.nbytes if stage.__name__ == "apply_step" else 0
        return handle


def finish(plan):
    runner = Weighing()
    Run(plan.grids, Output(plan.grids[0].study, plan.folder), runner).complete()
    return runner


@pytest.fixture
def machine(monkeypatch):
    def having(memory, disk=0):
        monkeypatch.setattr(capacity, "machine_memory", lambda: memory)
        monkeypatch.setattr(capacity.shutil, "disk_usage", lambda _: SimpleNamespace(free=disk))

    return having


def test_features_are_counted_as_a_run_holds_them_and_only_for_what_is_left(tmp_path):
    whole = sweep.plan(FEATURES, tmp_path)
    assert "Time" in str(whole) and "Memory" in str(whole)
    assert whole.cost.stored == finish(whole).feature_bytes

    done = sweep.plan(FEATURES, tmp_path)
    assert (done.cost.seconds, done.cost.stored) == (0, 0) and "Time" not in str(done)

    more = sweep.plan(FEATURES, tmp_path, overrides={"features.unit": ["unit_length"]})
    assert more.cost.features == {
        "unit": 8 * 20 * 18 * len(whole.grids[0].study.inputs.used_images)
    }


def test_streamed_probes_features_are_not_counted(tmp_path):
    stored, streamed = (sweep.plan(own, tmp_path) for own in (FEATURES, STREAMED))
    assert streamed.cost.stored == finish(streamed).feature_bytes < stored.cost.stored / 5


def test_time_grows_in_proportion_to_the_repeats(tmp_path):
    def seconds(repeats):
        overrides = {"protocol.order": "random", "protocol.repeats": repeats}
        return sweep.plan(SMALL, tmp_path, overrides=overrides).cost.seconds

    assert seconds(7) - seconds(3) == pytest.approx(2 * (seconds(3) - seconds(1)), rel=0.05)
    assert seconds(3) > seconds(1)


def test_each_enrolment_size_is_named(tmp_path):
    plan = str(sweep.plan(SMALL, tmp_path, overrides={"protocol.enrol": [2, 3]}))
    assert "Enrol    3 images of each subject\nGallery  36 images" in plan
    assert "Enrol" not in str(sweep.plan(SMALL, tmp_path))


def test_a_missing_folder_is_not_answered_with_unrelated_files(tmp_path):
    (tmp_path / "deploy.py").touch()
    with pytest.raises(sweep.SweepError, match=r"faces\. Correct data\.path"):
        sweep.plan({"name": "a", "data": {"path": tmp_path / "faces"}}, tmp_path)


def test_features_may_spill_to_disk_and_are_refused_past_it(tmp_path, machine):
    need = sweep.plan(FEATURES, tmp_path).cost.stored
    machine(need // 2, disk=need)
    assert sweep.plan(FEATURES, tmp_path).single_rows_left
    machine(need // 2, disk=need // 4)
    for start in (sweep.plan, sweep.run):
        with pytest.raises(sweep.SweepError, match=r"of which 'texture' has .* Sweep fewer chains"):
            start(FEATURES, tmp_path)
    assert not list(tmp_path.iterdir())
    assert sweep.plan(FEATURES, tmp_path, address="head:6379").single_rows_left


def test_a_finished_sweep_is_not_refused_on_a_smaller_machine(tmp_path, machine):
    finish(sweep.plan(FEATURES, tmp_path))
    machine(1)
    assert len(sweep.run(FEATURES, tmp_path).single) == sweep.plan(FEATURES, tmp_path).single_rows


def test_all_members_scores_must_fit(tmp_path, machine):
    wide = {"fusion.members": "all", "methods.2dpca.dims": {"to": 18}}
    cost = sweep.plan(SMALL, tmp_path, overrides=wide).cost
    machine(cost.scores - 1)
    with pytest.raises(sweep.SweepError, match=r"fusion\.members = 3"):
        sweep.plan(SMALL, tmp_path, overrides=wide)
    assert sweep.plan(SMALL, tmp_path, overrides=wide | {"fusion.members": 3}).fusion_rows


def test_one_task_must_fit_in_memory_whatever_the_disk(tmp_path, machine):
    images = np.random.default_rng(0).random((60, 30, 20))
    data = {"arrays": {"images": images, "subjects": np.arange(60) // 3}}
    machine(8 * 40 * 600, disk=10**12)
    with pytest.raises(sweep.SweepError, match=r"Fitting pca 30 on 40 images of 600 .*\.size"):
        sweep.plan({"name": "a", "data": data, "methods": {"pca": {"dims": [30]}}}, tmp_path)


def test_the_demo_sweeps_features_and_its_plan_imports_nothing_slow(tmp_path):
    [grid] = sweep.plan(DEMO, tmp_path).grids
    assert {config.features for config in grid.configs} == {"plain", "texture", "wavelets"}
    assert "csa-12-concat-svm-linear-10" in {config.config_id for config in grid.configs}
    code = (
        "import sys, sweep; from sweep.api.running import DEMO; str(sweep.plan(DEMO));"
        "print({'ray', 'mlflow', 'sklearn', 'numba', 'scipy', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"set()"
