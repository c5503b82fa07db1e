import pickle
import shutil

import sweep
from sweep.storage.drop_box import LEAST_BYTES, Dropped, drop_box
from sweep.storage.folder import Folder
from tests.sweeps import SMALL, assert_same_rows

FILE = bytes(LEAST_BYTES)
LARGE = {"fusion.step": 0.05, "protocol.probes": {"hard": "condition <> 'frontal'"}}


def test_workers_write_the_rows_that_the_driver_would(ray_session, tmp_path, monkeypatch):
    published, publish = [], Folder.publish
    monkeypatch.setattr(Folder, "publish", lambda *own: published.append(publish(*own)))
    sweep.run(SMALL, tmp_path / "shared", overrides=LARGE)
    assert len(published) == len(list(tmp_path.glob("shared/small/fusion/*"))) > 0

    write = Folder.write  # without its marker, a folder is not known to be the driver's
    monkeypatch.setattr(Folder, "write", lambda f, n, c: n.endswith("/open") or write(f, n, c))
    published.clear()
    sweep.run(SMALL, tmp_path / "apart", overrides=LARGE)
    assert not published
    assert_same_rows(tmp_path / "shared/small", tmp_path / "apart/small")
    assert not list(tmp_path.glob("*/small/.unfinished/*"))


def test_a_retried_or_stalled_worker_changes_no_table(small, tmp_path):
    folder = shutil.copytree(small, tmp_path / "small")
    with drop_box(Folder.at(folder)) as box:
        first, retried = box.drop(FILE), box.drop(FILE)
        assert isinstance(first, Dropped) and first != retried
        assert_same_rows(folder, small)
    assert box.drop(FILE) is FILE
    assert not list(folder.glob(".unfinished/*"))
    assert_same_rows(folder, small)


def test_a_box_holds_no_keys(tmp_path, monkeypatch):
    monkeypatch.setattr(Folder, "write", lambda *_: None)
    remote = Folder.at("s3://id:secret@lab/a?endpoint_override=127.0.0.1:9&region=us-east-1")
    with drop_box(Folder(Folder.at(tmp_path).filesystem, *list(vars(remote).values())[1:])) as box:
        assert b"secret" not in pickle.dumps(box) and box.drop(FILE) is FILE
