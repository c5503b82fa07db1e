import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sweep.errors import SweepError
from sweep.scores.score_files import ScoreSource, read_scores
from sweep.scores.score_formats import write_scores

HEADER = "probe_key,probe_subject_id,bio_ref_subject_id,score\n"
ROWS = "a/1,007,007,0.5\na/1,007,7,-1.25\nb/2,NA,007,1e-3\nb/2,NA,7,2\n"
CLEAN = HEADER + ROWS
TRIALS = [
    ("a/1", "007", "007", 0.5),
    ("a/1", "007", "7", -1.25),
    ("b/2", "NA", "007", 0.001),
    ("b/2", "NA", "7", 2.0),
]
COLUMNS = ["probe_key", "probe_subject", "claimed_subject", "score"]


def as_table(trials, names=COLUMNS):
    return pa.table(list(zip(*trials, strict=True)), names=names)


def match_trials(files, **options):
    return read_scores({file.name: ScoreSource(file, **options) for file in files})


def read(file):
    table = match_trials([file])
    return pa.table(table.columns() | {"score": table.scores[file.name]})


@pytest.fixture
def save(tmp_path):
    def save(content, name="scores.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN + "#end of file\n",
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("-1", "\N{MINUS SIGN}1").replace(",2\n", ",+2\n"),
        "My scores,,,\n\n" + HEADER.upper().replace("_", " ") + ROWS + ",,,\n \n",
        CLEAN.replace("b/2,NA,7", HEADER + "b/2,NA,7"),
        CLEAN.replace("\n", ",more\n").replace("probe_key", "probe_template_id"),
        "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
        "# claimed real label score\n007 007 a/1 0.5\n7  007\ta/1 -1.25 \n\n"
        "007 NA b/2 1e-3\r\n7 NA b/2 2",
    ],
)
def test_files_as_users_save_them_read_alike(save, text):
    assert read(save(text)).equals(as_table(TRIALS))


def test_compressed_text_is_read(save):
    assert read(save(gzip.compress(CLEAN.encode()), "s.csv.gz")).equals(as_table(TRIALS))


def test_parquet_with_bobs_names_and_other_types_is_read(tmp_path):
    columns = {
        "score": pa.array([0.5, 2], pa.float32()),
        "bio_ref_subject_id": [1, 2],
        "probe_subject_id": pa.array(["1", "1"]).dictionary_encode(),
        "probe_key": pa.array(["a", "a"], pa.large_string()),
    }
    pq.write_table(pa.table(columns), tmp_path / "scores")
    expected = as_table([("a", "1", "1", 0.5), ("a", "1", "2", 2.0)])
    assert read(tmp_path / "scores").equals(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *(
            (CLEAN.replace("-1.25", bad), f"1 trial whose score .*a/1 against 7: '{bad}'")
            for bad in ("oops", "-inf", "", "None", "1e999")
        ),
        (CLEAN + "a/1,007,7,3\n", r"repeats 1 trial \(a/1 against 7\)"),
        (CLEAN + "a/1,7,NA,3\n", r"more than one subject: a/1 \(007 and 7\)"),
        (CLEAN + "c,,7,3\n", "has no probe_subject"),
        (CLEAN + "c,7,3\n", "Expected 4 columns, got 3"),
        (CLEAN + 'c,7,7,"1,5"\n', "decimals or thousands"),
        (HEADER + 'c,7,7,"1,500"\n', "decimals or thousands"),
        (CLEAN.replace("\n", ",score\n"), "two columns named score"),
        (
            CLEAN.replace("score", "mark").replace("0.5", "a").replace("-1.25", "b"),
            "no column of scores",
        ),
        ("1 1 a 0.5\n1 m 1 b 0.5\n", "the line '1 m 1 b 0.5'"),
        (HEADER + "\n", "no trials"),
        ("", "no trials"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("NA", "Zoë").encode("cp1252"), "not UTF-8"),
        (b"PAR1 cut short", "Cannot read"),
    ],
)
def test_faults_are_named(save, text, message):
    with pytest.raises(SweepError, match=message):
        read(save(text))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SweepError, match=r"nowhere\.csv\. Check the path"):
        read(tmp_path / "nowhere.csv")


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.sampled_from([CLEAN, "1 1 a 0.5\n2 1 a 0.25\n"]),
    st.integers(0, len(CLEAN)),
    st.integers(0, 9),
    st.text(',;"\n\r \t#.e-1é\0\x1f', max_size=4),
)
def test_damaged_text_is_read_or_refused(tmp_path_factory, text, at, cut, inserted):
    file = tmp_path_factory.getbasetemp() / "damaged.csv"
    file.write_bytes((text[:at] + inserted + text[at + cut :]).encode())
    try:
        assert np.isfinite(match_trials([file]).scores[file.name]).all()
    except SweepError as error:
        assert "damaged.csv" in str(error)


def random_trials(seed, subjects=("s2", "s10", "s11")):
    rng = np.random.default_rng(seed)
    return [
        (f"{real}/{shot}.pgm", real, claim, rng.normal(real == claim) * 10.0 ** rng.integers(-9, 9))
        for real in subjects
        for shot in (3, 10)
        for claim in subjects
    ]


@pytest.mark.parametrize("format", ["bob", "bob4", "parquet"])
def test_written_scores_read_back_exactly(tmp_path, format):
    names = ["007", "7", "NA", "=1+1", 'O"Neil,Zoë'] + ["Ann Lee"] * (format != "bob4")
    table = as_table(random_trials(0, names))
    [file] = write_scores(table, tmp_path / "new" / "scores", format)
    assert read(file).equals(table)


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("x.csv", HEADER.encode()),
        ("x.csv.gz", HEADER.encode()),
        ("scores-dev", b"007 007 a/1 0.5\n"),
        ("scores-0.5.txt.gz", b"007 007 a/1 0.5\n"),
        ("x.parquet", b"PAR1"),
    ],
)
def test_the_name_gives_the_format_and_the_compression(tmp_path, name, start):
    [file] = write_scores(as_table(TRIALS), tmp_path / name)
    content = gzip.decompress(file.read_bytes()) if name.endswith(".gz") else file.read_bytes()
    assert content.startswith(start)
    assert read(file).equals(as_table(TRIALS))


@pytest.mark.parametrize(
    ("name", "format", "message"),
    [
        ("x.csv", "bob4", "as the format bob, not bob4"),
        ("x.parquet", "bob", "as the format parquet, not bob"),
        ("x.parquet.gz", None, "Drop that ending"),
        ("x.csv.zip", None, "not written as .zip"),
    ],
)
def test_a_name_that_would_mislead_is_refused(tmp_path, name, format, message):
    with pytest.raises(SweepError, match=message):
        write_scores(as_table(TRIALS), tmp_path / name, format)
    assert not list(tmp_path.iterdir())


def test_csv_under_a_name_that_bob_would_misread_is_pointed_out(tmp_path, capsys):
    [file] = write_scores(as_table(TRIALS), tmp_path / "scores-dev", "bob")
    assert file.read_text().startswith(HEADER) and "ends in .csv" in capsys.readouterr().err


def test_the_text_formats_have_bobs_layout(tmp_path):
    [csv] = write_scores(as_table(TRIALS), tmp_path / "a.csv", "bob")
    [text] = write_scores(as_table(TRIALS), tmp_path / "a.txt", "bob4")
    assert csv.read_text().startswith(HEADER)
    assert text.read_text().splitlines()[1] == "7 007 a/1 -1.25"


@pytest.mark.parametrize("name", ["Ann Lee", "#1"])
def test_four_columns_refuse_names_that_they_would_garble(tmp_path, name):
    with pytest.raises(SweepError, match=f"cannot hold the name '{name}'"):
        write_scores(as_table([("a", "b", name, 1.0)]), tmp_path / "scores", "bob4")
    assert not list(tmp_path.iterdir())


def test_pyeer_reads_its_two_files(tmp_path, monkeypatch):
    from pyeer import eer_info

    trials = random_trials(1)
    genuine, impostor = write_scores(as_table(trials), tmp_path / "scores.txt", "pyeer")
    seen = []
    monkeypatch.setattr(eer_info, "generate_eer_report", lambda stats, *_: seen.extend(stats))
    arguments = ["-p", tmp_path, "-g", genuine.name, "-i", impostor.name, "-np", "-sp", tmp_path]
    monkeypatch.setattr(sys, "argv", ["geteerinf", *map(str, arguments)])
    eer_info.get_eer_info_cmd()
    assert seen[0].gen_scores == [score for _, real, claim, score in trials if real == claim]
    assert seen[0].imp_scores == [score for _, real, claim, score in trials if real != claim]


def test_trials_are_matched_by_key_across_formats_and_row_orders(tmp_path):
    members = [random_trials(seed)[1:] for seed in range(3)]
    files = []
    for seed, format in enumerate(["bob", "bob4", "parquet"]):
        trials = [(key.replace("/", "/\\"[seed % 2]), *rest) for key, *rest in members[seed]]
        shuffled = as_table(trials).take(np.random.default_rng(seed).permutation(17))
        files += write_scores(shuffled, tmp_path / format, format)
    matched = match_trials(files)
    for member, scores in zip(members, matched.scores.values(), strict=True):
        rows = pa.table(matched.columns() | {"score": scores}).to_pylist()
        assert sorted(tuple(row.values()) for row in rows) == sorted(member)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (CLEAN.replace("b/2,NA,7,2\n", ""), r"b.csv lacks 1 trial \(b/2 against 7\) of \S*a.csv"),
        (CLEAN + "c,7,8,1\n", r"a.csv lacks 1 trial \(c against 8\)"),
        (CLEAN.replace(",7,", ",8,"), "lacks 2 trials .*against 8.*lacks 2 trials .*against 7"),
        (CLEAN.replace("NA", "7"), r"disagree on the subject of b/2 \(NA or 7\)"),
    ],
)
def test_files_that_differ_in_their_trials_are_refused(save, other, message):
    with pytest.raises(SweepError, match=message):
        match_trials([save(CLEAN, "a.csv"), save(other, "b.csv")])


def test_a_sweeps_trials_are_picked_out(save):
    matched = match_trials([save(CLEAN.replace("a/1", "a\\1") + "c/3,7,7,9\n")])
    matrix = matched.matrix("scores.csv", ["b/2.pgm", "a/1.pgm"], ["7", "007"])
    assert matrix.tolist() == [[2, 0.001], [-1.25, 0.5]]
    for probes, subjects, message in [
        (["d/4.pgm"], ["7"], "nothing for 1 image: d/4.pgm"),
        (["a/1.pgm"], ["07"], "against 1 enrolled subject: 07"),
        (["c/3.pgm"], ["7", "007"], r"lacks 1 trial \(c/3 against 007\)"),
    ]:
        with pytest.raises(SweepError, match=message):
            matched.matrix("scores.csv", probes, subjects)


def test_clean_files_are_matched_without_pandas(save):
    files = [save(CLEAN), save("007 007 a/1 1\n7 007 a/1 1\n007 NA b/2 1\n7 NA b/2 1\n", "b")]
    code = (
        "import sys, pathlib; from sweep.scores.score_files import ScoreSource, read_scores;"
        "read_scores({f: ScoreSource(pathlib.Path(f)) for f in sys.argv[1:]});"
        "print('pandas' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, *map(Path, files)]).strip() == b"False"
    )
