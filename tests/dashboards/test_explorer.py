import re
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest

import sweep
from sweep.report.exploring import Limits, View
from sweep.serving import HOST, free_port
from sweep.storage.stored import Stored
from tests.report.browser import browser_page, require_browser
from tests.report.cases import HOSTILE
from tests.sweeps import SMALL, ranked, table

FIGURE = "img[alt='The metric over the weights']"


def ids(rows):
    return [row["config_id"] for row in rows]


@pytest.mark.parametrize(("probe_set", "metric"), [("easy", "eer"), ("hard", "rank1")])
@pytest.mark.parametrize(
    ("limits", "condition"),
    [
        (Limits(weights={"alpha": (0.25, 0.5)}), "0.25 <= alpha <= 0.5"),
        (Limits(largest_dim=2), "gamma == 0 and (alpha == 0 or alpha_dim == 2) and active <= 4"),
        (Limits("CSA 6, zscore"), "gamma > 0 and gamma_dim == 6 and norm == 'zscore'"),
        (Limits("2dl weigh"), "beta > 0 and beta_strategy == 'weighted'"),
        (Limits("pca"), "alpha > 1"),
    ],
)
def test_limits_cover_all_fusions_in_the_one_order(small, probe_set, metric, limits, condition):
    rows = ranked(table(small, "fusion").query("probe_set == @probe_set"), metric).query(condition)
    rows = rows[(rows.beta == 0) | limits.is_small(rows.beta_dim)]
    found = View(Stored.open(small), probe_set, metric).fusions(limits, 5)
    assert ids(found) == list(rows.config_id[:5])
    assert [row["dev"] for row in found] == pytest.approx(list(rows[metric][:5]))


def test_the_worst_rows_are_found_by_id_and_by_title(small):
    view = View(Stored.open(small), "hard", "eer")
    for find in (view.fusions, view.singles):
        worst = find(Limits(), 10_000)[-1]
        assert find(Limits(worst["config_id"]), 3) == [worst]
        assert worst in find(Limits(worst["title"]), 50)
    assert view.fusions(Limits("0123456789abcdef-1_0_0"), 3) == []
    assert {c.config_id for c in view.members("beta")} == set(table(small, "fusion").beta_config_id)


def test_without_marimo_the_remedy_is_given(small, monkeypatch):
    monkeypatch.setitem(sys.modules, "marimo", None)
    with pytest.raises(sweep.SweepError, match="pip install marimo"):
        sweep.explore(small)


@contextmanager
def explorer(folder):
    """A page of `sweep explore`, which must listen on loopback only and leave nothing running."""
    require_browser()
    pytest.importorskip("marimo")
    port = free_port(None, 0)
    line = [sys.executable, "-m", "sweep", "explore", folder, "--port", str(port)]
    with subprocess.Popen(line) as command:
        try:
            listening = []
            while not listening:
                assert command.poll() is None
                time.sleep(0.1)
                servers = psutil.Process(command.pid).children()
                listening = [
                    own.laddr
                    for p in servers
                    for own in p.net_connections()
                    if own.status == "LISTEN"
                ]
            assert listening == [(HOST, port)]
            with browser_page() as page:
                page.goto(f"http://{HOST}:{port}")
                yield page
        finally:
            command.terminate()
    assert not any(server.is_running() for server in servers)


def winner(folder, case, name="fusion"):
    winners = sweep.load(folder).answer().probe_sets[case].winners
    return next(own for own in winners if own.name == name)


def wait_for_first(page, config_id, heading="Fusions"):
    first = page.get_by_role("table", name=heading).get_by_role("row").nth(1)
    first.get_by_text(config_id, exact=True).wait_for()
    return first


def menu(page, label):
    return page.get_by_label(label, exact=True)


@pytest.mark.slow
def test_members_search_and_sliders_with_features_and_enrolment_sizes(swept):
    folder = swept("sizes")
    with explorer(folder) as page:
        best = winner(folder, "easy, enrol 2")
        page.get_by_text(f"The star is best on dev: {best.title}").wait_for()
        assert (
            f"{100 * best.metrics['eer']:.2f}"
            in wait_for_first(page, best.config["config_id"]).inner_text()
        )

        before = page.get_attribute(FIGURE, "src")
        menu(page, "β").select_option(chosen := "raw cosine centroid")
        page.locator(f"{FIGURE}:not([src='{before}'])").wait_for()
        other = winner(folder, "hard, enrol 3")
        assert f"({chosen})" not in other.title
        menu(page, "Probe set").select_option("hard, enrol 3")
        wait_for_first(page, other.config["config_id"])
        assert menu(page, "β").input_value() == chosen

        menu(page, "Metric").select_option("FNMR at 0.2% FMR")
        menu(page, "Probe set").select_option("easy, enrol 3")
        page.get_by_text(re.compile("On easy, enrol 3, .* is null")).wait_for()
        menu(page, "Metric").select_option("EER")
        page.locator(FIGURE).wait_for()
        assert menu(page, "β").input_value() == chosen

        view = View(Stored.open(folder), "easy, enrol 3", "eer")
        page.get_by_role("slider").first.press("ArrowRight")
        page.get_by_text("0.125, 1", exact=True).wait_for()
        worst = view.fusions(Limits(weights={"alpha": (0.125, 1)}), 1000)[-1]["config_id"]
        page.get_by_label("Search").fill(worst)
        page.keyboard.press("Enter")
        wait_for_first(page, worst)


@pytest.mark.slow
def test_an_enrolment_size_that_lacks_a_member_has_no_fusions(ray_session, tmp_path):
    settings = {"protocol.enrol": [1, 2], "mlflow.max_runs": 0}  # 2dlda needs two images
    with explorer(sweep.run(SMALL, tmp_path, overrides=settings).folder) as page:
        page.get_by_text("There are no fusions on easy, enrol 1").wait_for()
        menu(page, "Probe set").select_option("easy, enrol 2")
        page.locator(FIGURE).wait_for()


@pytest.mark.slow
def test_each_fold_of_a_pair_list_has_its_own_best(swept):
    configs = winner(swept("folds"), "probes").configs
    assert len(set(ids(configs))) > 1
    with explorer(swept("folds")) as page:
        for fold, config in enumerate(configs):
            menu(page, "Fold (repeat)").select_option(str(fold))
            wait_for_first(page, config["config_id"])
        menu(page, "Metric").select_option("Rank-1")
        page.get_by_text("Ranks need every probe to meet every subject").wait_for()


@pytest.mark.slow
def test_twelve_score_files_fit_a_phone_and_have_no_dimension(swept):
    with explorer(swept("twelve")) as page:
        page.set_viewport_size({"width": 390, "height": 800})
        first = wait_for_first(page, winner(swept("twelve"), "probes").config["config_id"])
        for shown in (first, page.locator(FIGURE), menu(page, "μ").first):
            assert shown.evaluate("e => e.getBoundingClientRect().right") <= 390
        assert page.get_by_role("slider").count() == 2 * 12
        assert not page.get_by_text("Largest dimension").count()


@pytest.mark.slow
def test_a_sweep_without_a_fusion_lists_its_configurations_and_names_stay_text(
    ray_session, tmp_path
):
    probes = dict.fromkeys(HOSTILE, "condition = 'occlusion'")
    settings = {"name": "<b>a'b 50%_é", "fusion.methods": [], "protocol.probes": probes}
    results = sweep.run(SMALL, tmp_path, overrides=settings | {"mlflow.max_runs": 0})
    with explorer(results.folder) as page:
        wait_for_first(page, results.best().config_id[0], "Single configurations")
        page.get_by_text(f"{settings['name']}: ").wait_for()
        assert menu(page, "Probe set").locator("option").all_inner_texts() == HOSTILE
