import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest
from mlflow import MlflowClient

import sweep
from sweep.api.results import ui
from sweep.storage.stored import Stored
from sweep.tracking import ui as serving
from sweep.tracking.store import Store
from sweep.tracking.views import chart_room, experiment_tags
from tests.report.browser import browser_page, require_browser
from tests.report.cases import copy_of
from tests.sweeps import SMALL, command, table


@contextmanager
def running_ui(*arguments, cwd=None):
    """The process of `sweep ui`, and the links that it printed."""
    line = [sys.executable, "-m", "sweep", "ui", *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, cwd=cwd) as process:
        try:
            _, runs, charts = (process.stdout.readline().split()[-1] for _ in range(3))
            yield process, runs, charts
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def served(ray_session, tmp_path_factory):
    root = tmp_path_factory.mktemp("served")
    first = tmp_path_factory.mktemp("first") / "results"
    sweep.run(SMALL, first, overrides={"mlflow.max_runs": 40})
    first.rename(root)  # so everything is seen in a root that has moved
    with running_ui("--results", root) as (_, runs, charts):
        yield root / "small", runs, charts
    assert not first.exists()


def test_the_views_are_saved_with_the_runs(small):
    with closing(sqlite3.connect(small.parent / "mlflow.db")) as database:
        tags = dict(database.execute("SELECT key, value FROM experiment_tags"))
        metrics = {key for (key,) in database.execute("SELECT key FROM metrics")}
    view = json.loads(tags["mlflow.sharedViewState.runs"])
    assert (view["orderByKey"], view["orderByAsc"]) == ("metrics.`eer/easy/dev`", True)
    shown = {column.split("`")[1] for column in view["selectedColumns"] if "metrics." in column}
    assert shown and shown <= metrics


def test_the_views_fit_in_a_tag_and_the_charts_in_a_page(small):
    many = {"probe_sets": [f"{i}" + "é" * 200 for i in range(50)], "select": "rank5"}
    record = Stored.open(small).record.model_copy(update=many | {"rows": {"single": 10**6}})
    assert max(map(len, experiment_tags(record).values())) <= 20_000
    assert chart_room(record) == {"single": 75, "fusion": 25}


def test_a_server_gets_links_without_credentials(capsys):
    serving.show({Store("https://me:secret@tracking.invalid/base/?token=key"): {"a": "7"}}, None)
    printed = capsys.readouterr().out
    assert printed.count("https://tracking.invalid/base/#/experiments/7/runs?") == 2
    assert "secret" not in printed and "token" not in printed


def test_a_taken_port_is_avoided_or_named(small, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(serving, "USUAL_PORT", port)
        assert serving._free_port(None) not in (0, port)
        with pytest.raises(sweep.SweepError, match=f"Port {port} is taken"):
            sweep.load(small).ui(port)
    with pytest.raises(sweep.SweepError, match="from 1 to 65535"):
        sweep.load(small).ui(70_000)


def test_a_root_without_sweeps_is_named(tmp_path):
    with pytest.raises(sweep.SweepError, match="holds no finished sweep"):
        ui(tmp_path / "nothing")


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_it_listens_on_loopback_and_leaves_nothing_behind(small, tmp_path, ending):
    psutil = pytest.importorskip("psutil")
    with running_ui(small, cwd=tmp_path) as (process, runs, _):
        family = psutil.Process(process.pid).children(recursive=True)
        sockets = [s for child in family for s in child.net_connections() if s.status == "LISTEN"]
        assert {tuple(s.laddr) for s in sockets} == {("127.0.0.1", urlsplit(runs).port)}
        assert all(child.environ()["MLFLOW_DISABLE_TELEMETRY"] == "true" for child in family)
        process.send_signal(ending)
        assert process.wait(30) == 0
    _, alive = psutil.wait_procs(family, timeout=2)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_a_sweep_on_a_tracking_server_only_gets_links(served, tmp_path):
    server = urlsplit(served[1]).netloc
    environment = os.environ | {"MLFLOW_TRACKING_URI": f"http://me:secret@{server}"}
    folder = copy_of(served[0], tmp_path)
    run = command("ui", folder, env=environment, timeout=120)
    assert run.returncode == 0 and served[1] in run.stdout and served[2] in run.stdout
    assert "secret" not in run.stdout + run.stderr

    client = MlflowClient(f"http://{server}")
    receipt = json.loads((folder / "tracking.json").read_text())
    client.delete_experiment(receipt["experiment"])
    assert command("ui", folder, env=environment, timeout=120).returncode == 0
    assert client.get_experiment(receipt["experiment"]).lifecycle_stage == "active"
    for run in client.search_runs([receipt["experiment"]], "tags.`sweep.location` LIKE '%/small'"):
        client.delete_run(run.info.run_id)  # the other tests expect the original's runs alone


@pytest.mark.slow
def test_a_browser_sees_sorted_runs_and_compares_two(served):
    require_browser()
    folder, runs, _ = served
    best = min(
        table(folder, t).query("probe_set == 'easy' and part == 'dev'").eer.min()
        for t in ("single", "fusion")
    )
    with browser_page(console_errors=False) as page:  # MLflow logs 404s of its optional parts
        page.goto(runs)
        cells = page.locator("[role=gridcell][col-id*='eer/easy/dev']")
        cells.nth(20).wait_for()
        rows = cells.evaluate_all(
            "c => c.map(e => [+e.parentNode.getAttribute('row-index'), e.innerText])"
        )
        eers = [float(text) for _, text in sorted(rows) if text != "-"]
        assert eers == sorted(eers) and eers[0] == pytest.approx(best) and eers[-1] > best
        assert page.locator("[role=gridcell][col-id*='eer/hard/eval']").first.is_visible()

        names = []
        for index in (0, 1):
            row = page.locator(f".ag-pinned-left-cols-container [row-index='{index}']")
            row.locator(".ag-selection-checkbox input").check()
            names.append(row.get_by_role("link").inner_text())
        page.get_by_role("button", name="Compare", exact=True).click()
        page.get_by_text("Comparing 2 Runs").first.wait_for()
        for text in (*names, "eer/hard/eval"):
            page.get_by_role("row").filter(has_text=text).first.wait_for()


@pytest.mark.slow
def test_a_browser_sees_the_charts(served):
    with browser_page(console_errors=False) as page:
        page.goto(served[2])
        page.get_by_text("dim vs. eer/easy/dev").wait_for()
        for name in ("alpha", "beta", "gamma", "eer/easy"):  # the chart is drawn in steps
            page.locator(".parcoords .dimension", has_text=name).first.wait_for(state="attached")
        points = page.locator(".js-plotly-plot").first.locator(".scatterlayer .point")
        singles = table(served[0], "single").config_id.nunique()
        points.nth(singles - 1).wait_for()
        assert points.count() == singles


@pytest.mark.slow
def test_a_browser_sees_the_report_in_the_summary_run(served):
    folder, runs, _ = served
    sweep.load(folder).report()
    receipt = json.loads((folder / "tracking.json").read_text())
    with browser_page(console_errors=False) as page:
        page.goto(f"{runs.partition('?')[0]}/{receipt['summary']}/artifacts/report/index.html")
        report = page.frame_locator("iframe")
        report.get_by_text("The answer").wait_for()
        image = report.locator("#det img")
        assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") > 100
