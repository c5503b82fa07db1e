import numpy as np
import pandas as pd
import pytest

from sweep.errors import SweepError
from sweep.scores.embeddings import read_embeddings

IMAGES = ["s1/1.pgm", "s1/2.pgm", "Zoë/1.pgm"]
KEYS = ["Zoë/1.pgm", "unused/1.pgm", "s1/1.pgm", "s1/2.pgm"]
MATRIX = np.arange(12, dtype=np.float32).reshape(4, 3) / 4


def npz(folder, **arrays):
    np.savez(folder / "e.npz", **arrays)
    return folder / "e.npz"


def npy(folder, array, keys=None):
    np.save(folder / "e.npy", array)
    if keys:
        (folder / "e.txt").write_text("\r\n".join(keys) + "\r\n\r\n", encoding="utf-8-sig")
    return folder / "e.npy"


def parquet(folder, **columns):
    pd.DataFrame(columns, index=[5, 3, 9, 1]).to_parquet(folder / "e.parquet")
    return folder / "e.parquet"


def structured(keys, matrix):
    return np.array(list(zip(keys, matrix, strict=True)), [("path", "U40"), ("x", "f4", 3)])


FORMS = {
    "npz": lambda to, keys, x: npz(to, subjects=list("abcd"), paths=keys, x=x, y=np.arange(4)),
    "npz of bytes": lambda to, keys, x: npz(to, a=[key.encode() for key in keys], b=x[:, None]),
    "array per path": lambda to, keys, x: npz(to, **dict(zip(keys, x, strict=True))),
    "npy and list": lambda to, keys, x: npy(to, x, keys),
    "structured": lambda to, keys, x: npy(to, structured(keys, x)),
    "list column": lambda to, keys, x: parquet(to, Path=keys, subject=list("abcd"), v=list(x)),
    "numbered columns": lambda to, keys, x: parquet(
        to, path=keys, label=[1.0, 2, 3, 4], **{f"e{at}": x[:, at] for at in range(3)}
    ),
    "float columns": lambda to, keys, x: parquet(
        to, path=keys, label=[1, 2, 3, 4], **dict(zip("xyz", x.T, strict=True))
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_matched_by_path(tmp_path, form):
    found = read_embeddings(FORMS[form](tmp_path, KEYS, MATRIX), IMAGES)
    np.testing.assert_array_equal(found, MATRIX[[2, 3, 0]].astype(np.float64), strict=True)


@pytest.mark.parametrize(
    "spell",
    [
        lambda key: key.removesuffix(".pgm"),
        lambda key: "C:\\faces\\" + key.replace("/", "\\"),
        lambda key: "./" + key.replace("ë", "e\N{COMBINING DIAERESIS}"),
    ],
)
def test_paths_may_be_spelt_as_other_programs_do(tmp_path, spell):
    file = npz(tmp_path, paths=[spell(key) for key in KEYS], x=MATRIX)
    np.testing.assert_array_equal(read_embeddings(file, IMAGES), MATRIX[[2, 3, 0]])


@pytest.mark.parametrize("form", FORMS)
def test_missing_and_non_finite_rows_are_named(tmp_path, form):
    matrix = MATRIX.copy()
    matrix[1, 0], matrix[3, 1] = np.inf, np.nan
    file = FORMS[form](tmp_path, KEYS, matrix)
    with pytest.raises(SweepError, match=r"infinite values for 1 image: s1/2\.pgm"):
        read_embeddings(file, IMAGES)
    with pytest.raises(SweepError, match=r"nothing for 1 image: s1/3\.pgm"):
        read_embeddings(file, ["s1/3.pgm"])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda to: npy(to, MATRIX), r"Write their paths to \S*e\.txt"),
        (lambda to: npy(to, MATRIX, IMAGES), r"3 paths but embeddings of shape \(4, 3\)"),
        (lambda to: npy(to, {"s1/1.pgm": MATRIX[0]}), "pickled"),
        (lambda to: npz(to, paths=np.array(KEYS, object), x=MATRIX), "pickled"),
        (lambda to: npz(to, embeddings=MATRIX), "nothing for 3 images"),
        (lambda to: npz(to, paths=KEYS, a=MATRIX, b=MATRIX), "any of 'a', 'b' could be"),
        (lambda to: npz(to, paths=[*IMAGES, "s1/2.pgm"], x=MATRIX), "than one key .*: s1/2.pgm"),
        (lambda to: npz(to, paths=["1.pgm", "2.pgm", "3", "4"], x=MATRIX), "fits several images"),
        (lambda to: parquet(to, v=list(MATRIX)), "Cannot find the paths"),
        (lambda to: parquet(to, path=KEYS), "holds no embeddings"),
        (lambda to: parquet(to, path=KEYS, v=[[1], [1], [1, 2], [1]]), "length from 1: s1/1.pgm"),
        (lambda to: parquet(to, path=KEYS, v=[[1], [1], None, [1]]), "1 image: s1/1.pgm"),
        (lambda to: npy(to, MATRIX).rename(to / "e.parquet"), "Cannot read"),
        (lambda to: to / "absent.npz", "Check the path"),
    ],
)
def test_faults_are_named(tmp_path, make, message):
    with pytest.raises(SweepError, match=message):
        read_embeddings(make(tmp_path), IMAGES)
