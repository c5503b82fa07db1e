import subprocess
import sys
import tracemalloc
from types import SimpleNamespace
from urllib.error import URLError

import numpy as np
import pytest

from sweep.datasets import decoding, memory
from sweep.datasets.dataset import load_dataset, load_faces
from sweep.datasets.readers.synthetic import Synthetic, generate
from sweep.datasets.settings import Data, Preprocess
from sweep.errors import SweepError
from tests.datasets.faces import column, face, load, refusal, save, save_faces, values
from tests.real_data import real_data

PATHS = ["s2/1.pgm", "s2/2.pgm", "s2/10.pgm", "s10/1.pgm"]


def test_a_folder_becomes_a_table_and_pixels_in_natural_order(tmp_path):
    dataset = load(save_faces(tmp_path, PATHS), columns={"a": "subject_images * 2", "b": "a + 1"})
    assert dataset.table.to_pydict() == {
        "path": PATHS,
        "subject": ["s2", "s2", "s2", "s10"],
        "subject_images": [3, 3, 3, 1],
        "a": [6, 6, 6, 2],
        "b": [7, 7, 7, 3],
    }
    np.testing.assert_array_equal(values(dataset), [face(seed) / 255 for seed in range(4)])
    assert dataset.description == "4 images of 2 subjects, 12 x 10"
    assert "needs a new name" in refusal(tmp_path, columns={"Subject": "1"})


def test_the_fingerprint_follows_the_images_and_not_their_place_or_preprocessing(tmp_path):
    first = load(save_faces(tmp_path / "a", PATHS)).fingerprint
    assert load(save_faces(tmp_path / "b", PATHS), {"size": [5, 5]}).fingerprint == first
    save(tmp_path / "b" / PATHS[1], face(9))
    assert load(tmp_path / "b").fingerprint != first


def test_bit_depths_may_be_mixed(tmp_path):
    deep = face(1).astype(np.uint16) * 250
    save(save_faces(tmp_path, PATHS) / PATHS[1], deep)
    expected = [face(0) / 255, deep / 65535, face(2) / 255, face(3) / 255]
    np.testing.assert_array_equal(values(load(tmp_path)), expected)


def test_threads_keep_the_order(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "_PIXELS_WORTH_A_THREAD", 0)
    save_faces(tmp_path, [f"s{n // 10}/{n}.png" for n in range(150)])
    np.testing.assert_array_equal(load(tmp_path).pixels.codes, [face(n) for n in range(150)])


def test_new_faces_go_through_the_same_steps(tmp_path):
    settings = {"size": [8, 6], "mask": True, "equalize": True, "standardize": True}
    dataset = load(save_faces(tmp_path, PATHS), settings)
    new = load_faces([str(tmp_path / PATHS[0]), face(1), face(2) / 255], Preprocess(**settings))
    np.testing.assert_array_equal(new.take([0, 1, 2]), values(dataset)[:3])


def test_mixed_sizes_need_a_size(tmp_path):
    save(save_faces(tmp_path, PATHS) / PATHS[0], face(0, (20, 30)))
    message = refusal(tmp_path)
    assert "s2/1.pgm (20 x 30)" in message and "preprocess.size" in message
    assert load(tmp_path, {"size": [6, 5]}).pixels.shape == (4, 6, 5)


def test_without_decoding_a_manifest_is_enough(tmp_path):
    save_faces(tmp_path, PATHS[:2])
    (tmp_path / PATHS[1]).write_bytes(b"damaged")
    (tmp_path / "m.csv").write_text("path,subject\nS2/1,a\ns2/2.pgm,a\n.\\s3\\gone.png,b\n")
    data = Data(path=tmp_path / "m.csv")
    dataset = load_dataset(data, Preprocess(align="feret"), decode_images=False)
    assert column(dataset, "path") == [*PATHS[:2], "s3/gone.png"]
    assert dataset.pixels is None and len(set(dataset.digests)) == 3
    assert dataset.description == "3 images of 2 subjects"


def test_only_the_chosen_images_are_checked_and_loaded(tmp_path):
    (save_faces(tmp_path, PATHS) / PATHS[0]).write_bytes(b"damaged")
    rows = [f"{path},{path[:-6]}" for path in [*PATHS[:2], "s3/gone.png"]]
    (tmp_path / "m.csv").write_text("\n".join(["path,subject", *rows]))
    for path in (tmp_path, tmp_path / "m.csv"):
        dataset = load_dataset(Data(path=path), Preprocess(), only=lambda paths: paths[1:2])
        assert column(dataset, "path") == [PATHS[1]] and column(dataset, "subject_images") == [1]
        np.testing.assert_array_equal(dataset.pixels.codes, [face(1)])


def test_lfw_crops_have_their_subjects():
    data = Data(path=real_data("lfwcrop") / "faces")
    dataset = load_dataset(data, Preprocess(), decode_images=False)
    assert len(dataset.table) == 7701
    assert column(dataset, "subject") == [path[:-9] for path in column(dataset, "path")]


@pytest.mark.parametrize(
    ("groups", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/hidden", "memory/memory.limit_in_bytes")],
)
def test_a_containers_or_jobs_memory_limit_counts(tmp_path, monkeypatch, groups, file):
    for name, text in {
        "own": f"3:cpu:/\n{groups}\n",
        "job/step/memory.max": "max",
        file: "800",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n" * (name != "own"))
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert (memory.machine_memory(), memory.memory_limit()) == (800, 400)


def test_wrong_places_are_explained(tmp_path):
    (tmp_path / "faces.zip").write_bytes(b"PK")
    assert "no images" in refusal(tmp_path)
    assert "Unpack an archive" in refusal(tmp_path / "faces.zip")
    assert "Did you mean 'faces.zip'?" in refusal(tmp_path / "face.zip")
    (save_faces(tmp_path, PATHS) / "s2/3.pgm").symlink_to(tmp_path / "gone")
    assert "cannot be opened: s2/3.pgm" in refusal(tmp_path)


def test_too_many_pixels_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 4 * 12 * 10 - 1)
    assert "4 images of 12 x 10 would take" in refusal(save_faces(tmp_path, PATHS))


def test_loading_holds_little_more_than_the_pixels(tmp_path):
    save_faces(tmp_path, [f"s{n // 10}/{n}.pgm" for n in range(200)], (140, 130))
    tracemalloc.start()
    size = load(tmp_path).pixels.codes.nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size == 200 * 140 * 130 and peak < 1.3 * size


def test_loading_a_folder_imports_no_slow_library(tmp_path):
    script = (
        "import sys; from sweep.datasets.dataset import *\n"
        "load_dataset(Data(path=sys.argv[1], columns={'a': '1'}), Preprocess(size=[4, 4]))\n"
        "print({'pandas', 'scipy', 'sklearn', 'numba'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, save_faces(tmp_path, PATHS)]
    assert subprocess.check_output(command, text=True).strip() == "set()"


def test_synthetic_faces_are_called_synthetic():
    settings = Synthetic(subjects=2, size=(8, 8))
    dataset = load_dataset(Data(source="synthetic", synthetic=settings), Preprocess())
    table, images = generate(settings)
    assert "synthetic" in dataset.description
    assert dataset.table.drop_columns("subject_images").equals(table)
    np.testing.assert_array_equal(dataset.pixels.codes, images)


def test_olivetti_takes_what_scikit_learn_fetches(monkeypatch):
    images = np.float32([face(seed) / 256 for seed in range(3)])
    fetched = SimpleNamespace(images=images, target=np.array([0, 0, 1]))
    monkeypatch.setattr("sklearn.datasets.fetch_olivetti_faces", lambda: fetched)
    dataset = load_dataset(Data(source="olivetti"), Preprocess())
    assert column(dataset, "subject") == ["0", "0", "1"]
    np.testing.assert_array_equal(values(dataset), images)


def test_olivetti_without_a_network_offers_synthetic_faces(monkeypatch):
    def offline():
        raise URLError("no route")

    monkeypatch.setattr("sklearn.datasets.fetch_olivetti_faces", offline)
    with pytest.raises(SweepError, match=r"no route.*synthetic"):
        load_dataset(Data(source="olivetti"), Preprocess())


def test_orl_loads_untouched():
    assert load(real_data("orl")).description == "400 images of 40 subjects, 112 x 92"


def test_yale_b_loads_untouched_with_its_usual_subsets():
    angle = "degrees(acos(cos(radians(azimuth)) * cos(radians(elevation))))"
    dataset = load(real_data("yale_b"), columns={"angle": angle})
    counts = np.histogram(column(dataset, "angle"), [0, 12.5, 25.5, 51, 77.5, 180])[0]
    assert counts.tolist() == [263, 456, 380, 601, 714]


def test_damage_is_named_even_where_the_layout_is_unclear():
    message = refusal(real_data("damaged")).partition("Besides")[2]
    assert all(file.name in message for file in real_data("damaged").iterdir())
