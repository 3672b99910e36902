import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pssp_opt.cache.leases import hold_lease, is_leased
from pssp_opt.utils.errors import UserError

HOLDER_SCRIPT = """
import sys, time
from pathlib import Path
from pssp_opt.cache.leases import LeaseLostError, hold_lease
try:
    with hold_lease(Path(sys.argv[1]), 1, lambda: None) as lease:
        print("held", flush=True)
        while True:
            lease.raise_if_lost()
            time.sleep(0.01)
except LeaseLostError:
    print("lost")
"""


@pytest.fixture
def holder(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER_SCRIPT, tmp_path], stdout=subprocess.PIPE
    ) as child:
        assert child.stdout.readline() == b"held\n"
        yield child
        child.kill()


def test_lease_has_one_holder_under_contention(tmp_path):
    holders, holder_counts = [], []

    def acquire_and_count(_):
        with hold_lease(tmp_path, 60, lambda: None):
            holders.append(1)
            time.sleep(0.01)
            holder_counts.append(len(holders))
            holders.pop()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(acquire_and_count, range(24)))
    assert holder_counts == [1] * 24


def test_lease_of_killed_holder_is_acquired_without_waiting(tmp_path, holder):
    assert is_leased(tmp_path)
    holder.kill()
    holder.wait()
    with hold_lease(tmp_path, 3600, lambda: pytest.fail("it waited")):
        assert is_leased(tmp_path)


def test_suspended_holder_raises_lease_lost_after_timeout(tmp_path, holder):
    holder.send_signal(signal.SIGSTOP)
    with hold_lease(tmp_path, 0.5, lambda: None) as lease:
        holder.send_signal(signal.SIGCONT)
        assert holder.stdout.readline() == b"lost\n"
        lease.renew(1)
        lease.raise_if_lost()


def test_evict_removes_least_recently_used_and_keeps_pinned_and_leased(cache):
    pinned, leased, oldest, newer, recent = keys = [f"{n:032x}" for n in range(5)]
    for age, key in zip((900, 800, 700, 600, 0), keys, strict=True):
        directory = cache.get_stage_directory(key)
        directory.mkdir(parents=True)
        (directory / "weights").write_bytes(bytes(10_000))
        for path in (directory / "weights", directory):
            os.utime(path, (time.time() - age,) * 2)
    cache.pin("a" * 32, [pinned])

    def list_remaining_keys():
        return {key for key in keys if cache.get_stage_directory(key).exists()}

    with hold_lease(cache.get_stage_directory(leased), 60, lambda: None):
        assert cache.evict(45_000, min_idle_seconds=60) == 10_000
        assert list_remaining_keys() == set(keys) - {oldest}
        cache.evict(0, min_idle_seconds=60)
        assert list_remaining_keys() == set(keys) - {oldest, newer}
        cache.evict(0, min_idle_seconds=0)
        assert list_remaining_keys() == set(keys) - {oldest, newer, recent}


def test_cache_key_with_path_traversal_is_rejected(cache):
    with pytest.raises(UserError, match="not a cache key"):
        cache.get_stage_directory("../../home")
