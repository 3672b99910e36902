"""Several hosts on one machine, each with its own network, name, time zone and process table."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

HUB_ADDRESS = "10.77.0.1"

_ZONES = ("UTC", "Asia/Kolkata", "America/Los_Angeles", "Pacific/Auckland")
_IS_PRIVATE = "PSSP_BENCHMARK_PRIVATE_NETWORK"


@dataclass(frozen=True)
class Host:
    name: str
    zone: str

    @property
    def prefix(self) -> list[str]:
        """The command prefix for this host. A shell is process 1, which ignores plain signals."""
        namespaces = ["unshare", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
        script = f'hostname {self.name}; TZ={self.zone} PGTZ={self.zone} "$@"; exit $?'
        return [
            "ip",
            "netns",
            "exec",
            f"{self.name}-{os.getpid()}",
            *namespaces,
            "sh",
            "-c",
            script,
            "sh",
        ]

    def set_connected(self, is_connected: bool) -> None:
        """Attach or detach the host. Detached, its packets are dropped, as in a real partition."""
        _run_ip_commands(f"link set {self.name} {'master hub' if is_connected else 'nomaster'}")


def enter_private_network() -> None:
    """Re-execute this program in a private network namespace."""
    if _IS_PRIVATE not in os.environ:
        os.environ[_IS_PRIVATE] = "1"
        os.execvp("unshare", ["unshare", "--net", "--mount", sys.executable, *sys.orig_argv[1:]])


@contextmanager
def create_bridged_hosts(count: int) -> Iterator[list[Host]]:
    _run_ip_commands(
        "link set lo up",
        "link add hub type bridge",
        f"addr add {HUB_ADDRESS}/24 dev hub",
        "link set hub up",
    )
    hosts = [Host(f"host{index}", _ZONES[index % len(_ZONES)]) for index in range(count)]
    namespaces = [f"{host.name}-{os.getpid()}" for host in hosts]
    try:
        for number, (host, namespace) in enumerate(zip(hosts, namespaces, strict=True), start=2):
            _run_ip_commands(
                f"netns add {namespace}",
                f"link add {host.name} type veth peer name eth0 netns {namespace}",
                f"link set {host.name} master hub up",
                f"-n {namespace} addr add 10.77.0.{number}/24 dev eth0",
                f"-n {namespace} link set eth0 up",
            )
        yield hosts
    finally:
        for namespace in namespaces:
            subprocess.run(["ip", "netns", "delete", namespace], check=False)


def _run_ip_commands(*commands: str) -> None:
    for command in commands:
        subprocess.run(["ip", *command.split()], check=True)
