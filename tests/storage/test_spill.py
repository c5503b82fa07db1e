from sweep.storage import spill


class Owner:
    pass


def test_a_lock_that_its_maker_has_not_taken_yet_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(spill.tempfile, "gettempdir", lambda: str(tmp_path))
    for name in ("starting", "killed"):
        (tmp_path / f"{spill.PREFIX}{name}.lock").touch()
    (tmp_path / f"{spill.PREFIX}killed").mkdir()
    spill.spill_folder(Owner())
    assert [file.name for file in tmp_path.iterdir()] == [f"{spill.PREFIX}starting.lock"]
