import shutil
import subprocess

import pytest

import sweep
from sweep.report.queries import Singles
from sweep.report.tables import verification_table
from sweep.storage.stored import Stored
from tests.report.cases import HOSTILE, Parsed, read_table
from tests.sweeps import table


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


def eers(rows):
    return {(row["probe_set"], row["config_id"]): row["eer"] for row in rows}


@pytest.mark.parametrize(("by", "across"), [("eer", False), ("rank5", False), ("eer", True)])
def test_the_verification_table_is_chosen_on_dev_and_shows_eval(small, by, across):
    stored = Stored.open(small)
    answer = stored.answer.model_copy(update={"select": by, "across": across})
    records = verification_table(Singles(stored, answer)).records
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

    rows = Parsed(small / "report" / "index.html").rows["verification"]
    assert rows[:2] == ["Probe set PCA 2DPCA 2DLDA CSA", "Conc. Arith. Weigh. Conc. Weigh."]
    assert rows[3] == " ".join(["hard", *cells])
    weights = f"{fusion.alpha:g} {fusion.beta:g} {fusion.gamma:g}"
    assert rows[-1] == f"hard {100 * fusion.eer:.2f} {weights}"


def test_the_identification_table_compares_like_with_like(awkward):
    rows = table(awkward, "single").query("part == 'eval' and matcher == 'euclidean' and dim == 6")
    rates = 100 * rows.groupby(["method", "probe_set"]).rank1.mean()
    pca, selected = (rates[method][HOSTILE] for method in ("pca", "pca_fs"))
    shown = Parsed(awkward / "report" / "index.html").rows["identification"]
    assert shown[1] == " ".join(["N = 6"] * len(HOSTILE))
    assert [row.split()[0] for row in shown[2:]] == ["PCA", "FS", "IMP"]
    for row, expected in zip(shown[2:], (pca, selected, selected - pca), strict=True):
        figures = [float(cell.replace("\N{MINUS SIGN}", "-")) for cell in row.split()[1:]]
        assert figures == pytest.approx(list(expected), abs=0.00501)


def test_the_winners_table_has_targets_spreads_and_intervals(awkward):
    rows = Parsed(awkward / "report" / "index.html").rows["winners-3-a-b"]
    assert rows[0] == "Winner dev EER EER Rank-1 Rank-5 FNMR at 10% FMR AUC FMR FNMR HTER"
    best = sweep.load(awkward).best().query("""probe_set == "a'b" """)
    first = best.iloc[0]
    interval = f"[{100 * first.eer_low:.1f}, {100 * first.eer_high:.1f}]"
    assert f"{100 * first.eer:.2f} ±{100 * first.eer_sd:.2f} {interval}" in rows[1]
    assert list(read_table(awkward, "winners-3-a-b").hter) == pytest.approx(list(best.hter))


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


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="no LaTeX")
def test_every_table_compiles_and_keeps_the_names(awkward, small, tmp_path):
    tables = [file for s in (awkward, small) for file in (s / "report" / "tables").glob("*.tex")]
    body = "\\clearpage\n".join(file.read_text(encoding="utf-8") for file in tables)
    (tmp_path / "paper.tex").write_text(
        "\\documentclass{article}\\usepackage[T1]{fontenc}\\usepackage{lmodern,booktabs,graphicx}"
        f"\\begin{{document}}\n{body}\\end{{document}}",
        encoding="utf-8",
    )
    options = {"cwd": tmp_path, "capture_output": True, "text": True, "errors": "replace"}
    run = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"], **options
    )
    assert run.returncode == 0, run.stdout[-2000:]
    assert "Overfull" not in run.stdout
    text = subprocess.run(["pdftotext", "paper.pdf", "-"], **options).stdout
    assert [name for name in HOSTILE if name not in text.replace("\u2019", "'")] == []
