"""A head and two workers, which have neither the data nor the package."""

import json
import re

import numpy as np
import pytest
import tomli_w

from tests.cluster.clusters import ADDRESS, DASHBOARD, HEAD, RayCluster
from tests.cluster.machines import until
from tests.sweeps import assert_same_rows

pytestmark = pytest.mark.slow

SECRET = "hunter2-of-mlflow"
DEAD_MLFLOW = f"mlflow.uri=http://me:{SECRET}@127.0.0.1:5999"


@pytest.fixture(scope="module")
def signals(tmp_path_factory):
    return tmp_path_factory.mktemp("signals")


@pytest.fixture(scope="module")
def cluster(project, undisturbed, signals, tmp_path_factory):
    with RayCluster(tmp_path_factory.mktemp("cluster"), project, SIGNALS=str(signals)) as cluster:
        cluster.start(dashboard=True)
        cluster.workers = [cluster.add_worker(), cluster.add_worker()]
        yield cluster


@pytest.fixture(scope="module")
def laptop(cluster):
    """A machine that reaches the cluster and is no part of it."""
    return cluster.add_machine()


def assert_secret_is_kept(cluster, laptop, *texts):
    code = (
        "import sys; from ray.job_submission import JobSubmissionClient as Client;"
        "print(Client(sys.argv[1]).list_jobs())"
    )
    jobs = laptop.python(code, DASHBOARD).succeed().stdout
    assert "JobDetails" in jobs
    assert SECRET not in "".join([jobs, *texts])
    logs = list(cluster.head.path("/dev/shm/ray").glob("session_2*/logs/**/*.*"))
    assert logs
    assert not [log for log in logs if log.is_file() and SECRET.encode() in log.read_bytes()]


def test_a_joined_cluster_gives_the_local_rows(cluster, laptop, project, undisturbed, signals):
    run = cluster.run("faces.toml", "--results", "joined", "--set", DEAD_MLFLOW).succeed()
    assert_same_rows(project / "joined/faces", undisturbed)
    fitted_on = {signal.name.split()[1] for signal in signals.glob("fit *")}
    assert fitted_on
    assert fitted_on <= {worker.name for worker in cluster.workers}
    assert_secret_is_kept(cluster, laptop, run.output)


def test_a_submitted_job_gives_the_local_rows(cluster, laptop, experiment, undisturbed):
    job = laptop.sweep("submit", experiment, "--address", DASHBOARD, "--set", DEAD_MLFLOW)
    job.succeed()
    folder = cluster.head.home / "results/faces"
    assert_same_rows(folder, undisturbed)
    assert re.match(r"sweep-\w+\n", job.stdout)
    assert "Winner" in job.stdout
    assert f"Results are in {folder}" in job.stdout
    assert "Joining Ray" in job.stderr
    assert f"scp -r {HEAD}:results/faces ." in job.stderr
    assert_secret_is_kept(cluster, laptop, job.output, (folder / "sweep.json").read_text())
    for worker in cluster.workers:
        unpacked = [file.name for file in worker.path("/dev/shm/ray").rglob("*")]
        assert "stages.py" in unpacked
        assert "order.pickle" not in unpacked
    # The record names the user's own files, so the fetched folder can recompute any row.
    recorded = json.loads((folder / "sweep.json").read_text())["experiment"]
    assert recorded["data"]["path"] == str(experiment.with_name("images"))


OWN_STEP = "class Root:\n    def transform(self, images):\n        return images**0.5\n"
PROTOCOLS = {
    "galleries": {
        "protocol": {
            "gallery": "subject not in ('s1', 's2', 's3', 's4')",
            "enrol": [2, 3],
            "disjoint": True,
            "unenrolled": "impostors",
        },
        "cohort": {"images": "subject in ('s11', 's12')", "norms": ["none", "s"]},
        "metrics": {"fpir": [0.5], "fmr": [0.1], "groups": ["subject"]},
    },
    "pairs": {"protocol": {"pairs": "pairs.txt", "folds": 3}},
}


@pytest.mark.parametrize("kind", PROTOCOLS)
def test_features_and_protocols_give_the_local_answer(
    kind, cluster, laptop, machine, project, tmp_path
):
    paths = sorted(
        str(file.relative_to(project / "images")) for file in project.glob("images/*/*.png")
    )
    random, each = np.random.default_rng(0), len(paths) // 12
    np.savez(tmp_path / "net.npz", paths=paths, embeddings=random.normal(size=(len(paths), 8)))
    firsts = random.integers(len(paths), size=300)
    seconds = np.where(
        np.arange(300) % 2, firsts // each * each + (firsts + 1) % each, firsts - each
    )
    lines = (f"{paths[a]} {paths[b]} {n % 2}\n" for n, (a, b) in enumerate(np.c_[firsts, seconds]))
    (tmp_path / "pairs.txt").write_text("".join(lines))
    (tmp_path / "steps.py").write_text(OWN_STEP)
    experiment = PROTOCOLS[kind] | {
        "data": {"path": str(project / "images")},
        "features": {"mine": [{"class": "steps:Root"}, {"step": "lbp", "grid": 2}]},
        "methods": {
            "pca": {"dims": [3, 6], "matchers": ["cosine"]},
            "net": {"embeddings": "net.npz", "matchers": ["cosine"]},
        },
        "fusion": {"methods": ["pca", "net"], "step": 0.5},
    }
    (file := tmp_path / f"{kind}.toml").write_text(tomli_w.dumps(experiment))
    laptop.sweep("submit", file, "--address", DASHBOARD).succeed()
    machine.sweep("run", file).succeed()
    there, here = (own.home / "results" / kind for own in (cluster.head, machine))
    assert_same_rows(there, here)
    assert (there / "answer.json").read_text() == (here / "answer.json").read_text()


def test_a_job_outlives_its_terminal(cluster, laptop, project, undisturbed, signals, tmp_path):
    """This one reads a copy of the images on the head."""
    copy = cluster.head.home / "images"
    laptop.start("cp", "-r", project / "images", copy).succeed()
    (signals / "hold").touch()
    arguments = "--no-upload", "--set", f"data.path={copy}", "--results", tmp_path, "--detach"
    job = laptop.sweep("submit", project / "faces.toml", "--address", DASHBOARD, *arguments)
    job.succeed()
    until(lambda: list(signals.glob("held *")), "the job's tasks")
    (signals / "hold").unlink()
    follow = re.search(r"ray job logs .*", job.stderr)[0]
    assert job.stdout.strip() in follow
    assert "Results are in" in laptop.start("sh", "-c", follow).succeed().stdout
    assert_same_rows(tmp_path / "faces", undisturbed)


def test_a_failed_job_fails_the_command(cluster, laptop, experiment):
    message = laptop.sweep("submit", experiment, "--address", DASHBOARD, "--no-upload").refuse()
    assert "There is no file or folder" in message
    assert re.search(r"The job sweep-\w+ has failed", message)


def test_data_past_the_upload_limit_is_refused(cluster, laptop, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (120, 1000, 1000), dtype=np.uint8)
    np.savez(tmp_path / "large.npz", images=noise, subjects=np.arange(120) // 10)
    message = laptop.sweep("submit", tmp_path / "large.npz", "--address", DASHBOARD).refuse()
    assert "upload limit" in message
    assert "--no-upload --set data.path=" in message


@pytest.mark.parametrize(
    ("command", "address", "env", "expected"),
    [
        ("run", f"{HEAD}:6999", {}, "Nothing answers at"),
        ("run", HEAD, {}, "not an address with a host and a port"),
        ("run", DASHBOARD, {}, "`sweep submit` takes"),
        ("run", f"{HEAD}:8265", {}, "not a Ray head"),
        ("run", ADDRESS, {"RAY_AUTH_TOKEN": "mistyped"}, "needs its token"),
        ("run", ADDRESS, {"HOME": "/dev/shm"}, "needs its token"),
        ("submit", f"{HEAD}:6999", {}, "Nothing answers at"),
        ("submit", ADDRESS, {}, "address of the head's dashboard"),
        ("submit", DASHBOARD, {"RAY_AUTH_TOKEN": "mistyped"}, "needs its token"),
        ("submit", DASHBOARD, {"HOME": "/dev/shm"}, "needs its token"),
    ],
)
def test_a_wrong_address_or_token_is_named(cluster, project, command, address, env, expected):
    line = command, project / "images", "--address", address, "--results", "refused"
    assert expected in cluster.head.sweep(*line, **env).refuse()


def test_a_machine_outside_the_cluster_is_told_what_to_do(laptop, project):
    message = laptop.sweep("run", project / "images", "--address", ADDRESS).refuse()
    assert "not a node of the cluster" in message


def test_another_version_of_ray_is_named(cluster, project):
    code = "import ray, sweep.cli; ray.__version__ = '2.0.0'; sweep.cli.main()"
    message = cluster.head.python(code, "run", project / "images", "--address", ADDRESS).refuse()
    assert "Version mismatch" in message
    assert "Ray: 2.0.0" in message
