"""A one-node Slurm on loopback."""

import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from tests.support.commands import wait_until
from tests.support.servers import create_server_directory, find_free_port


def run_slurm_command(*arguments):
    return subprocess.run(arguments, capture_output=True, text=True).stdout.strip()


@contextmanager
def run_slurm_cluster(set_variable, grace_seconds=0):
    host = socket.gethostname().partition(".")[0]
    with create_server_directory() as directory, ExitStack() as daemons:
        settings = {
            "ClusterName": "test",
            "SlurmctldHost": f"{host}(127.0.0.1)",
            "SlurmctldPort": find_free_port(),
            "SlurmdPort": find_free_port(),
            "SlurmUser": "root",
            "AuthInfo": f"socket={directory}/munge.sock,cred_expire=10",
            "ProctrackType": "proctrack/linuxproc",
            "TaskPlugin": "task/none",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU",
            "PreemptType": "preempt/partition_prio",
            "PreemptMode": "REQUEUE",
            "CommunicationParameters": "NoInAddrAny,NoCtldInAddrAny",
            "StateSaveLocation": directory,
            "SlurmdSpoolDir": directory / "spool",
            "SlurmctldPidFile": directory / "slurmctld.pid",
            "SlurmdPidFile": directory / "slurmd.pid",
            "SlurmdParameters": "config_overrides",
            "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000",
        }
        lines = [f"{name}={value}" for name, value in settings.items()]
        lines.append(
            f"PartitionName=main Nodes=ALL Default=YES PriorityTier=1 GraceTime={grace_seconds}"
        )
        lines.append("PartitionName=urgent Nodes=ALL PriorityTier=2")
        (directory / "slurm.conf").write_text("\n".join(lines) + "\n")
        set_variable("SLURM_CONF", str(directory / "slurm.conf"))
        (directory / "key").touch(0o600)
        (directory / "key").write_bytes(os.urandom(1024))

        def start_daemon(*program):
            daemon = daemons.enter_context(subprocess.Popen(program))
            daemons.callback(daemon.terminate)

        files = {"key-file": "key", "socket": "munge.sock", "pid-file": "pid", "seed-file": "seed"}
        start_daemon(
            "munged",
            "--foreground",
            "--force",
            *(f"--{k}={directory / v}" for k, v in files.items()),
        )
        wait_until((directory / "munge.sock").exists)
        start_daemon("slurmctld", "-D")
        start_daemon("slurmd", "-D")
        wait_until(lambda: run_slurm_command("sinfo", "-h", "-p", "main", "-o", "%t") == "idle")
        try:
            yield
        finally:
            run_slurm_command("scancel", "--me")
            wait_until(lambda: not run_slurm_command("squeue", "-h"))
