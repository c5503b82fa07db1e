from tests.datasets.faces import column, load, refusal, save_faces

NAMES = ["00001fa010_930831", "00001fb010_930831", "00002fa010_930831", "00003fa010_930831"]


def test_a_list_selects_images_by_name_whatever_their_extension(tmp_path):
    save_faces(tmp_path, [f"images/{name}.pgm" for name in NAMES])
    (tmp_path / "all.srt").write_text("{}.sfi {}.sfi\n\n{}.sfi\n".format(*NAMES))
    (tmp_path / "fb.srt").write_text(f"{NAMES[1]}.sfi\n")
    dataset = load(tmp_path / "all.srt", lists={"in_fb": tmp_path / "fb.srt"})
    assert column(dataset, "subject") == ["00001", "00001", "00002"]
    assert column(dataset, "pose") == ["fa", "fb", "fa"]
    assert column(dataset, "in_fb") == [False, True, False]


def test_a_line_is_a_subject(tmp_path):
    save_faces(tmp_path, ["a.png", "b.png", "c.png"])
    file = tmp_path / "all.srt"
    file.write_text("a.sfi c.sfi\nb.sfi\n")
    assert column(load(file), "subject") == ["a", "b", "a"]
    file.write_text("a.sfi c.sfi d.sfi\nb.sfi c.sfi\n")
    message = refusal(file)
    assert "without an image: d.sfi" in message and "two lines of all.srt: c.png" in message
