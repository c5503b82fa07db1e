"""MLflow, read back through its own client."""

import shutil

import pytest
from mlflow import MlflowClient

import sweep
from sweep.tracking import sync, writing
from sweep.tracking.runs import key_safe
from sweep.tracking.store import Store
from tests.sweeps import SMALL, table

pytestmark = pytest.mark.usefixtures("ray_session")


def runs(root, view=1):
    client = MlflowClient(f"sqlite:///{root}/mlflow.db")
    found = client.search_runs([client.get_experiment_by_name("small").experiment_id], "", view)
    by_key = {run.data.tags["sweep.key"]: run for run in found}
    assert len(by_key) == len(found) or view != 1
    return client, by_key


def assert_equal_to_parquet(root):
    _, found = runs(root)
    assert found.pop("summary").data.tags["kind"] == "summary"
    tables = {kind: table(root / "small", kind) for kind in ("single", "fusion")}
    for config_id, run in found.items():
        rows = tables[run.data.tags["kind"]]
        rows = rows[rows.config_id == config_id]
        assert len(rows)
        assert run.info.status == "FINISHED"
        assert run.data.params == {name: str(rows[name].iloc[0]) for name in run.data.params}
        assert {"method", "dim"} <= set(run.data.params) or {"alpha", "norm"} <= set(
            run.data.params
        )
        means = rows.groupby(["probe_set", "part"])[
            ["eer", "eer_threshold", "rank1", "rank5"]
        ].mean()
        for (probe_set, part, metric), value in means.stack().items():
            key = f"{metric}/{key_safe(probe_set)}/{part}"
            assert run.data.metrics[key] == pytest.approx(value, rel=1e-14, abs=1e-15)
    return found


def test_runs_equal_parquet_with_winners_first(small):
    found = assert_equal_to_parquet(small.parent)
    best = sweep.load(small).best().dropna(subset="config_id")
    assert len(found) == 20
    assert {*best.config_id, *table(small, "single").config_id} <= set(found)
    client, winner = runs(small.parent)[0], sweep.load(small).answer().probe_sets["hard"].winners[0]
    curve = client.get_metric_history(
        found[winner.config["config_id"]].info.run_id, "cmc/hard/eval"
    )
    assert sorted((point.step, point.value) for point in curve) == list(enumerate(winner.cmc, 1))


def test_edits_update_averages_and_delete_superseded_runs(tmp_path):
    settings = {"protocol.order": "random", "protocol.probes": {"50%_é (a'b)/..": "true"}}
    sweep.run(SMALL, tmp_path, overrides=settings)
    before = assert_equal_to_parquet(tmp_path)
    sweep.run(
        SMALL, tmp_path, overrides=settings | {"protocol.repeats": 2, "methods.pca.dims": [10]}
    )
    after = assert_equal_to_parquet(tmp_path)
    assert len(after) == 20
    assert "pca-5-concat-svm-linear-10" in set(runs(tmp_path, view=2)[1]) - set(after)
    assert any(before[key].info.run_id == after[key].info.run_id for key in {*before} & {*after})


def test_rows_that_were_asked_for_stay(tmp_path, capsys):
    results = sweep.run(SMALL, tmp_path)
    wanted = set(results.query("FROM fusion WHERE alpha = 1 AND beta_dim = 2").config_id)
    results.log("alpha = 1 AND beta_dim = 2")
    assert "will take about" in capsys.readouterr().err
    sweep.run(SMALL, tmp_path, overrides={"mlflow.max_runs": 0})
    assert set(assert_equal_to_parquet(tmp_path)) == wanted
    with pytest.raises(sweep.SweepError, match="No row meets"):
        results.log("eer > 2")


def test_bulk_insertion_gives_what_the_client_gives(small, tmp_path, monkeypatch):
    assert writing.can_insert(Store(f"sqlite:///{small.parent}/mlflow.db")), "a new schema to add"
    monkeypatch.setattr(writing, "BULK_SCHEMAS", set())
    monkeypatch.setattr(sync, "insert_runs", None)  # an unknown schema must go through the client
    sweep.load(shutil.copytree(small, tmp_path / "small")).log()
    (client, bulk), (_, slow) = runs(small.parent), runs(tmp_path)
    assert set(bulk) == set(slow)
    for key, run in bulk.items():
        for tags in (run.data.tags, slow[key].data.tags):
            tags.pop("sweep.state", None)  # names the store
        assert run.data.to_dictionary() == slow[key].data.to_dictionary()
        assert (run.info.run_name, run.info.status) == (slow[key].info.run_name, "FINISHED")
        assert run.info.artifact_uri.endswith(f"/small/{run.info.run_id}/artifacts")
    files = {file.path for file in client.list_artifacts(bulk["summary"].info.run_id)}
    assert {"experiment.toml", "report"} <= files


def test_two_sweeps_of_one_name_leave_each_others_runs_alone(tmp_path):
    uri = {"mlflow.uri": f"sqlite:///{tmp_path}/mlflow.db", "methods": {"pca": {"dims": [3]}}}
    for seed in (0, 1):
        sweep.run(SMALL, tmp_path / str(seed), overrides=uri | {"protocol.seed": seed})
    client = MlflowClient(uri["mlflow.uri"])
    assert len(client.search_runs([client.get_experiment_by_name("small").experiment_id])) == 4


def test_a_root_with_odd_characters_gets_its_own_store(tmp_path):
    root = tmp_path / "100% é?#"
    sweep.run(SMALL, root, overrides={"methods": {"pca": {"dims": [3]}}})
    assert [path.name for path in tmp_path.iterdir()] == [root.name]
    assert b"pca-3-concat" in (root / "mlflow.db").read_bytes()


@pytest.mark.parametrize("deleted", [["."], ["single", "fusion"]])
def test_sweeping_anew_in_the_same_place_leaves_no_old_runs(deleted, tmp_path):
    settings = {"methods": {"pca": {"dims": [3]}}}
    earlier = sweep.run(SMALL, tmp_path, overrides=settings)
    before = earlier.best()
    for name in deleted:
        shutil.rmtree(tmp_path / "small" / name)
    later = sweep.run(SMALL, tmp_path, overrides=settings | {"preprocess.equalize": True})
    assert len(assert_equal_to_parquet(tmp_path)) == 1
    assert list(earlier.best().eer) == list(later.best().eer) != list(before.eer)
