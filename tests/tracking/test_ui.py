import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from mlflow import MlflowClient

import sweep
from sweep.api.results import ui
from sweep.serving import free_port
from sweep.tracking import ui as serving
from sweep.tracking.store import Store
from sweep.tracking.views import Links
from tests.report.browser import browser_page, require_browser
from tests.report.cases import copy_of
from tests.sweeps import SMALL, command
from tests.tracking.stores import in_view


@contextmanager
def running_ui(*arguments, cwd=None):
    """The process of `sweep ui`, and the links that it printed."""
    line = [sys.executable, "-m", "sweep", "ui", *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, cwd=cwd) as process:
        try:
            process.stdout.readline()
            yield process, *(process.stdout.readline().split()[-1] for _ in range(3))
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def served(ray_session, tmp_path_factory):
    """A grid that was widened to more single configurations than MLflow gets, and a backup."""
    root = tmp_path_factory.mktemp("served")
    first = tmp_path_factory.mktemp("first") / "results"
    settings = {"metrics.select": "rank1", "fusion.members": 3, "mlflow.max_runs": 60}
    sweep.run(SMALL, first, overrides=settings)
    grid = {
        "dims": list(range(1, 9)),
        "strategies": ["concat"],
        "matchers": ["cosine", "euclidean"],
    }
    settings["methods"] = dict.fromkeys(SMALL["methods"], grid)
    sweep.run(SMALL, first, overrides=settings)
    sweep.load(shutil.copytree(first / "small", first / "small-backup")).log()
    first.rename(root)  # so everything is seen in a root that has moved
    with running_ui(root / "small") as (_, *links):
        yield root / "small", *links
    assert not first.exists()


def test_a_server_gets_links_without_credentials(capsys):
    serving.show(
        {Store("https://me:secret@tracking.invalid/base/?token=key"): {"a": Links("7", "id", "")}},
        None,
    )
    printed = capsys.readouterr().out
    assert printed.count("https://tracking.invalid/base/#/experiments/7/runs?") == 2
    assert "https://tracking.invalid/base/#/experiments/7/runs/id/artifacts/report/" in printed
    assert "secret" not in printed and "token" not in printed


def test_a_taken_port_is_avoided_or_named(small):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert free_port(None, port) not in (0, port)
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
    with running_ui(small, cwd=tmp_path) as (process, runs, *_):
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
    assert run.returncode == 0 and run.stdout.count(f"http://{server}/#/experiments/1/") == 3
    assert "secret" not in run.stdout + run.stderr

    client = MlflowClient(f"http://{server}")
    receipt = json.loads((folder / "tracking.json").read_text())
    client.delete_experiment(receipt["experiment"])
    assert command("ui", folder, env=environment, timeout=120).returncode == 0
    assert client.get_experiment(receipt["experiment"]).lifecycle_stage == "active"
    sweep.load(served[0]).log()  # the experiment came back with its superseded runs


@pytest.mark.slow
def test_a_browser_sees_the_winner_first_and_compares_two_runs(served):
    require_browser()
    folder, runs, *_ = served
    winner = sweep.load(folder).answer().probe_sets["easy"].overall
    with browser_page(console_errors=False) as page:  # MLflow logs 404s of its optional parts
        page.goto(runs)
        top = page.locator("[row-index='0']")
        assert top.get_by_role("link").inner_text() == winner.title
        won = top.locator("[col-id='tags.`won`']")
        assert won.inner_text().startswith("overall (easy") and won.bounding_box()["x"] < 1000
        figure = top.locator("[col-id='metrics.`rank1/easy/eval`']").inner_text()
        assert float(figure) == pytest.approx(winner.metrics["rank1"], abs=1e-3)
        assert page.get_by_text("61 matching runs").is_visible()  # and none of the backup's
        assert page.get_by_role("link", name="small: summary").bounding_box()["y"] < 500

        names = []
        for index in (0, 3):
            row = page.locator(f".ag-pinned-left-cols-container [row-index='{index}']")
            row.locator(".ag-selection-checkbox input").check()
            names.append(row.get_by_role("link").inner_text())
        page.get_by_role("button", name="Compare", exact=True).click()
        page.get_by_text("Comparing 2 Runs").first.wait_for()
        for text in (*names, "eer/hard/eval", "preprocess.equalize"):
            page.get_by_role("row").filter(has_text=text).first.wait_for()


@pytest.mark.slow
def test_a_browser_sees_filled_charts_with_a_colour_for_each_method(served):
    charted = in_view(served[0].parent, "small", "charts")[0]
    singles = [run for run in charted if run.data.tags["kind"] == "single"]
    with browser_page(console_errors=False) as page:
        page.set_viewport_size({"width": 2200, "height": 2000})
        page.goto(served[2])
        for number, name in enumerate(("easy", "hard")):
            page.get_by_text(f"Fusion weights: {name}").wait_for()
            axes = page.locator(".parcoords").nth(number).locator(".dimension")
            axes.nth(3).wait_for(state="attached")  # the chart is drawn in steps
            values = "axis => axis.querySelectorAll('.tick').length"
            assert all(axis.evaluate(values) > 2 for axis in axes.all())  # one line has one
        page.get_by_text("dim vs. rank1/easy/dev").wait_for()
        points = page.locator(".js-plotly-plot").first.locator(".scatterlayer .point")
        points.nth(len(singles) - 1).wait_for()
        colours = Counter(points.evaluate_all("points => points.map(point => point.style.fill)"))
    methods = Counter(run.data.params["method"] for run in singles)
    assert sorted(colours.values()) == sorted(methods.values())
    assert len(methods) == 4 and min(methods.values()) >= 5


@pytest.mark.slow
def test_a_browser_sees_the_report_in_the_summary_run(served):
    folder, *_, link = served
    sweep.load(folder).report()
    with browser_page(console_errors=False) as page:
        page.goto(link)
        report = page.frame_locator("iframe")
        report.get_by_text("The answer").wait_for()
        image = report.locator("#det img")
        assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") > 100
        for link, text in (("CSV", "probe_set,enrol"), ("LaTeX", "\\toprule")):
            report.locator("#verification").get_by_role("link", name=link).click()
            assert text in report.locator("pre:visible").inner_text()
            report.get_by_role("link", name="Close").click()
        report.locator("#det").get_by_role("link", name="PDF").click()
        assert "report/figures/det.pdf" in report.locator(".sheet:visible").inner_text()
