"""Credentials in URIs, and places that results must not go to."""

import pytest

import sweep
from sweep.credentials import scrub, with_quoted_keys, without_credentials
from sweep.storage.folder import Folder
from tests.sweeps import SMALL


@pytest.mark.parametrize(
    "uri",
    [
        "http://me:secret@host:5000/path",
        "http://me:sec@ret@host:5000/path",
        "http://me:sec/ret@host:5000/path",
        "http://host:5000/path?token=secret",
    ],
)
def test_credentials_are_left_out(uri):
    assert without_credentials(uri) == "http://host:5000/path"
    assert "sec" not in scrub(f"Request to {uri} failed", uri)


def test_a_password_is_blanked_however_a_library_spells_it():
    assert scrub("wrong key a/b+c", "s3://id:a%2Fb%2Bc@bucket") == "wrong key ***"
    assert scrub("wrong key a%2Fb%2Bc", "s3://id:a/b+c@bucket") == "wrong key ***"


def test_pasted_keys_are_quoted_once():
    quoted = "s3://id:a%2Fb%2Bc@bucket/path"
    assert with_quoted_keys("s3://id:a/b+c@bucket/path") == with_quoted_keys(quoted) == quoted


def test_a_file_uri_is_a_local_folder(tmp_path):
    assert Folder.at((tmp_path / "a b").as_uri()).local == tmp_path.resolve() / "a b"


def test_results_stay_out_of_a_jobs_working_directory(tmp_path):
    root = tmp_path / "session/runtime_resources/working_dir_files/_ray_pkg_1/results"
    with pytest.raises(sweep.SweepError, match="Ray deletes"):
        sweep.run(SMALL, root)
    assert not root.exists()
