from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from scipy.stats import norm

import sweep
from sweep.metrics.simplex import WEIGHT_NAMES, simplex
from sweep.report.curves import Curves
from sweep.report.queries import selection_rows, simplex_rows
from sweep.report.selection import selection_figure
from sweep.report.simplex import simplex_figure
from sweep.report.singles import Singles
from sweep.report.style import render, styled
from sweep.storage.configs import Config
from sweep.storage.stored import Stored
from tests.sweeps import table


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
    member = Config(
        "arcface_resnet100_$\\bad{$", 512, "concat", "whitened_cosine", features="light"
    )
    columns = {key: value for name in names for key, value in member.columns(f"{name}_").items()}
    return rows, rows[len(rows) // 2] | columns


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


def test_the_scores_are_shown_with_the_threshold_that_all_probe_sets_share(small):
    answer = sweep.load(small).answer(across=True)
    winner = answer.probe_sets["easy"].overall
    assert winner.thresholds["eer"][0] != pytest.approx(winner.chosen_on["eer_threshold"])
    figure = Curves(Singles(Stored.open(small), answer), ["easy"]).distributions()
    assert lines(figure)["EER threshold of dev"][0, 0] == winner.thresholds["eer"][0]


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


@pytest.mark.parametrize("members", [2, 3, 4, 5, 12])
def test_members_names_are_whole_and_overprint_nothing(members):
    figure = simplex_figure(*made_up(members, 2))
    FigureCanvasAgg(figure).draw()
    texts = [*figure.texts, *(text for axes in figure.axes for text in axes.texts)]
    boxes = [text.get_window_extent().padded(-1) for text in texts]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    key = " ".join(text.get_text() for text in figure.texts)
    assert key.count("arcface_resnet100") == key.count("light") == members


def test_many_members_show_eval_of_devs_best_at_each_weight():
    rows, marked = made_up(5, 4)
    random = np.random.default_rng(0)
    rows = [
        row | {"part": part, "eer": random.random()} for part in ("dev", "eval") for row in rows
    ]
    dev, on_eval = (own.reset_index() for _, own in pd.DataFrame(rows).groupby("part"))
    axes = simplex_figure(rows, marked).axes[1]
    expected = [on_eval.eer[dev.groupby(weight).eer.idxmin()] for weight in WEIGHT_NAMES[:5]]
    np.testing.assert_allclose(axes.collections[0].get_array(), 100 * np.array(expected))
    assert axes.lines[0].get_xdata().tolist() == [marked[weight] for weight in WEIGHT_NAMES[:5]]


def test_features_sizes_and_the_open_set_have_their_lines(rich):
    stored = Stored.open(rich)
    singles, name = Singles(stored, stored.answer), "probes, enrol 2"
    by_dimension = lines(Curves(singles, [name]).against_dimension("eer"))
    assert {"fisher, plain", "fisher, light", "arcface_resnet100, light"} <= set(by_dimension)

    best = sweep.load(rich).best().set_index(["winner", "enrol"])
    by_size = lines(Curves(singles, ["probes"]).against_size("eer"))
    np.testing.assert_allclose(by_size["fisher"], [[2, 100 * best.eer["fisher", 2]]])
    np.testing.assert_allclose(by_size["square"][:, 1], 100 * best.eer["square"])

    fpir, fnir = lines(Curves(singles, [name]).open_set())["Fusion"].T
    at_target = 100 * best.fnir_at_0_1["fusion", 2]
    assert fnir[fpir <= 10][-1] + 1e-9 >= at_target >= fnir[fpir >= 10][0] - 1e-9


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
