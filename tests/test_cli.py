import csv
import io
import json
import os
import shlex
import subprocess
import sys
import tempfile

import pandas as pd
import pyarrow.csv
import pytest
from typer.testing import CliRunner

import sweep
from sweep.cli import app
from sweep.report.rows import spreadsheet_safe
from sweep.storage.stored import Stored
from tests.sweeps import SMALL, command, table


def output(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_query_formats_hold_every_digit(small):
    sql, eers = "SELECT eer FROM single ORDER BY eer", sorted(table(small, "single").eer)
    assert [
        row["eer"] for row in json.loads(output("query", small, sql, "--format", "json"))
    ] == eers
    rows = csv.DictReader(io.StringIO(output("query", small, sql, "--format", "csv")))
    assert [float(row["eer"]) for row in rows] == eers
    assert len(output("query", small, sql).splitlines()) == len(eers) + 2
    assert json.loads(output("query", small, f"{sql} LIMIT 0", "--format", "json")) == []


def test_odd_values_stay_valid_and_stay_text(small):
    sql = "SELECT '=1+1' AS a, -1.5::DOUBLE AS b, 'nan'::DOUBLE AS c, [1] AS d"
    assert output("query", small, sql, "--format", "csv") == "a,b,c,d\n'=1+1,-1.5,nan,[1]\n"
    assert json.loads(output("query", small, sql, "--format", "json")) == [
        {"a": "=1+1", "b": -1.5, "c": None, "d": [1]}
    ]


def test_csv_is_what_pythons_writer_gives_for_the_same_rows(small):
    odd = "e'\\t1' AS t, '@a' AS \"=n\", 'a,\"é' AS q, 1e-7::DOUBLE AS e, eer > 0.1 AS b"
    sql = f"SELECT *, {odd}, '-1'::ENUM('-1') AS m FROM fusion ORDER BY ALL LIMIT 500"
    rows, expected = Stored.open(small).database.rows(sql), io.StringIO()
    lines = [rows[0], *(row.values() for row in rows)]
    csv.writer(expected, lineterminator="\n").writerows(map(spreadsheet_safe, own) for own in lines)
    assert output("query", small, sql, "--format", "csv") == expected.getvalue()
    assert output("query", small, "SELECT NULL AS a", "--format", "csv") == 'a\n""\n'


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("it's.parquet", pd.read_parquet),
        ("a.CSV.gz", lambda file: pyarrow.csv.read_csv(file).to_pandas()),
        ("a.json", lambda file: pd.DataFrame(json.loads(file.read_text()))),
    ],
)
def test_a_files_name_gives_its_format_and_a_failure_leaves_it_alone(name, read, small, tmp_path):
    sql = "SELECT config_id, eer FROM fusion ORDER BY ALL;"
    assert output("query", small, sql, "-o", tmp_path / name) == ""
    with pytest.raises(sweep.SweepError, match="late"):
        output("query", small, "SELECT error('late') FROM fusion", "-o", tmp_path / name)
    pd.testing.assert_frame_equal(read(tmp_path / name), sweep.query(small, sql), check_exact=True)
    assert [file.name for file in tmp_path.iterdir()] == [name]


def test_rows_can_be_appended_to_a_file_or_cut_short(small, tmp_path):
    query = shlex.join([sys.executable, "-m", "sweep", "query", str(small), "--format", "csv"])
    script = f"echo a > f; {query} 'SELECT 1 AS b' >> f; {query} 'FROM range(9999999999)' | head -2"
    ended = subprocess.run(script, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (tmp_path / "f").read_text() == "a\nb\n1\n"
    assert (ended.stdout, ended.stderr) == ("range\n0\n", "")


def test_the_next_query_clears_what_a_killed_one_spilled(small, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    script = "import sys, sweep.api.results as r; d = r.database(sys.argv[1])\n"
    script += "d.rows(sys.argv[2]); print(flush=True); input()"
    sql = "SET memory_limit = '20MB'; CREATE TABLE t AS SELECT random() FROM range(5000000)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", script, small, sql], env=environment, **pipes
    ) as p:
        p.stdout.readline()
        sweep.query(small, "SELECT 1")
        assert sum(file.stat().st_size for file in tmp_path.rglob("*.tmp")) > 10_000_000
        p.kill()
    sweep.query(small, "SELECT 1")
    assert not list(tmp_path.iterdir())


def test_best_shows_percentages_and_how_winners_were_chosen(small, ray_session, tmp_path):
    shown = output("best", small)
    assert all(f"{100 * eer:.2f}" in shown for eer in sweep.load(small).best().eer)
    assert "Chosen by EER on dev" in shown
    assert "(95% interval: " in shown
    assert len(json.loads(output("best", small, "--format", "json"))) == 12
    names = {"[bold]:smile: a'b": "true"}
    sweep.run(SMALL, tmp_path, overrides={"protocol.holdout": 0, "protocol.probes": names})
    shown = output("best", tmp_path / "small")
    assert "[bold]:smile: a'b" in shown
    assert "on the test data" in shown


def test_export_prints_bobs_csv(small):
    rows = list(csv.DictReader(io.StringIO(output("export", small, "--probe-set", "easy"))))
    assert set(rows[0]) == {"probe_subject_id", "bio_ref_subject_id", "probe_key", "score"}
    assert len(rows) == 12 * 3 * 12


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["best", "{root}"], "holds sweeps but is not one"),
        (["best", "{small}", "--by", "rank9"], "'rank9' was not measured"),
        (["query", "{small}", "SELECT err FROM single"], "err"),
        (["query", "{small}", "fusion_gains"], "Did you mean 'fusion_gain'?"),
        (["query", "{small}", "FROM single", "-o", "rows.xlsx"], "Name a .csv, .json or .parquet"),
        (["export", "{small}"], "Name a probe set"),
        (["run", "absent.toml"], "does not exist"),
    ],
)
def test_a_mistake_gives_a_short_message_and_no_traceback(arguments, message, small, tmp_path):
    ended = command(*(a.format(root=small.parent, small=small) for a in arguments), cwd=tmp_path)
    assert (ended.returncode, ended.stdout) == (1, "")
    assert message in ended.stderr
    assert "Traceback" not in ended.stderr


def test_quick_commands_import_nothing_slow(small):
    script = (
        "import sys, sweep.cli\n"
        f"sweep.plan({SMALL!r}, sys.argv[1] + '-new'); sweep.load(sys.argv[1]).answer()\n"
        "print(*{'ray', 'mlflow', 'sklearn', 'numba', 'pandas', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, small], text=True) == "\n"
