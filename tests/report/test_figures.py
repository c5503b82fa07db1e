import numpy as np
import pytest
from scipy.stats import norm

from sweep.metrics.simplex import WEIGHT_NAMES, simplex
from sweep.report.curves import Curves
from sweep.report.exploring import best_fusions, member_choices
from sweep.report.queries import Singles, selection_rows, simplex_rows
from sweep.report.selection import selection_figure
from sweep.report.simplex import simplex_figure
from sweep.report.style import render, styled
from sweep.storage.stored import Stored
from tests.sweeps import ranked, table


@pytest.fixture(autouse=True)
def style():
    with styled():
        yield


def lines(figure):
    return {line.get_label(): line.get_xydata() for line in figure.axes[0].lines}


def made_up(members, steps):
    """Rows whose EER tells their weights, and the one to mark."""
    names = WEIGHT_NAMES[:members]
    rows = [
        dict(zip(names, weights, strict=True))
        | {"part": "all", "eer": weights[0] + weights[1] / 50}
        for weights in simplex(members, steps).tolist()
    ]
    return rows, rows[len(rows) // 2] | {f"{name}_method": "$\\bad{$" for name in names}


def test_the_curves_show_eval(small):
    stored = Stored.open(small)
    curves, outcome = (
        Curves(Singles(stored, stored.answer), ["hard"]),
        stored.answer.probe_sets["hard"],
    )
    rows = table(small, "single").query("probe_set == 'hard' and part == 'eval'")
    own = rows.query("method == '2dlda' and strategy == 'weighted'").sort_values("dim")
    drawn = lines(curves.against_dimension("eer"))["2DLDA, weighted"]
    np.testing.assert_allclose(drawn, np.column_stack([own.dim, 100 * own.eer]))

    fusion = next(winner for winner in outcome.winners if winner.kind == "fusion")
    det = norm.cdf(lines(curves.det())["Fusion"])
    np.testing.assert_allclose(det, np.column_stack([outcome.det_fmr, fusion.det]), atol=1e-9)
    assert lines(curves.cmc())["Fusion"][4] == pytest.approx([5, 100 * fusion.metrics["rank5"]])


def test_the_triangle_puts_each_value_at_its_weights():
    rows, marked = made_up(3, 10)
    axes = simplex_figure(rows, marked).axes[0]
    cells = axes.collections[0]
    x, y = np.array([path.vertices[:6].mean(axis=0) for path in cells.get_paths()]).T
    alpha = y / np.sin(np.pi / 3)
    beta = 1 - x - alpha / 2
    np.testing.assert_allclose(cells.get_array(), 100 * (alpha + beta / 50), atol=1e-9)
    star = [marked["gamma"] + marked["alpha"] / 2, marked["alpha"] * np.sin(np.pi / 3)]
    assert axes.lines[0].get_xydata()[0] == pytest.approx(star)


@pytest.mark.parametrize(
    ("members", "steps"), [(2, 1), (2, 1000), (3, 1), (3, 100), (4, 1), (4, 10)]
)
def test_any_simplex_has_one_star_and_a_small_file(members, steps):
    figure = simplex_figure(*made_up(members, steps))
    assert sum(line.get_marker() == "*" for axes in figure.axes for line in axes.lines) == 1
    assert len(render(figure, "svg")) < 300_000


def test_the_simplex_holds_the_means_over_repeats(awkward):
    stored = Stored.open(awkward)
    winner = next(w for w in stored.answer.probe_sets["a'b"].winners if w.kind == "fusion")
    rows = simplex_rows(stored, "a'b", winner.config)
    assert len(rows) == 2 * 35
    own = [row["eer"] for row in rows if all(row[w] == winner.config[w] for w in WEIGHT_NAMES[:4])]
    assert own == pytest.approx([winner.chosen_on["eer"], winner.metrics["eer"]])


def test_the_selection_figure_shows_the_picks(awkward):
    steps = selection_rows(Stored.open(awkward))
    picks = lines(selection_figure(steps))["Forward selection"][:, 1]
    assert len(picks) == 6 and picks[0] == 1
    assert picks.tolist() == [row["component"] for row in steps]


@pytest.mark.parametrize(("case", "probe_set"), [("small", "easy"), ("awkward", "a'b")])
@pytest.mark.parametrize("metric", ["eer", "rank5"])
def test_the_explorer_lists_fusions_in_the_one_order(request, case, probe_set, metric):
    stored = Stored.open(request.getfixturevalue(case))
    expected = ranked(table(stored.folder.path, "fusion").query("probe_set == @probe_set"), metric)
    found = best_fusions(stored, probe_set, metric, lambda of: of["alpha"] < 0.6, 2)
    assert [row["config_id"] for row in found] == list(expected.query("alpha < 0.6").config_id[:2])
    assert best_fusions(stored, probe_set, metric, lambda of: of["alpha"] > 1, 2) == []


def test_the_explorer_offers_the_members_that_were_fused(small):
    choices = member_choices(Stored.open(small), "easy", "beta")
    assert {c.config_id for c in choices} == set(table(small, "fusion").beta_config_id)
