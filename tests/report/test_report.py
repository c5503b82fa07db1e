import base64
import json
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import sweep
from sweep.report.figures import pictures
from sweep.report.page import Page
from sweep.report.saved import SavedReport
from sweep.report.singles import Singles
from sweep.report.terminal import show_answer
from sweep.storage.folder import Folder
from sweep.storage.record import FailedConfig
from sweep.storage.stored import Stored
from tests.report.browser import browser_page
from tests.report.cases import HOSTILE, Parsed, copy_of, files_in, read_table
from tests.sweeps import SMALL, command

CURVES = {"eer-by-dimension", "rank-by-dimension", "det", "cmc", "scores"}
FACES = {"eigenfaces", "reconstructions"}
MEMBERS = "\N{GREEK SMALL LETTER ALPHA}: =1+1 β: PCA"
ONE_METHOD = SMALL | {"methods": {"pca": {"dims": [5]}}, "fusion": {}}


def figures(folder):
    return {file.stem for file in (folder / "report" / "figures").glob("*.pdf")}


def summary_files(folder):
    run = json.loads((folder / "tracking.json").read_text())["summary"]
    return folder.parent / "mlflow-artifacts" / folder.name / run / "artifacts"


def test_the_page_leads_with_the_answer_and_needs_nothing_else(reported):
    page = Parsed(reported / "report" / "index.html")
    opening = page.text.partition("Each method's winner")[0]
    for outcome in sweep.load(reported).answer().probe_sets.values():
        assert outcome.overall.title in opening and outcome.comparison.sentence() in opening
    assert figures(reported) == CURVES | {"weights-1-easy", "weights-2-hard"}
    assert all(source.startswith("data:") for source in page.sources)
    assert "script" not in page.tags
    for name, rows in page.rows.items():
        files = [f"tables/{name}.csv", f"tables/{name}.tex"] if rows else [f"figures/{name}.pdf"]
        assert set(files) <= files_in(reported / "report") & set(page.links)
    for file in (reported / "report" / "figures").iterdir():
        assert file.read_bytes().startswith(b"%PDF") and b"/Type3" not in file.read_bytes()


def test_a_run_leaves_the_brief_page_in_the_summary_run(small):
    page = (small / "report" / "index.html").read_text(encoding="utf-8")
    assert "sweep report</code> adds the figures" in page and "<img" not in page
    shared, own = (Parsed(f / "report" / "index.html") for f in (summary_files(small), small))
    assert shared.rows == own.rows
    assert {"experiment.toml", "report/tables/verification.tex"} <= files_in(summary_files(small))


def test_the_brief_page_needs_no_heavy_import(small, tmp_path):
    folder = copy_of(small, tmp_path)
    shutil.rmtree(folder / "report")
    script = """if True:
        import sys
        from sweep.report.saved import SavedReport, Stored
        SavedReport(Stored.open(sys.argv[1])).ensure()
        assert not {"matplotlib", "pandas", "sklearn", "mlflow"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script, folder], check=True)
    assert files_in(folder / "report") == files_in(small / "report")


def test_faces_are_never_shared_and_go_with_the_next_report(small, tmp_path):
    folder = copy_of(small, tmp_path)
    report = SavedReport(Stored.open(folder))
    (folder / "report" / "tables" / "mine.tex").write_text("a user's own")
    report.write({"index.html": b"plain"}, {"index.html": b"face", "figures/face.pdf": b"face"})
    assert (folder / "report" / "index.html").read_bytes() == b"face"
    assert report.shared() == {"report/index.html": b"plain"}
    report.write({"index.html": b"plain"})
    assert files_in(folder / "report") == {"index.html", "tables/mine.tex"}


def test_a_report_with_faces_that_was_cut_off_is_not_shared(small, tmp_path):
    folder = copy_of(small, tmp_path)
    report = SavedReport(Stored.open(folder))
    (folder / "report" / "figures").write_text("a file in the folder's place")
    with pytest.raises(sweep.SweepError, match="Cannot"):
        report.write({"index.html": b"plain"}, {"index.html": b"face", "figures/face.pdf": b"face"})
    (folder / "report" / "figures").unlink()
    assert b"The answer" in report.shared()["report/index.html"]


def test_the_page_names_failures_and_later_versions_and_spells_out_nothing(rich):
    stored = Stored.open(rich)
    failed = FailedConfig(config_id="x", title="mine 3 <svm>", enrol=2, reason="it gave NaN")
    changes = {"failed": [failed], "later_versions": [{"numpy": "9.9"}]}
    stored = Stored(stored.folder, stored.record.model_copy(update=changes))
    html = (
        Page(stored, Singles(stored, stored.answer), is_brief=True).files()["index.html"].decode()
    )
    assert "mine 3 &lt;svm&gt;</b> (enrol 2): it gave NaN" in html and "numpy 9.9" in html
    assert "<dt>methods.fisher.dims</dt><dd>1 to 5</dd>" in html and "{&#34;" not in html


@pytest.mark.slow
def test_many_figures_are_the_same_from_several_processes(reported, monkeypatch):
    monkeypatch.setattr("sweep.report.figures.FIGURES_FOR_A_PROCESS", 3)
    stored = Stored.open(reported)
    singles = Singles(stored, stored.answer)
    page = Page(stored, singles).files(pictures(stored, singles))["index.html"]
    assert page == (reported / "report" / "index.html").read_bytes()


def test_a_run_with_many_probe_sets_prints_a_line_for_each(awkward, capsys):
    answer = sweep.load(awkward).answer()
    show_answer(answer, brief=True)
    printed = capsys.readouterr().out.splitlines()
    assert len(printed) <= len(HOSTILE) + 5
    for line, (name, outcome) in zip(printed[2:], answer.probe_sets.items(), strict=False):
        assert line.startswith(name) and outcome.overall.text("eer") in line
    show_answer(answer)
    assert capsys.readouterr().out.count("impostor trials") == len(HOSTILE)


def test_score_files_without_ranks_images_or_holdout(ray_session, tmp_path):
    random, files = np.random.default_rng(0), [tmp_path / "=1+1.txt", tmp_path / "pca.txt"]
    subjects = ["<script>", "=1+1", "a'b", "50%_é", *"abcdef"]
    trials = [(claim, own, k) for own in subjects for k in range(3) for claim in subjects]
    trials = [t for t in trials if t[0] == t[1] or random.random() < 0.6]
    for file in files:
        lines = (f"{c} {own} {own}/{k} {2 * (c == own) + random.normal()}" for c, own, k in trials)
        file.write_text("\n".join(lines), encoding="utf-8")
    results = sweep.fuse(files, tmp_path, holdout=0, step=0.01, overrides={"mlflow.max_runs": 3})
    results.report()
    folder = tmp_path / "fusion"
    assert figures(folder) == {"det", "scores", "weights-1-probes"}
    page = Parsed(folder / "report" / "index.html")
    assert "on the test data" in page.text and "Rank" not in page.text
    assert page.rows["verification"][:2] == ["Fusion", f"Probe set =1+1 PCA EER Norm {MEMBERS}"]
    assert not re.search(r"preprocess\.|protocol\.enrol|svm\.|features\.", page.text)
    assert "protocol.holdout" in page.text and "fusion.step" in page.text
    assert read_table(folder, "verification").method.tolist() == ["'=1+1", "pca", "fusion"]
    with pytest.raises(sweep.SweepError, match="needs images"):
        results.report(faces=True)


@pytest.mark.slow
def test_the_report_follows_the_results_into_mlflow(ray_session, tmp_path):
    results, folder = sweep.run(ONE_METHOD, tmp_path), tmp_path / "small"
    results.report(faces=True)
    assert figures(folder) == CURVES | FACES
    results.log()
    assert figures(summary_files(folder)) == CURVES
    shared = Parsed(summary_files(folder) / "report" / "index.html")
    assert set(shared.rows) >= CURVES and not FACES & set(shared.rows)

    sweep.run(ONE_METHOD, tmp_path)
    assert figures(folder) == CURVES | FACES
    sweep.run(ONE_METHOD, tmp_path, overrides={"methods.pca.dims": [5, 7]})
    assert figures(folder) == figures(summary_files(folder)) == set()
    assert [file.name for file in (folder / "report").glob("*.html")] == ["index.html"]


@pytest.mark.slow
def test_trouble_with_mlflow_is_only_a_notice(ray_session, tmp_path, capfd):
    results = sweep.run(ONE_METHOD, tmp_path)
    shutil.rmtree(tmp_path / "mlflow-artifacts")
    (tmp_path / "mlflow-artifacts").write_text("a file in the folder's place")
    assert results.report().endswith("index.html")
    assert "puts the report in MLflow" in capfd.readouterr().err


@pytest.mark.slow
def test_a_report_in_object_storage_replaces_the_last(reported, tmp_path, monkeypatch):
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0)
    monkeypatch.chdir(tmp_path)
    server.start()
    try:
        endpoint = f"127.0.0.1:{server.get_host_and_port()[1]}"
        options = f"endpoint_override={endpoint}&scheme=http&region=us-east-1"
        uri = f"s3://key:secret@lab/small?{options}&allow_bucket_creation=true"
        folder = Folder.at(uri)
        folder.filesystem.create_dir("lab")
        for name in files_in(reported):
            folder.write(name, (reported / name).read_bytes())
        SavedReport(Stored.open(folder)).write({"index.html": b"old", "figures/old.pdf": b"old"})
        assert sweep.load(uri).report().startswith("s3://lab/small/report/index.html")
        assert (folder / "report/figures").names() == sorted(f"{n}.pdf" for n in figures(reported))
        assert folder.read("report/index.html") == (reported / "report/index.html").read_bytes()
    finally:
        server.stop()


@pytest.mark.slow
def test_the_command_chooses_as_best_does(small, tmp_path):
    folder = copy_of(small, tmp_path)
    run = command("report", folder, "--by", "rank5", "--across")
    assert run.returncode == 0 and run.stdout.strip().endswith("report/index.html"), run.stderr
    best = sweep.load(folder).best("rank5", across=True).query("probe_set == 'hard'")
    assert read_table(folder, "winners-2-hard").title.tolist() == best.title.tolist()
    assert "mean rank-5 over all probe sets" in Parsed(folder / "report" / "index.html").text
    assert "Rank-5 on hard over the weights" in Parsed(folder / "report" / "index.html").text
    refused = command("report", folder, "--by", "rank7")
    assert refused.returncode and "was not measured" in refused.stderr


@pytest.mark.slow
def test_an_awkward_sweep_gets_every_figure_with_names_as_text(awkward_reported):
    names = figures(awkward_reported)
    assert CURVES | {f"{name}-2" for name in CURVES} | FACES | {"selection-1"} <= names
    assert sum(name.startswith("weights") for name in names) == len(HOSTILE)
    drawn = ""
    for source in Parsed(awkward_reported / "report" / "index.html").sources:
        svg = base64.b64decode(source.partition(",")[2]).decode()
        assert not ElementTree.fromstring(svg).findall(".//{*}script")
        drawn += svg
    assert all(f"<!-- {name} -->" in drawn for name in ("=1+1", "50%_é", "$x$ $\\bad{$", "_x"))


@pytest.mark.slow
def test_a_browser_shows_the_page_without_errors(awkward_reported):
    with browser_page() as page:
        page.goto((awkward_reported / "report" / "index.html").as_uri())
        assert page.locator(".card h3").all_inner_texts() == HOSTILE
        widths = page.eval_on_selector_all("img", "images => images.map(i => i.naturalWidth)")
        assert len(widths) == len(figures(awkward_reported)) and min(widths) > 100
