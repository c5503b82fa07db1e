from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.datasets.readers.synthetic import Synthetic, generate
from sweep.report.paper_tables import verification_table
from sweep.report.singles import Singles
from sweep.storage.stored import Stored
from tests.real_data import real_data
from tests.report.cases import HOSTILE, Parsed, read_table
from tests.sweeps import SMALL, ranked, table


def chosen_on_dev(folder, per, metric="eer", across=False):
    """With pandas alone: the eval means of each group's best configuration on dev."""
    rows = table(folder, "single")
    keys = ["config_id", "method", "strategy", "matcher", "dim"]
    dev = rows[rows.part == "dev"].assign(loss=lambda r: r.eer if metric == "eer" else -r[metric])
    sets = [] if across else ["probe_set"]
    dev = dev.groupby([*sets, *keys])[["loss", "rank1"]].mean().round(12).reset_index()
    dev = dev.sort_values(
        ["loss", "rank1", "dim", "config_id"], ascending=[True, False, True, True]
    )
    best = dev.drop_duplicates([*sets, *per])[[*sets, "config_id"]]
    shown = rows[rows.part == "eval"].groupby(["probe_set", *keys])[["eer", "rank1"]].mean()
    return best.merge(shown.reset_index())


def page_rows(folder, name):
    return Parsed(folder / "report" / "index.html").rows[name]


def eers(rows):
    return {(row["probe_set"], row["config_id"]): row["eer"] for row in rows}


@pytest.mark.parametrize(("by", "across"), [("eer", False), ("rank5", False), ("eer", True)])
def test_the_verification_table_is_chosen_on_dev_and_shows_eval(small, by, across):
    stored = Stored.open(small)
    answer = stored.answer.model_copy(update={"select": by, "across": across})
    shown = verification_table(Singles(stored, answer))
    records = shown.records
    assert f"winner by {'EER' if by == 'eer' else 'rank-5'}" in shown.caption
    assert "Best EER" not in shown.caption
    expected = chosen_on_dev(small, ["method", "strategy"], by, across).to_dict("records")
    assert eers(r for r in records if r["method"] != "fusion") == pytest.approx(eers(expected))


def test_the_verification_table_has_the_papers_layout(small):
    best = chosen_on_dev(small, ["method", "strategy"]).query("probe_set == 'hard'")
    best = best.set_index(["method", "strategy"])
    columns = [("pca", "concat"), *(("2dpca", s) for s in ("concat", "mean", "weighted"))]
    columns += [("2dlda", "concat"), ("2dlda", "weighted")]
    cells = [f"{100 * best.eer[c]:.2f} ({best.dim[c]})" for c in columns]
    side = best.dim["csa", "concat"]
    cells.append(f"{100 * best.eer['csa', 'concat']:.2f} ({side} \N{MULTIPLICATION SIGN} {side})")
    fusion = sweep.load(small).best().query("probe_set == 'hard' and kind == 'fusion'").iloc[0]

    stored = Stored.open(small)
    columns = verification_table(Singles(stored, stored.answer)).columns
    assert [f"{column.group} {column.heading}".strip() for column in columns[:9]] == [
        *("PCA", "2DPCA Conc.", "2DPCA Arith.", "2DPCA Weigh.", "2DLDA Conc.", "2DLDA Weigh."),
        *("CSA", "Fusion EER", "Fusion Norm"),
    ]
    shown = [f"{column.cells[1].text} {column.cells[1].aside}".strip() for column in columns]
    assert shown[:9] == [*cells, f"{100 * fusion.eer:.2f}", fusion.norm]
    for cell, weight in zip(shown[9:], ("alpha", "beta", "gamma"), strict=True):
        own = f" ({fusion[f'{weight}_dim']:g}" if fusion[weight] else ""
        assert cell.startswith(f"{fusion[weight]:g}{own}")


def test_the_identification_table_has_every_method_and_compares_like_with_like(awkward):
    rows = table(awkward, "single").query("part == 'eval' and matcher == 'euclidean' and dim == 6")
    rates = rows.groupby(["method", "probe_set"]).rank1.mean()
    pca, selected = (rates[method][HOSTILE].to_numpy() for method in ("pca", "pca_fs"))
    shown = read_table(awkward, "identification")
    sized = shown.query("column == 'N = 6'").set_index("method")
    assert list(sized.rank1["pca"]) == pytest.approx(list(pca))
    assert list(sized.improvement["pca_fs"]) == pytest.approx(list(selected - pca))
    winners = sweep.load(awkward).best().query("kind == 'single'")
    assert sorted(shown.query("column == 'winner'").rank1) == pytest.approx(sorted(winners.rank1))
    first_panel = page_rows(awkward, "identification")[2:7]
    assert [row.split()[0] for row in first_panel] == ["PCA", "PCA-FS", "2DPCA", "CSA", "IMP"]


def test_the_winners_table_has_targets_spreads_and_intervals(awkward):
    rows = page_rows(awkward, "winners-3-a-b")
    assert rows[0].startswith("Winner EER Rank-1")
    assert all(heading in " ".join(rows) for heading in ("FNMR at 10% FMR", "HTER", "Cllr (bits)"))
    best = sweep.load(awkward).best().query("""probe_set == "a'b" """)
    first = best.iloc[0]
    interval = f"[{100 * first.eer_low:.1f}, {100 * first.eer_high:.1f}]"
    assert f"{100 * first.eer:.2f} ±{100 * first.eer_sd:.2f} {interval}" in rows[1]
    assert f" {first.cllr:.3f} ±" in " ".join(rows)
    assert list(read_table(awkward, "winners-3-a-b").hter) == pytest.approx(list(best.hter))


def test_the_subjects_include_those_who_are_not_enrolled(rich):
    assert "impostor trials of 7 subjects" in Parsed(rich / "report" / "index.html").text


def test_operating_points_and_groups_have_the_rates_at_devs_threshold(rich):
    winner = sweep.load(rich).answer().probe_sets["probes, enrol 2"].overall
    rows = page_rows(rich, "operating-points-2-probes-enrol-2")
    assert rows[:2] == [
        "Threshold set on dev for 1% FMR Tuned on eval",
        "Winner Actual FMR Actual FNMR FNMR at 1% FMR",
    ]
    for metrics in ("actual_fmr_0_01 actual_fnmr_0_01 fnmr_at_0_01", "actual_fnir_0_1 fnir_at_0_1"):
        assert any(row.endswith(" ".join(map(winner.text, metrics.split()))) for row in rows)
    rows = page_rows(rich, "groups-2-probes-enrol-2")
    for row, group in zip(rows[2:7], winner.groups, strict=True):
        assert row.startswith(f"condition: {group.value} {group.text('fmr')} {group.text('fnmr')}")


def test_the_enrolment_table_tells_features_apart_and_skips_what_a_size_lacks(rich):
    shown = read_table(rich, "enrolment-eer").set_index("method")
    best = sweep.load(rich).best().query("enrol == 2").set_index("winner")
    fisher, raw = best.loc["fisher"], best.loc["arcface_resnet100"]
    assert pd.isna(shown["1"]["fisher"]) and shown.mean_2["fisher"] == pytest.approx(fisher.eer)
    assert shown["2"]["fisher"].startswith(f"{100 * fisher.eer:.2f} ({fisher.dim:g}, ")
    assert shown["2"]["fisher"].endswith(f"{fisher.features})")
    norm = "s-norm, " if raw.cohort_norm == "s" else ""
    assert shown["2"]["arcface_resnet100"].endswith(f"({raw.pooling}, {norm}{raw.features})")
    assert "(3 \N{MULTIPLICATION SIGN} 3, " in shown["1"]["square"]


@pytest.mark.slow
def test_one_file_and_one_report_give_the_enrolment_table_of_orl(ray_session, tmp_path):
    overrides = {"data.path": str(real_data("orl")), "protocol.repeats": 2, "mlflow.max_runs": 0}
    file = Path(__file__).parents[2] / "experiments" / "orl-enrolment.toml"
    sweep.run(file, tmp_path, overrides=overrides).report()
    folder = tmp_path / "orl-enrolment"
    shown, rows = read_table(folder, "enrolment-rank1").set_index("method"), table(folder, "single")
    assert shown.index.tolist() == ["pca", "lda", "2dpca", "2dlda", "csa"]
    assert shown.columns[:4].tolist() == ["2", "3", "4", "5"]
    for (method, size), own in rows.groupby(["method", "enrol"]):
        best = ranked(own, "rank1").iloc[0]
        rates = 100 * own[(own.part == "eval") & (own.config_id == best.config_id)].rank1
        mean, spread, dim = shown[str(size)][method].split()[:3]
        assert [float(mean), float(spread[1:])] == pytest.approx(
            [rates.mean(), rates.std()], abs=0.0051
        )
        assert int(dim.strip("()")) == best.dim
    latex = (folder / "report" / "tables" / "enrolment-rank1.tex").read_text()
    assert latex.count("\\toprule") == 1 and latex.count("$\\pm$") > 20
    assert (folder / "report" / "figures" / "rank1-by-enrolment.pdf").exists()


def test_each_fold_of_a_pair_list_makes_its_own_choices(ray_session, tmp_path):
    paths = generate(Synthetic(**SMALL["data"]["synthetic"]))[0].to_pandas()
    random, pairs = np.random.default_rng(0), []
    for place in range(296):
        first = paths.iloc[random.integers(len(paths))]
        others = paths[((paths.subject == first.subject) == place % 2) & (paths.path != first.path)]
        pairs.append((first.path, random.choice(others.path), place % 2, place // 74))
    file = tmp_path / "pairs.csv"
    pd.DataFrame(pairs, columns=["first", "second", "same", "fold"]).to_csv(file, index=False)
    methods = {"pca": {"dims": {"from": 4, "to": 30}, "matchers": ["cosine"]}, "raw": {}}
    experiment = {"protocol": {"pairs": file}, "methods": methods, "mlflow": {"max_runs": 0}}
    results = sweep.run(SMALL | experiment | {"fusion": {"methods": ["pca", "raw"]}}, tmp_path)
    results.report()
    folder = tmp_path / "small"

    rows = table(folder, "single").query("method == 'pca'")
    on_eval = rows.query("part == 'eval'").set_index(["config_id", "repeat"]).eer
    dev = rows.query("part == 'dev'").round({"eer": 12}).sort_values(["eer", "dim"])
    chosen = dev.drop_duplicates("repeat")
    honest = on_eval[list(zip(chosen.config_id, chosen.repeat, strict=True))].mean()
    assert honest != pytest.approx(on_eval[dev.groupby("config_id").eer.mean().idxmin()].mean())
    assert read_table(folder, "verification").eer[0] == pytest.approx(honest)
    assert read_table(folder, "axes").set_index("value").eer["PCA"] == pytest.approx(honest)

    winner, shown = results.best().iloc[0], page_rows(folder, "winners-1-probes")
    assert "Accuracy ± s.e." in shown[0] + shown[1]
    assert "the first bar is no fair choice" in Parsed(folder / "report" / "index.html").text
    assert f"{100 * winner.accuracy:.2f} ±{100 * winner.accuracy_se:.2f}" in " ".join(shown)


def test_each_axis_shows_eval_of_devs_best_and_the_most_decisive_leads(rich):
    rows, shown = table(rich, "single"), read_table(rich, "axes")
    on_eval = rows.query("part == 'eval'").set_index(["enrol", "config_id"]).eer
    costs = {}
    for axis, column in (("Features", "features"), ("Cohort norm", "cohort_norm")):
        best = {key: ranked(own, "eer").iloc[0] for key, own in rows.groupby([column, "enrol"])}
        expected = [on_eval[size, row.config_id] for (_, size), row in best.items()]
        own = shown[shown.axis == axis].sort_values(["value", "probe_set"])
        assert list(own.eer) == pytest.approx(expected)
        on_dev = pd.Series({key: row.loss for key, row in best.items()}).groupby(level=0).mean()
        costs[axis] = on_dev.mean() - on_dev.min()
    order = [axis for axis in shown.axis.unique() if axis in costs]
    assert order == sorted(costs, key=costs.get, reverse=True)
    assert set(shown.query("axis == 'Method'").probe_set) == {"probes, enrol 2"}  # as lda needs


def test_the_one_system_for_all_is_best_on_the_mean_of_dev(reported):
    rows = {name: table(reported, name) for name in ("single", "fusion")}
    leaders = [ranked(own, "eer").iloc[0] for own in rows.values()]
    best = min(leaders, key=lambda row: (row.loss, row.miss)).config_id
    expected = pd.concat(rows.values()).query("part == 'eval'").set_index("config_id").eer[best]
    shown = read_table(reported, "one-system")
    assert set(shown.config_id) == {best} and list(shown.eer) == pytest.approx(list(expected))


def test_the_counts_are_those_of_the_roles(small):
    counts = read_table(small, "protocol")
    assert counts.query("role == 'gallery'")[["images", "subjects"]].values.tolist() == [[24, 12]]
    assert counts.query("probe_set == 'easy'").images.tolist() == [18, 18]


def test_names_stay_text_in_the_page_and_in_spreadsheets(awkward):
    page = Parsed(awkward / "report" / "index.html")
    assert "script" not in page.tags
    assert all(name in page.text for name in [*HOSTILE, awkward.name])
    names = read_table(awkward, "verification").probe_set.unique().tolist()
    assert names == ["'=1+1" if name == "=1+1" else name for name in HOSTILE]
