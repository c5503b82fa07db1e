"""`sweep compare` on stored sweeps. The intervals themselves are tested with the evaluation."""

import io
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import sweep
from tests.test_cli import output

FORMAT_1 = Path(__file__).parents[1] / "formats" / "1"


def overall(folder):
    return sweep.load(folder).best().query("overall")


def test_sweeps_on_the_same_trials_get_a_paired_difference(swept):
    first, second = folders = swept("small"), swept("unfused")
    rows = sweep.compare(folders, "rank1").query("winner == 'overall' and sweep == @second.name")
    gain = overall(second).rank1.to_numpy() - overall(first).rank1.to_numpy()
    assert rows.difference.tolist() == pytest.approx(gain)
    assert ((rows.difference_low < gain) & (gain < rows.difference_high)).all()

    text, frame = output("compare", *folders), sweep.compare(folders)
    assert all(f"{100 * eer:.2f}" in text for eer in frame.eer)
    assert text.count("(95% interval: ") == 2
    written = pd.read_csv(io.StringIO(output("compare", *folders, "--format", "csv")))
    pd.testing.assert_frame_equal(written.iloc[:, :-1], frame.iloc[:, :-1], check_dtype=False)


def test_other_data_sets_are_columns_with_no_verdict(swept):
    folders = [swept("folds"), swept("twelve"), FORMAT_1]
    rows = sweep.compare(folders).query("winner == 'overall'")
    assert rows.eer.tolist() == [overall(folder).eer.item() for folder in folders]
    assert "difference" not in rows
    text = output("compare", *folders)
    assert text.splitlines()[2].split() == ["probes", "folds", "twelve", "1"]
    assert text.count("get no paired interval") == 2


@pytest.mark.parametrize("name", ["sizes", "folds", "twelve", "format 1"])
def test_a_copy_is_named_by_its_folder_and_is_the_same_at_each_size(name, swept, tmp_path):
    folder = FORMAT_1 if name == "format 1" else swept(name)
    copy = shutil.copytree(folder, tmp_path / "copy")
    rows = sweep.compare([folder, copy]).query("winner == 'overall' and sweep == @copy.as_posix()")
    columns = ["probe_set", "enrol", "eer"]
    assert rows[columns].to_numpy().tolist() == overall(folder)[columns].to_numpy().tolist()
    assert set(zip(rows.difference, rows.verdict, strict=True)) == {(0, "same")}


def test_one_sweep_is_too_few(small):
    with pytest.raises(sweep.SweepError, match="two or more"):
        sweep.compare(small)
    with pytest.raises(sweep.SweepError, match="named twice"):
        sweep.compare([small, small])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_the_latex_compiles(swept, tmp_path):
    folders = map(swept, ["small", "unfused", "sizes", "folds"])
    table = output("compare", *folders, "--format", "latex")
    assert r"a'b 50\%\_" in table
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "a.tex").write_text(f"{start}\n{table}\\end{{document}}", encoding="utf-8")
    ended = subprocess.run(["pdflatex", "-halt-on-error", "a"], cwd=tmp_path, capture_output=True)
    assert ended.returncode == 0, ended.stdout
