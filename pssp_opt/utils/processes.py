"""The CPU and memory limits of this process, its garbage collection, and process liveness."""

import atexit
import gc
import json
import math
import os
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

MAX_WORKERS = 1000

_OPENMP_SPIN_COUNT = 1000
_QUOTA_PARTS = ("quota", "period")
_SCHEDULER_STATISTICS = Path("/proc/thread-self/schedstat")


def reduce_garbage_collection() -> None:
    """Run the garbage collector less often, which saves a quarter of a short process's time.

    PyTorch's import creates many long-lived objects, which Python would scan repeatedly, and once
    more at exit. Call it only in pssp-opt's own processes.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Disable garbage collection during a large import in a user's process.

    The collection at exit stays, since it flushes files that the user has not closed.
    """
    was_enabled, module_count = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > module_count and not gc.get_freeze_count():
            # Move the import's objects to the oldest generation without scanning them.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


def get_openmp_environment() -> dict[str, str]:
    """Return the variables that limit OpenMP's spin-waiting, unless the user has chosen a policy.

    By default an idle thread spins for milliseconds. On loaded cores it takes that time from the
    thread that it waits for, and training is many times slower than with one thread.
    """
    is_configured = os.environ.keys() & {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"}
    return {} if is_configured else {"GOMP_SPINCOUNT": str(_OPENMP_SPIN_COUNT)}


def configure_openmp(root: Path = Path("/")) -> None:
    """Limit OpenMP's spin-waiting, and its threads to a cgroup's CPU quota, unless the user has.

    OpenMP reads its variables once, when PyTorch is first imported. It obeys the affinity mask by
    itself, but not a quota.
    """
    os.environ.update(get_openmp_environment())
    core_count = count_usable_cores(root)
    if sys.platform == "linux" and core_count < len(os.sched_getaffinity(0)):
        os.environ.setdefault("OMP_NUM_THREADS", str(core_count))


def count_usable_cores(root: Path = Path("/")) -> int:
    """Count the cores that the affinity mask and any cgroup CPU quota allow.

    Slurm and `taskset` set the mask, and containers the quota.
    """
    if sys.platform != "linux":
        return os.cpu_count() or 1
    quotas = [text.split() for text in _read_cgroup_files(root, "", "cpu.max")]
    version_1_files = (_read_cgroup_files(root, "cpu", f"cpu.cfs_{n}_us") for n in _QUOTA_PARTS)
    quotas += map(list, zip(*version_1_files, strict=True))
    # Without a quota, the files hold "max" or -1.
    limits = [math.ceil(int(quota) / int(period)) for quota, period in quotas if quota.isdigit()]
    return min([len(os.sched_getaffinity(0)), *limits])


def get_available_memory(root: Path = Path("/")) -> int:
    """Return the bytes of free host memory, or this process's cgroup limit if that is lower."""
    import psutil

    texts = _read_cgroup_files(root, "", "memory.max")
    texts += _read_cgroup_files(root, "memory", "memory.limit_in_bytes")
    return min([psutil.virtual_memory().available, *map(int, filter(str.isdigit, texts))])


def _read_cgroup_files(root: Path, controller: str, file_name: str) -> list[str]:
    """Read `file_name` in this process's cgroup and in each above it, wherever it exists.

    `controller` is a name in /proc/self/cgroup, which version 2 leaves empty.
    """
    memberships, texts = root / "proc/self/cgroup", []
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controller in controllers.split(","):
            cgroup = Path(name.lstrip("/"))
            for directory in (cgroup, *cgroup.parents):
                with suppress(OSError):
                    path = root / "sys/fs/cgroup" / controller / directory / file_name
                    texts.append(path.read_text().strip())
    return texts


def read_load_adjusted_seconds() -> float:
    """Return monotonic seconds, less those that this thread has waited for a core."""
    while True:
        waited_seconds, now = _read_run_queue_seconds(), time.monotonic()
        # A pre-emption between the two readings would shift the result by a whole time slice.
        if waited_seconds == _read_run_queue_seconds():
            return now - waited_seconds


def _read_run_queue_seconds() -> float:
    """Return the seconds that this thread has waited for a core, or 0 if they are not reported."""
    try:
        return int(_SCHEDULER_STATISTICS.read_bytes().split()[1]) / 1e9
    except OSError:
        return 0.0


@cache
def has_cpu_feature(feature: str) -> bool:
    """Return whether /proc/cpuinfo lists `feature`. PyTorch 2.9 has no public API for this."""
    return sys.platform == "linux" and feature in Path("/proc/cpuinfo").read_text().split()


@cache
def _get_process_table_id() -> str:
    """Identify this process table. Processes that share it can look each other up by id."""
    boot_id = Path("/proc/sys/kernel/random/boot_id")
    if not boot_id.exists():
        return socket.gethostname()
    return f"{boot_id.read_text().strip()} {Path('/proc/self/ns/pid').readlink()}"


def get_process_identity(pid: int | None = None) -> str:
    """Return a string that identifies a process across hosts, reboots and PID namespaces."""
    return json.dumps([_get_process_table_id(), pid or os.getpid()])


def is_known_dead(identity: str) -> bool:
    """Return whether the process has certainly exited. It is False for another host's process."""
    import psutil

    table, pid = json.loads(identity)
    if table != _get_process_table_id():
        return False
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.Error:
        return not psutil.pid_exists(pid)
