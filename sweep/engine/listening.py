"""Checking that a private Ray cannot be reached from other machines."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address

import psutil

from sweep.engine.ray_internals import unsupported
from sweep.errors import some


@contextmanager
def loopback_only() -> Iterator[None]:
    """Raises if the block leaves a port open to the network, here or in a process it started."""
    driver = psutil.Process()
    earlier_children, earlier_ports = set(driver.children()), _open_ports(driver)
    yield
    ports = _open_ports(driver) - earlier_ports
    for child in set(driver.children()) - earlier_children:
        with suppress(psutil.NoSuchProcess):
            ports = ports.union(*map(_open_ports, [child, *child.children(recursive=True)]))
    if ports:
        raise unsupported(f"it opened {some(sorted(ports))} to the network, and was stopped")


def _open_ports(process: psutil.Process) -> set[str]:
    with suppress(psutil.NoSuchProcess, psutil.AccessDenied):  # either, while a process ends
        sockets = process.net_connections("tcp")
        listening = [socket.laddr for socket in sockets if socket.status == psutil.CONN_LISTEN]
        return {f"port {port} on {host}" for host, port in listening if not is_loopback(host)}
    return set()


def is_loopback(host: str) -> bool:
    address = ip_address(host)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
