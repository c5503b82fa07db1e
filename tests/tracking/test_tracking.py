"""MLflow, read back through its own client."""

import math
import shutil
import subprocess
import sys

import pytest
from mlflow import MlflowClient

import sweep
from sweep.storage import fusion_rows
from sweep.storage.configs import System
from sweep.storage.stored import Stored
from sweep.tracking import sqlite_file
from sweep.tracking.keys import key_safe
from sweep.tracking.sqlite_backend import TESTED_SCHEMAS
from tests.sweeps import SMALL, table
from tests.test_formats import FORMATS
from tests.tracking.stores import sql, through_the_client, tracking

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
        if run.data.tags["kind"] == "logistic":
            continue
        rows = tables[run.data.tags["kind"]]
        rows = rows[rows.config_id == config_id]
        assert len(rows)
        assert run.info.status == "FINISHED"
        described = rows.iloc[0].dropna().drop(["repeat", "probe_set", "part", "enrol"])
        described = described[: described.index.get_loc("eer")]
        assert {k: v for k, v in run.data.params.items() if "." not in k} == {
            name: str(value) for name, value in described.items()
        }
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
    assert set(best.config_id) <= set(found)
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


def test_writing_directly_gives_what_the_client_gives(small, tmp_path):
    revision = sqlite_file.revision(small.parent / "mlflow.db")
    assert revision in TESTED_SCHEMAS.values(), "a new schema to add"
    sqlite_file.create(tmp_path / "mlflow.db")
    sweep.load(shutil.copytree(small, tmp_path / "small")).log(uri=through_the_client(tmp_path))
    (client, direct), (other, slow) = runs(small.parent), runs(tmp_path)
    assert set(direct) == set(slow)
    for key, run in direct.items():
        for tags in (run.data.tags, slow[key].data.tags):
            for name in ("sweep.state", "sweep.place", "sweep.location"):  # they name the store
                tags.pop(name, None)
        assert run.data.to_dictionary() == slow[key].data.to_dictionary()
        assert run.info.run_name == slow[key].info.run_name
        for info in (run.info, slow[key].info):
            assert (info.status, info.end_time) == ("FINISHED", None)
            assert info.artifact_uri.endswith(f"/small/{info.run_id}/artifacts")
    for own, found in ((client, direct), (other, slow)):
        files = {file.path for file in own.list_artifacts(found["summary"].info.run_id)}
        assert {"experiment.toml", "report"} <= files


def test_the_roots_own_store_is_filled_without_importing_mlflow(small, tmp_path):
    folder = shutil.copytree(small, tmp_path / "small")
    code = "import sweep, sys; sweep.load(sys.argv[1]).log(); assert 'mlflow' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, folder], check=True)
    assert len(assert_equal_to_parquet(tmp_path)) == 20


def test_a_fusions_rows_are_read_from_its_own_files_alone(tmp_path, monkeypatch):
    settings = {"mlflow.max_runs": 0, "protocol.enrol": [2, 3]}
    sweep.run(SMALL, tmp_path, overrides=settings | {"methods.csa.dims": [4]})
    results = sweep.run(SMALL, tmp_path, overrides=settings)
    stored, read, opened = Stored.open(results.folder), fusion_rows.read_columns, []
    monkeypatch.setattr(fusion_rows, "read_columns", lambda *a: opened.append(a[1]) or read(*a))
    rows = results.query("FROM fusion WHERE gamma_dim = 6 AND alpha = 0.25 AND norm = 'zscore'")
    ids = sorted(set(rows.config_id))
    by_id = {row["config_id"]: row for row in stored.database.rows("FROM fusion")}
    found = fusion_rows.fusion_rows(stored, [System.of(by_id[i]) for i in ids], ["eer_threshold"])
    columns = ["probe_set", "enrol", "part", "eer_threshold"]
    assert sorted((ids[i], *(row[c] for c in columns)) for i, row in found) == sorted(
        rows[["config_id", *columns]].itertuples(index=False, name=None)
    )
    assert len(opened) == len(stored.fusion_blocks) // 2


@pytest.mark.parametrize("directly", [True, False])
def test_a_changed_sweep_keeps_its_summary_and_notes_and_shows_no_old_value(tmp_path, directly):
    sqlite_file.create(tmp_path / "mlflow.db")
    settings = {"protocol.order": "random", "mlflow.max_runs": 4, "fusion": {}}
    settings |= {} if directly else {"mlflow.uri": through_the_client(tmp_path)}
    kept, gone = "pca-5-concat-svm-linear-10", "csa.eer/easy/eval"
    methods = {"pca": {"dims": [5]}, "csa": {"dims": [4]}}
    sweep.run(SMALL, tmp_path, overrides=settings | {"methods": methods})
    client, before = runs(tmp_path)
    summary, note = before["summary"].info.run_id, "mlflow.note.content"
    client.set_tag(summary, note, "Mine.\n" + before["summary"].data.tags[note] + "\n\nAsk Ada.")
    client.set_tag(before[kept].info.run_id, note, "Odd.")
    old_figure = tmp_path / f"mlflow-artifacts/small/{summary}/artifacts/report/old.pdf"
    old_figure.touch()

    settings["methods"] = {"pca": {"dims": [5, 10, 15]}}
    results = sweep.run(SMALL, tmp_path, overrides=settings)
    after, winner = runs(tmp_path)[1], results.answer().probe_sets["easy"].overall
    assert after["summary"].info.run_id == summary and not old_figure.exists()
    metrics, text = after["summary"].data.metrics, after["summary"].data.tags[note]
    assert metrics["pca.eer/easy/eval"] == winner.metrics["eer"]
    assert gone not in metrics if directly else math.isnan(metrics[gone])
    assert text.split()[-3:] == ["Mine.", "Ask", "Ada."] and text.count("easy:") == 1
    assert f"easy: {winner.title}" in text
    winners = {key for key, run in after.items() if "won" in run.data.tags}
    assert winners == set(results.best().config_id)

    sweep.run(SMALL, tmp_path, overrides=settings | {"protocol.repeats": 2})
    after = runs(tmp_path)[1]
    assert {run.data.params["protocol.repeats"] for run in after.values()} == {"2"}
    assert after[kept].data.tags[note] == "Odd." and "Ask Ada." in after["summary"].data.tags[note]
    assert (after["summary"].info.run_id == summary) == directly  # the client changes no parameter
    assert_equal_to_parquet(tmp_path)
    repeated = "SELECT key FROM metrics JOIN runs USING (run_uuid) WHERE lifecycle_stage = 'active'"
    assert not sql(
        tmp_path / "mlflow.db", f"{repeated} GROUP BY run_uuid, key, step HAVING count(*) > 1"
    )


@pytest.mark.parametrize("directly", [True, False])
def test_runs_of_an_extended_format_1_sweep_gain_the_new_parameters(tmp_path, directly):
    old, uri = shutil.copytree(FORMATS / "1", tmp_path / "1"), through_the_client(tmp_path)
    sqlite_file.create(tmp_path / "mlflow.db")
    tracking(old, None if directly else uri).log()
    for statement in (  # as version 1 logged them
        "DELETE FROM params WHERE key LIKE '%.%' OR key LIKE '%feature%'",
        "DELETE FROM tags WHERE key IN ('order', 'won', 'sweep.answer')",
        "UPDATE tags SET value = 'old' WHERE key = 'sweep.content'",
    ):
        sql(tmp_path / "mlflow.db", statement)
    ids = {run.data.tags["sweep.key"]: run.info.run_id for run in of_format_1(tmp_path)}
    more = {"features": {"plain": [], "flat": ["equalize"]}, "mlflow.max_runs": 30}
    sweep.run(
        old / "experiment.toml",
        tmp_path,
        overrides=more | ({} if directly else {"mlflow.uri": uri}),
    )
    after = {run.data.tags["sweep.key"]: run for run in of_format_1(tmp_path)}
    assert after["summary"].info.run_id == ids["summary"]
    assert after["summary"].data.tags["mlflow.note.content"].count("probes:") == 1
    params = [run.data.params for run in after.values()]
    assert {own["protocol.disjoint"] for own in params} == {"false"}
    assert {own["features"] for own in params if "method" in own} == {"plain", "flat"}
    assert all("beta_features" in own for own in params if "norm" in own and "config_id" in own)


def of_format_1(root):
    client = MlflowClient(f"sqlite:///{root}/mlflow.db")
    return client.search_runs([client.get_experiment_by_name("1").experiment_id])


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
