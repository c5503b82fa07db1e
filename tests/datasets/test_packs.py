from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from sweep.datasets.dataset import load_dataset
from sweep.datasets.readers.synthetic import Synthetic, generate
from sweep.datasets.settings import Data, Preprocess
from tests.datasets.faces import column, face, load, refusal, values
from tests.real_data import real_data


def symmetric_faces(size):
    half = face(99, (size[0], size[1] // 2)) // 2
    return np.stack([np.hstack([half, half[:, ::-1]]) + face(n, size) // 9 for n in range(11)])


FACES = symmetric_faces((12, 12))
BY_ROWS, BY_COLUMNS = FACES.reshape(11, -1), FACES.transpose(0, 2, 1).reshape(11, -1)
LABELS = np.array([1, 2, 1, 2, 3, 3, 1, 2, 3, 10, 10])


def pack(folder, suffix, arrays):
    file = folder / f"pack.{suffix}"
    savemat(file, arrays) if suffix == "mat" else np.savez(file, **arrays)
    return file


@pytest.mark.parametrize(
    ("suffix", "arrays"),
    [
        ("npz", {"images": FACES, "subjects": LABELS.astype(str)}),
        ("npz", {"arr_0": FACES / 255, "arr_1": LABELS.astype(bytes)}),
        ("npz", {"X": BY_ROWS.astype(np.float32), "y": LABELS}),
        ("npz", {"data": BY_ROWS, "images": FACES[..., None], "target": LABELS}),
        ("npz", {"faces": np.stack([FACES] * 3, axis=-1), "labels": LABELS}),
        ("npz", {"fea": BY_COLUMNS, "gnd": LABELS[:, None]}),
        ("mat", {"fea": BY_COLUMNS * 1.0, "gnd": LABELS[:, None] * 1.0}),
        ("mat", {"features": BY_COLUMNS.T, "Label": LABELS}),
        ("mat", {"pics": FACES.transpose(1, 2, 0), "who": LABELS.astype(str).astype(object)}),
    ],
)
def test_every_form_gives_the_same_upright_faces(tmp_path, suffix, arrays):
    dataset = load(pack(tmp_path, suffix, arrays))
    np.testing.assert_array_equal(dataset.pixels.codes, FACES, strict=True)
    assert column(dataset, "subject") == list(map(str, LABELS))


def test_other_arrays_become_columns(tmp_path):
    file = pack(tmp_path, "npz", {"x": FACES, "y": LABELS, "Light": np.arange(11) / 2})
    assert column(load(file), "light") == list(np.arange(11) / 2)


@pytest.mark.parametrize(("suffix", "first"), [("mat", 1), ("npz", 0)])
def test_one_hot_labels_give_the_subjects(tmp_path, suffix, first):
    one_hot = np.eye(10)[LABELS - 1]
    for labels in (one_hot, one_hot.T, 2 * one_hot - 1):
        dataset = load(pack(tmp_path, suffix, {"fea": BY_COLUMNS, "Y": labels}))
        assert column(dataset, "subject") == list(map(str, LABELS - 1 + first))


def test_the_shape_of_oblong_faces_is_found_where_it_is_clear(tmp_path):
    faces = generate(Synthetic(subjects=2, size=(28, 24)))[1]
    labels = np.arange(len(faces)) // 28
    for suffix, stack in [("mat", faces.transpose(0, 2, 1)), ("npz", faces)]:
        file = pack(tmp_path, suffix, {"x": stack.reshape(len(faces), -1), "y": labels})
        np.testing.assert_array_equal(load(file).pixels.codes, faces)


@pytest.mark.parametrize(
    "images",
    [
        FACES,
        FACES / 255,
        list(FACES),
        FACES.tolist(),
        list(BY_ROWS),
        pd.DataFrame(BY_ROWS),
        pd.Series(list(FACES), index=range(11, 0, -1)),
        np.stack([FACES] * 3, axis=-1) / 255,
        np.stack([FACES] * 3, axis=1),
    ],
    ids=range(9),
)
def test_arrays_in_memory_are_read_as_packs_are(images):
    dataset = load(None, arrays={"images": images, "subjects": list(LABELS)})
    np.testing.assert_array_equal(dataset.pixels.codes, FACES, strict=True)
    assert column(dataset, "subject") == list(map(str, LABELS))


def test_pandas_columns_keep_their_types_and_gaps():
    frame = pd.DataFrame(
        {
            "subjects": pd.Categorical(["007", "NA"]),
            "gender": ["f", None],
            "age": pd.array([None, 30], "Int64"),
            "taken": pd.to_datetime(["2024-01-31", None]),
            "glasses": pd.array([True, None], "boolean"),
        }
    )
    images = [face(0), face(1, (20, 20, 3))]
    dataset = load(None, {"size": [6, 5]}, arrays={"images": images, **frame})
    assert dataset.table.drop_columns(["path", "subject_images"]).to_pydict() == {
        "subject": ["007", "NA"],
        "gender": ["f", None],
        "age": [None, 30],
        "taken": [date(2024, 1, 31), None],
        "glasses": [True, None],
    }


def test_arrays_in_memory_must_be_equally_long():
    arrays = {"images": FACES, "subjects": LABELS, "gender": ["f"] * 12}
    assert "subjects has 11, gender has 12" in refusal(None, arrays=arrays)


def test_arrays_in_memory_are_saved_as_their_shapes_only():
    data = Data(arrays={"images": FACES, "subjects": list(LABELS)})
    saved = data.model_dump(mode="json")["arrays"]
    assert saved == {"images": {"shape": [11, 12, 12]}, "subjects": {"shape": [11]}}
    assert Data(arrays=saved) == data
    assert "sweep.load(DIR, experiment)" in refusal(None, arrays=saved)
    assert len(load_dataset(Data(**data.model_dump()), Preprocess()).table) == 11


def test_faces_that_would_lie_on_their_side_are_refused(tmp_path):
    file = pack(tmp_path, "mat", {"fea": BY_ROWS, "gnd": LABELS})
    assert 'order = "rows"' in refusal(file)
    np.testing.assert_array_equal(load(file, pack={"order": "rows"}).pixels.codes, FACES)


def test_oblong_faces_need_their_shape_the_right_way_round(tmp_path):
    faces = symmetric_faces((14, 10))
    file = pack(tmp_path, "mat", {"fea": faces.transpose(0, 2, 1).reshape(11, -1), "gnd": LABELS})
    assert "data.pack.shape" in refusal(file)
    assert "shape = [14, 10]" in refusal(file, pack={"shape": [10, 14]})
    np.testing.assert_array_equal(load(file, pack={"shape": [14, 10]}).pixels.codes, faces)


def test_unclear_variables_must_be_named(tmp_path):
    file = pack(tmp_path, "npz", {"a": FACES // 2, "b": FACES, "y": LABELS})
    assert "data.pack.images" in refusal(file)
    np.testing.assert_array_equal(load(file, pack={"images": "b"}).pixels.codes, FACES)


def test_centred_pixels_are_scaled_as_a_whole(tmp_path):
    dataset = load(pack(tmp_path, "npz", {"x": FACES - 50.0, "y": LABELS}))
    np.testing.assert_allclose(values(dataset), (FACES - FACES.min()) / np.ptp(FACES))


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": FACES, "y": LABELS.astype(object)}, "pickled"),
        ({"x": FACES, "y": LABELS[:5]}, "Cannot find the subjects"),
        (
            {"x": np.where(LABELS[:, None] == 10, np.nan, BY_ROWS), "y": LABELS},
            "pixels: row10, row11",
        ),
        ({"x": FACES, "y": np.where(LABELS == 10, np.nan, LABELS)}, "subject: row10, row11"),
    ],
)
def test_refusals(tmp_path, arrays, cause):
    assert cause in refusal(pack(tmp_path, "npz", arrays))


@pytest.mark.parametrize("suffix", ["mat", "npz"])
def test_a_truncated_pack_is_refused(tmp_path, suffix):
    file = pack(tmp_path, suffix, {"fea": BY_COLUMNS, "gnd": LABELS})
    file.write_bytes(file.read_bytes()[:900])
    assert "download it again" in refusal(file)


@pytest.mark.parametrize(
    ("name", "description"),
    [
        ("ORL_32x32.mat", "400 images of 40 subjects, 32 x 32"),
        ("ORL_32x32_v73.mat", "400 images of 40 subjects, 32 x 32"),
        ("YaleB_32x32_features_Label.mat", "2,414 images of 38 subjects, 32 x 32"),
    ],
)
def test_real_packs_are_upright(name, description):
    dataset = load(real_data("packs") / name)
    mean = values(dataset).mean(axis=0)
    assert dataset.description == description
    assert np.abs(mean - mean[:, ::-1]).mean() < np.abs(mean - mean[::-1]).mean() / 2
