"""Sweeps that are awkward to report, and ways to read a report."""

import shutil
from html.parser import HTMLParser

import pandas as pd

from tests.sweeps import SMALL

HOSTILE = ["<script>alert(1)</script>", "=1+1", "a'b", "50%_é", "$x$ $\\bad{$", '[*]--&#~^|"', "_x"]

# Four members, repeats, an FMR target, two matchers, selection, and more sets than a figure holds.
AWKWARD = SMALL | {
    "name": "<b>a'b 50%_é",
    "protocol": {
        "gallery": "condition = 'frontal'",
        "order": "random",
        "repeats": 2,
        "probes": dict.fromkeys(HOSTILE[:3], "condition <> 'frontal'")
        | dict.fromkeys(HOSTILE[3:], "condition = 'occlusion'"),
    },
    "methods": {
        "pca": {"dims": [3, 6], "matchers": ["euclidean", "cosine"]},
        "pca_fs": {"dims": [3, 6]},
        "2dpca": {"dims": [2], "strategies": ["mean"]},
        "csa": {"dims": [4]},
    },
    "fusion": {"methods": ["pca", "pca_fs", "2dpca", "csa"], "step": 0.25, "norms": ["zscore"]},
    "metrics": {"fmr": [0.1, 1e-6]},
    "mlflow": {"max_runs": 5},
}

# Sizes, of which one is too small for lda; features, pooling and a cohort; renamed methods, one of
# them without a dimension; people who are not enrolled; and groups.
RICH = {
    "name": "rich",
    "data": {"source": "synthetic", "synthetic": {"subjects": 16, "size": [20, 18], "frontal": 5}},
    "cohort": {"images": "subject IN ('s15', 's16')", "norms": ["none", "s"]},
    "protocol": {
        "gallery": "condition = 'frontal' AND subject NOT IN ('s1', 's2', 's3', 's4')",
        "holdout": "subject IN ('s1', 's2', 's5', 's6', 's7', 's8', 's9')",
        "unenrolled": "impostors",
        "enrol": [1, 2],
    },
    "features": {"plain": [], "light": ["tan_triggs"]},
    "methods": {
        "arcface_resnet100": {"method": "raw", "pooling": ["nearest", "centroid"]},
        "fisher": {"method": "lda", "dims": [1, 2, 3, 4, 5], "matchers": ["euclidean"]},
        "square": {"method": "csa", "dims": [3], "matchers": ["euclidean"], "features": ["light"]},
    },
    "fusion": {"methods": ["arcface_resnet100", "fisher", "square"], "members": 2, "step": 0.5},
    "metrics": {"fmr": [0.01], "fpir": [0.1], "groups": ["condition"]},
    "mlflow": {"max_runs": 0},
}


def copy_of(folder, root):
    return shutil.copytree(folder, root / folder.name)


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def read_table(folder, name):
    return pd.read_csv(folder / "report" / "tables" / f"{name}.csv")


class Parsed(HTMLParser):
    """A report's `tags`, `text`, image `sources`, `links`, and each table's `rows` by name."""

    def __init__(self, file):
        super().__init__()
        self.tags, self.text, self.sources, self.rows = set(), "", [], {}
        self.links, self._row = [], None
        self.feed(file.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        attributes = dict(attributes)
        self.sources += [attributes["src"]] if "src" in attributes else []
        self.links += [attributes["href"]] if tag == "a" else []
        if tag == "figure":
            self._table = self.rows.setdefault(attributes["id"], [])
        self._row = "" if tag == "tr" else self._row and f"{self._row} "

    def handle_endtag(self, tag):
        if tag == "tr":
            self._table.append(" ".join(self._row.split()))
            self._row = None

    def handle_data(self, data):
        self.text += data
        if self._row is not None:
            self._row += data
