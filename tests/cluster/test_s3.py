"""Results in object storage, on moto's server."""

import json
import re
import shlex

import pytest

from tests.cluster.machines import Machine, until
from tests.sweeps import assert_same_rows

pytestmark = pytest.mark.slow

ENDPOINT = "http://127.0.0.1:9000"
SECRET = "wJalr/K7MDENG+bPxRfiCY"
KEYS = {"AWS_ACCESS_KEY_ID": "AKIDOFTEST", "AWS_SECRET_ACCESS_KEY": SECRET}
OPTIONS = "endpoint_override=127.0.0.1:9000&scheme=http"
IN_ENVIRONMENT = KEYS | {"AWS_ENDPOINT_URL": ENDPOINT}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    pytest.importorskip("moto.server")
    with Machine(tmp_path_factory.mktemp("s3")) as host:
        server = host.start("python", "-m", "moto.server", "-H", "127.0.0.1", "-p", 9000)
        until(lambda: host.listens_on(9000), "moto", server)
        host.python(f"import requests; requests.put('{ENDPOINT}/lab').raise_for_status()").succeed()
        yield host


@pytest.fixture(scope="module")
def finished(host, experiment):
    """A run whose URI holds the keys and the endpoint."""
    root = f"s3://AKIDOFTEST:{SECRET}@lab/my results?{OPTIONS}"
    return host.sweep("run", experiment, "--results", root).succeed()


def download(host, path, folder):
    code = "import sys, pyarrow.fs; pyarrow.fs.copy_files(*sys.argv[1:])"
    for table in ("single", "fusion", "scores", ".writers"):
        (folder / table).mkdir()
    host.python(code, f"s3://lab/{path}", folder, **IN_ENVIRONMENT).succeed()
    return folder


def test_rows_are_the_local_ones_and_hold_no_key(host, finished, undisturbed, tmp_path):
    folder = download(host, "my%20results/faces", tmp_path)
    assert_same_rows(folder, undisturbed)
    files = [file.read_bytes() for file in folder.rglob("*") if file.is_file()]
    assert not re.search(b"K7MDENG|AKIDOFTEST", b"".join([finished.output.encode(), *files]))


def test_the_printed_commands_work_as_printed(host, finished):
    commands = re.findall(r"^  (sweep .*)", finished.stdout, re.MULTILINE)
    outputs = {
        command.split()[1]: host.start("sh", "-c", command, **KEYS).succeed().output
        for command in commands
        if command != "sweep ui"  # which serves until it is stopped
    }
    assert "2dpca" in outputs["query"]
    assert "runs for 40 configurations" in outputs["log"]
    assert "index.html" in outputs["report"]
    assert (host.home / "results/mlflow.db").exists()
    assert shlex.split(re.search("`(sweep log .*)`", finished.stderr)[1]) in map(
        shlex.split, commands
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ("best", "--by", "rank5", "--format", "json"),
        ("query", "SELECT * FROM fusion ORDER BY ALL LIMIT 50", "--format", "csv"),
        ("export", "--probe-set", "hard"),
    ],
)
def test_reading_gives_what_a_disk_gives(host, finished, undisturbed, arguments):
    command, *rest = arguments
    remote = host.sweep(command, "s3://lab/my results/faces", *rest, **IN_ENVIRONMENT)
    assert remote.succeed().stdout == host.sweep(command, undisturbed, *rest).succeed().stdout


def test_a_lease_refuses_a_second_writer_and_ends_with_its_holder(
    host, experiment, undisturbed, tmp_path
):
    def sweep(command, **env):
        return host.sweep(command, experiment, "--results", "s3://lab/two", **IN_ENVIRONMENT, **env)

    (host.home / "hold").touch()
    first = sweep("run", SIGNALS=str(host.home))
    until(lambda: list(host.home.glob("held *")), "the first writer's tasks", first)
    assert "Another process is writing" in sweep("run").refuse()
    first.kill()
    assert not re.search("Left +nothing", sweep("plan").succeed().stdout)
    sweep("run").succeed()
    assert re.search("Left +nothing", sweep("plan").succeed().stdout)
    assert_same_rows(download(host, "two/faces", tmp_path), undisturbed)
    assert json.loads((tmp_path / "sweep.json").read_text())["finished"]
    assert not list(tmp_path.glob(".writers/*"))


@pytest.mark.parametrize("place", [f"absent/results?{OPTIONS}", f"lab?{OPTIONS}&typo=1"])
def test_a_wrong_place_is_named_without_its_keys(host, project, place):
    root = f"s3://AKIDOFTEST:{SECRET}@{place}"
    message = host.sweep("run", project / "images", "--results", root).refuse()
    assert f"s3://{place.partition('?')[0]}" in message
    assert not re.search("K7MDENG|AKIDOFTEST", message)


def test_workers_write_large_files_themselves(host, experiment, tmp_path):
    script = """if True:
        import sys, sweep
        from sweep.storage.folder import Folder
        publish = Folder.publish
        Folder.publish = lambda *own: print("published") or publish(*own)
        settings = {"fusion.step": 0.05, "protocol.repeats": 1}
        results = sweep.run(sys.argv[1], "s3://lab/direct", overrides=settings)
        print(results.query("SELECT count(DISTINCT (config_id, probe_set, part)) FROM fusion"))
    """
    output = host.python(script, experiment, **IN_ENVIRONMENT).succeed().stdout
    folder = download(host, "direct/faces", tmp_path)
    assert output.count("published") == len(list(folder.glob("fusion/*"))) > 0
    assert str(json.loads((folder / "sweep.json").read_text())["rows"]["fusion"]) in output
    assert not list(folder.glob(".unfinished/*"))
