"""The data and protocol sections of the files in experiments/."""

import tomllib
from collections import Counter
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sweep.datasets.dataset import load_dataset
from sweep.datasets.readers.synthetic import Synthetic, generate
from sweep.datasets.settings import Data, Preprocess
from tests.datasets.feret_like import write_feret_like
from tests.protocol import designs
from tests.real_data import real_data

EXPERIMENTS = Path(__file__).parents[2] / "experiments"


def roles(name, **data):
    file = tomllib.loads((EXPERIMENTS / f"{name}.toml").read_text(encoding="utf-8"))
    preprocess = Preprocess.model_validate(file.get("preprocess", {}))
    dataset = load_dataset(Data.model_validate(file["data"] | data), preprocess)
    [split] = designs.split(dataset, **{"holdout": 0.5} | file["protocol"])
    return dataset.table, split


def sizes(split):
    return {name: len(rows) for name, rows in split.probes.items()}


def test_orl_enrols_images_1_and_2():
    table, split = roles("orl", path=real_data("orl"))
    enrolled = [f"s{subject}/{shot}.pgm" for subject in range(1, 41) for shot in (1, 2)]
    assert table["path"].take(split.gallery).to_pylist() == enrolled
    assert (sizes(split), len(split.held_out)) == ({"probes": 320}, 20)


def test_olivetti_enrols_two_images(monkeypatch):
    from sklearn.utils import Bunch

    images = np.random.default_rng(0).random((400, 64, 64), np.float32)
    download = Bunch(images=images, target=np.arange(400) // 10)
    monkeypatch.setattr("sklearn.datasets.fetch_olivetti_faces", lambda **_: download)
    _, split = roles("olivetti")
    assert split.gallery.tolist() == [row for row in range(400) if row % 10 < 2]


@pytest.mark.slow
def test_yale_b_has_its_five_subsets():
    _, split = roles("yale-b", path=real_data("yale_b"))
    assert list(sizes(split).values()) == [263 - 2 * 38, 456, 380, 601, 714]


@pytest.mark.slow
def test_yale_b_identification_trains_on_other_people():
    table, split = roles("yale-b-identification", path=real_data("yale_b"))
    trained = set(table["subject"].take(split.train).to_pylist())
    assert (len(trained), len(split.gallery), len(trained | set(split.subjects))) == (19, 19, 38)
    assert set(table["angle"].take(split.gallery).to_pylist()) == {0}


def test_frav2d_has_the_papers_five_experiments(tmp_path):
    table, images = generate(Synthetic(subjects=2, rotation=8))
    lines = ["path,subject,condition"]
    for number, (row, image) in enumerate(zip(table.to_pylist(), images, strict=True)):
        Image.fromarray(image).save(tmp_path / f"{number}.png")
        turn = (15, 30)[row["shot"] % 2] if row["condition"] == "rotation" else ""
        lines.append(f"{number}.png,{row['subject']},{row['condition']}{turn}")
    (tmp_path / "manifest.csv").write_text("\n".join(lines))
    _, split = roles("frav2d", path=tmp_path / "manifest.csv")
    assert list(sizes(split).values()) == [20, 8, 8, 8, 8]


@pytest.mark.slow
def test_feret_follows_the_papers_protocol(tmp_path):
    lines = real_data("feret/coords.3368").read_text().splitlines()
    frontal = [line.split()[0] for line in lines if line.strip()]
    often = [one for one, count in Counter(name[:5] for name in frontal).items() if count > 3]
    turned = [f"{subject}{pose}010_940128" for subject in often[:48] for pose in ("ql", "hr")]
    folder = write_feret_like(tmp_path, frontal + turned)
    table, split = roles("feret", path=folder, eyes=folder / "eyes.txt")

    def names(rows):
        return {path.removesuffix(".pgm") for path in table["path"].take(rows).to_pylist()}

    def day(name):
        return datetime.strptime(name[-6:], "%y%m%d").toordinal()

    gallery = {name[:5]: name for name in names(split.gallery)}
    assert (len(split.train), len(split.gallery), set(gallery)) == (214 * 3, 240, set(often))
    others = [name for name in frontal if gallery.get(name[:5], name) != name]
    days = {name: abs(day(name) - day(gallery[name[:5]])) for name in others}
    assert {name: names(rows) for name, rows in split.probes.items()} == {
        "within_180_days": {name for name in others if days[name] <= 180},
        "beyond_540_days": {name for name in others if days[name] >= 540},
        "non_frontal": set(turned),
    }
