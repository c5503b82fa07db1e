from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep.datasets.sql import holds
from sweep.errors import SweepError
from tests.datasets.faces import column, face, load, refusal, save, save_faces, seeded

PATHS = ["img/1.png", "img/2.png", "img/10.png", "img/é a.png"]
CLEAN = """path,subject,date,light_angle
img/10.png,NA,2021-03-14,
img/1.png,007,2021-01-02,1.5
img/2.png,7,2021-02-25,-20
img/é a.png,"Zoë ""Z"" O'Neil",2021-01-02,3
"""
SPELLINGS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1.5", "1,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "headings": CLEAN.replace(
        "path,subject,date,light_angle", "File Name, SUBJECT ,Date,Light Angle"
    ),
    "title rows": "Our faces; spring,,,\nImage,list\n\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "padding": CLEAN.replace(",", " , "),
    "no-break space": CLEAN.replace("Zoë ", "Zoë\u00a0"),
    "backslashes": CLEAN.replace("img/", ".\\img\\"),
    "case of paths": CLEAN.replace("img/", "IMG/").replace(".png", ".PNG"),
    "no extensions": CLEAN.replace(".png", ""),
    "dates": CLEAN.replace("2021-01-02", "2/1/2021").replace("2021-02-25", "25/02/2021"),
    "repeated header": CLEAN + CLEAN.splitlines()[0],
}


def manifest(folder, text):
    save_faces(folder, PATHS)
    (folder / "faces.csv").write_bytes(text.encode())
    return folder / "faces.csv"


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_table(tmp_path, spelling):
    dataset = load(manifest(tmp_path, SPELLINGS[spelling]))
    assert dataset.table.to_pydict() == {
        "path": PATHS,
        "subject": ["007", "7", "NA", 'Zoë "Z" O\'Neil'],
        "subject_images": [1, 1, 1, 1],
        "date": [date(2021, 1, 2), date(2021, 2, 25), date(2021, 3, 14), date(2021, 1, 2)],
        "light_angle": [1.5, -20, None, 3],
    }
    assert dataset.pixels.codes.tolist() == [face(seed).tolist() for seed in range(4)]


def test_paths_may_be_absolute_or_start_from_another_folder(tmp_path):
    file = manifest(tmp_path, f"path,subject\n1.png,a\n{tmp_path}/img/2.png,b\n")
    assert column(load(file, images=tmp_path / "img"), "path") == ["1.png", "2.png"]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (CLEAN + "img/3.png,a,,\n", ["without a file: img/3.png (line 6)", "data.images"]),
        (CLEAN + "img\\1.png,a,,\n", ["listed twice", "img/1.png (line 6)"]),
        (CLEAN.replace("1.5", "1,5"), ["more cells than columns: img/1.png (line 3)"]),
        (CLEAN.replace("007", ""), ["without a subject: img/1.png"]),
        (CLEAN.replace("007", '"007'), ["line 3", "quotes"]),
        (CLEAN.replace("007", "N\u200bA"), ["invisible characters", "'NA'"]),
        (CLEAN.replace("subject", "who"), ["no column named subject", "who"]),
        (CLEAN.replace("subject,date", "person,label"), ["person, label could be the subject"]),
        (CLEAN.replace("date", "Subject"), ["two columns named subject"]),
        (CLEAN.partition("\n")[2], ["no header row"]),
        (CLEAN.partition("\n")[0], ["lists no images"]),
    ],
)
def test_refusals(tmp_path, text, parts):
    message = refusal(manifest(tmp_path, text))
    assert all(part in message for part in parts), message


def test_another_encoding_is_refused(tmp_path):
    file = manifest(tmp_path, "")
    file.write_bytes(CLEAN.encode("cp1252"))
    assert "CSV UTF-8" in refusal(file)


def test_ambiguous_dates_need_an_order(tmp_path):
    file = manifest(tmp_path, "path,subject,taken\nimg/1.png,a,01/02/2021\n")
    assert 'data.date_order to "dmy" or "mdy"' in refusal(file, columns={"a": "TAKEN < '2021'"})
    assert column(load(file, date_order="mdy"), "taken") == [date(2021, 1, 2)]


@pytest.mark.parametrize("cells", [["01/02/2021", "3/2/2021"], ["1,234", "5"], ["1,5", "2.5"]])
def test_an_unclear_column_is_refused_only_where_it_is_used(tmp_path, cells):
    text = "path;subject;extra\nimg/1.png;a;{}\nimg/2.png;extra;{}\n".format(*cells)
    table = load(manifest(tmp_path, text)).table
    assert table["extra"].to_pylist() == cells
    assert holds(table, "subject = 'extra'", "gallery").tolist() == [False, True]
    with pytest.raises(SweepError, match=f"in the column extra: {cells[0]}"):
        holds(table.take([1, 0]), "extra > '2'", "gallery")


def test_version_numbers_are_text(tmp_path):
    text = "path,subject,firmware\nimg/1.png,a,1.2.10\nimg/2.png,a,1.13.11\n"
    dataset = load(manifest(tmp_path, text), columns={"old": "firmware = '1.2.10'"})
    assert column(dataset, "firmware") == ["1.2.10", "1.13.11"]
    assert column(dataset, "old") == [True, False]


@pytest.mark.parametrize("condition", ["date < '2024-06-01'", "year(date) = 2024"])
def test_a_spreadsheets_day_numbers_are_named_with_a_remedy_that_works(tmp_path, condition):
    file = manifest(tmp_path, "path,subject,date\nimg/1.png,a,45322\nimg/2.png,a,45323.75\n")
    message = refusal(file, columns={"early": condition})
    assert "spreadsheet's day numbers" in message
    dataset = load(file, columns={"day": message.partition('day = "')[2].partition('"')[0]})
    assert column(dataset, "day") == [date(2024, 1, 31), date(2024, 2, 1)]


def test_slips_in_other_columns_are_pointed_out(tmp_path, capsys):
    rows = map(",".join, zip(PATHS, "aabb", ["Up", "up", "up", "up"], "123l", strict=True))
    load(manifest(tmp_path, "\n".join(["path,subject,gaze,age", *rows])))
    notices = capsys.readouterr().err
    assert "'Up' and 'up'" in notices and "age is text, as it holds 'l'" in notices


def test_all_faults_are_named_in_one_pass(tmp_path):
    file = manifest(tmp_path, CLEAN.replace("2021-01-02", "1/2/2021") + "gone.png,a,,\n")
    (tmp_path / "img/1.png").write_bytes((tmp_path / "img/1.png").read_bytes()[:90])
    save(tmp_path / "img/é a.png", face(0, (5, 6)))
    message = refusal(file)
    for part in ("gone.png", "damaged images: img/1.png", "é a.png (5 x 6)"):
        assert part in message
    message = refusal(file, columns={"year": "year(date)"})
    for part in ("gone.png", "Ambiguous dates"):
        assert part in message


@seeded
@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.text(',;"\n\r\0\\/. 1é#', max_size=5))
def test_any_edit_gives_images_or_a_refusal(tmp_path, at, length, patch):
    with suppress(SweepError):
        dataset = load(manifest(tmp_path, CLEAN[:at] + patch + CLEAN[at + length :]))
        assert 0 < len(dataset.table) == len(dataset.digests)
