import numpy as np
import pytest
from scipy.io import savemat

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
        ({"x": np.where(LABELS[:, None] == 10, np.nan, BY_ROWS), "y": LABELS}, "rows 10, 11"),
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
