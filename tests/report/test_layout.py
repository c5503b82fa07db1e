"""The report as people see it: in a browser, on paper, and typeset."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

import sweep
from sweep.report.latex import latex_table
from sweep.report.table import Cell, Column, Table, text_column
from tests.real_data import real_data
from tests.report.browser import browser_page
from tests.report.cases import HOSTILE

pytestmark = pytest.mark.slow

A4_TEXT = 718  # pixels, between the browser's margins
OUTSIDE = """() => [...document.querySelectorAll("th, td, dd, img, .bar, .number")]
    .filter(e => e.getBoundingClientRect().right > innerWidth || e.scrollWidth > e.clientWidth + 1)
    .map(e => e.outerHTML.slice(0, 200))"""


def address(folder):
    return (folder / "report" / "index.html").as_uri()


def test_nothing_is_cut_off_on_a_desktop_a_phone_or_paper(awkward_reported, rich):
    with browser_page() as page:
        for folder in (awkward_reported, rich):
            page.goto(address(folder))
            for media, width in (("print", A4_TEXT), ("screen", 1440), ("screen", 390)):
                page.emulate_media(media=media)
                page.set_viewport_size({"width": width, "height": 900})
                assert page.evaluate(OUTSIDE) == [], (media, width)
                assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.locator("dd").first.bounding_box()["width"] > 300


def test_links_open_the_files(rich):
    with browser_page() as page:
        page.goto(address(rich))
        with page.expect_download() as download:
            page.locator("#verification").get_by_role("link", name="CSV").click()
        expected = (rich / "report/tables/verification.csv").read_bytes()
        assert download.value.path().read_bytes() == expected
        with page.expect_request((rich / "report/tables/verification.tex").as_uri()):
            page.locator("#verification").get_by_role("link", name="LaTeX").click()
        page.goto(address(rich))
        with page.expect_request((rich / "report/figures/det.pdf").as_uri()):
            page.locator("#det").get_by_role("link", name="PDF").click()


def test_the_first_screen_for_yale_b_says_that_lighting_matters(ray_session, tmp_path):
    experiment = tomllib.loads((Path(__file__).parents[2] / "experiments/yale-b.toml").read_text())
    experiment["data"]["path"] = real_data("yale_b")
    chains = {"plain": [], "light": ["tan_triggs"], "texture": ["lbp"]}
    experiment |= {
        "name": "yale",
        "preprocess": {"size": [96, 84]},
        "features": chains | {"light_texture": ["tan_triggs", "lbp"]},
        "methods": {"pca": {"dims": [10, 30, 60]}, "2dlda": {"dims": [1, 5, 10]}, "raw": {}},
        "fusion": {"methods": ["pca", "2dlda", "raw"], "members": "best"},
        "mlflow": {"max_runs": 0},
    }
    sweep.run(experiment, tmp_path)
    with browser_page() as page:
        for width, height in ((1440, 800), (390, 664)):
            page.set_viewport_size({"width": width, "height": height})
            page.goto(address(tmp_path / "yale"))
            assert re.search("decisive: Features.*tan_triggs.*plain", page.inner_text("#lead"))
            box = page.locator(".axis").first.bounding_box()
            assert box["y"] + box["height"] < height


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="no LaTeX")
@pytest.mark.parametrize("options", ["", "twocolumn"])
def test_every_table_compiles_to_fit_at_full_size(awkward, reported, rich, tmp_path, options):
    files = [
        file for s in (awkward, reported, rich) for file in (s / "report/tables").glob("*.tex")
    ]
    columns = [Column("W" * 60, [Cell("100.00", "±10.00 [100.0, 100.0]")] * 50, "Group")] * 3
    large = Table(
        "large", "Fifty long names.", text_column("", ["long_name" * 6] * 50), columns, []
    )
    tables = [latex_table(large), *(file.read_text(encoding="utf-8") for file in files)]
    body = "\\clearpage\n".join(tables)
    (tmp_path / "paper.tex").write_text(
        f"\\documentclass[{options}]{{article}}\\usepackage[T1]{{fontenc}}"
        f"\\usepackage{{lmodern,booktabs}}\\begin{{document}}\n{body}\\end{{document}}",
        encoding="utf-8",
    )

    def run(*command):
        ended = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, errors="replace"
        )
        assert ended.returncode == 0, ended.stdout[-2000:]
        return ended.stdout

    log = run("pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper")
    assert not re.findall("Overfull.*|Float too large.*", log)
    text = run("pdftotext", "paper.pdf", "-").replace("\u2019", "'")
    assert [name for name in HOSTILE if name not in text] == []
    fonts = run("pdftohtml", "-xml", "-zoom", "1", "-stdout", "paper.pdf")
    assert min(map(int, re.findall(r'<fontspec id="\d+" size="(\d+)"', fonts))) >= 8
