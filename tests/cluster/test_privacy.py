"""A default local run keeps to its machine, even where there is a route out."""

import re

import pytest

from sweep.engine.listening import is_loopback
from tests.cluster.machines import require

pytestmark = pytest.mark.slow

ADDRESS = re.compile(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"')


def test_a_local_run_uses_only_loopback_and_leaves_no_process(machine, experiment, tmp_path):
    require("strace")
    machine.ip(  # a cable whose other end leads nowhere
        "link add name eth0 type veth peer name nowhere",
        "address add 192.0.2.2/24 dev eth0",
        "link set eth0 up",
        "link set nowhere up",
        "route add default via 192.0.2.1",
    )
    # The product must turn these off by itself.
    machine.env = {k: v for k, v in machine.env.items() if not re.match("MLFLOW|RAY_USAGE|AWS", k)}
    (machine.home / "ray_bootstrap_config.yaml").unlink()
    trace, calls = tmp_path / "trace", "trace=bind,listen,connect,sendto,sendmsg,sendmmsg"
    strace = "strace", "-f", "--seccomp-bpf", "-y", "-s", 0, "-e", calls, "-o", trace
    machine.start(*strace, "python", "-m", "sweep", "run", experiment).succeed()
    machine.assert_falls_idle()

    bound, listening, contacted = {}, set(), set()
    for call, socket, rest in re.findall(r"(\w+)\(\d+<(.*?)>(.*)", trace.read_text()):
        if call == "bind":
            bound[socket] = ADDRESS.findall(rest)
        elif call == "listen":
            listening.update(bound[socket])
        else:
            contacted.update(ADDRESS.findall(rest))
    assert listening
    assert contacted
    assert [address for address in listening | contacted if not is_loopback(address)] == []
