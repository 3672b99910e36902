"""The times that timed objectives compare."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from pssp_opt.cache.entry import CacheEntry, compute_stage_key
from pssp_opt.config.model_config import parse_config
from pssp_opt.config.small_configs import make_small_config
from pssp_opt.training.devices.runtime import CPU, use_cpu_threads
from pssp_opt.training.networks import build_meta_networks
from pssp_opt.training.pipeline import Pipeline
from pssp_opt.training.validation import Validator
from pssp_opt.utils.processes import count_usable_cores, read_load_adjusted_seconds
from tests.support.files import write_file
from tests.support.inputs import TINY
from tests.support.training_states import create_training_states


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="no scheduler statistics")
def test_unloaded_clock_excludes_time_used_by_other_processes(request):
    affinity = os.sched_getaffinity(0)
    request.addfinalizer(lambda: os.sched_setaffinity(0, affinity))
    os.sched_setaffinity(0, {min(affinity)})
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as competitor:
        wall, unloaded, thread_started = (
            time.monotonic(),
            read_load_adjusted_seconds(),
            time.thread_time(),
        )
        while time.thread_time() - thread_started < 0.2:
            pass
        wall, unloaded = time.monotonic() - wall, read_load_adjusted_seconds() - unloaded
        competitor.kill()
    # The competitor has had half of the core.
    assert 0.19 < unloaded < wall - 0.1


def test_predictions_are_timed_on_one_thread(tiny_data):
    (state,) = create_training_states(make_small_config("conv_lstm"), tiny_data.valid, CPU)
    thread_counts = []
    state.network.register_forward_hook(lambda *_: thread_counts.append(torch.get_num_threads()))
    with use_cpu_threads(2):
        assert Validator(state.inputs, 1, lambda: None).measure_predict_ms(state.network, 3) > 0
    assert thread_counts == [1, 1, 1]


def test_nested_bls_seconds_are_proportional_to_its_multiply_adds(tiny_data, cache):
    wide, narrow = (
        parse_config({"model": "dlbls_ss"}, TINY["dlbls_ss"] | {"bls.enhancement_nodes": count})
        for count in (400, 100)
    )
    records = {
        r.name: r for r in Pipeline(wide, tiny_data, cache, nested_values={"bls": [100]}).run()
    }
    key = compute_stage_key(narrow, narrow.stages[-1], tiny_data.digest, records)
    multiply_adds = [
        build_meta_networks(config)["bls"].count_multiply_adds() for config in (narrow, wide)
    ]
    seconds = CacheEntry(cache, key).read_record().seconds
    assert seconds == pytest.approx(records["bls"].seconds * multiply_adds[0] / multiply_adds[1])
    assert CacheEntry(cache, key).read_record().solved_with == records["bls"].key


@pytest.mark.parametrize("is_first_run_timed", [False, True])
def test_timed_run_solves_each_bls_separately(is_first_run_timed, tiny_data, cache):
    def run_bls(node_count, is_timed):
        values = TINY["dlbls_ss"] | {"bls.enhancement_nodes": node_count}
        config, alternatives = parse_config({"model": "dlbls_ss"}, values), {"bls": [100, 400]}
        pipeline = Pipeline(config, tiny_data, cache, nested_values=alternatives, is_timed=is_timed)
        return pipeline.run()[-1]

    run_bls(400, is_first_run_timed)
    narrow = run_bls(100, is_timed=True)
    assert (narrow.cached, narrow.solved_with) == (False, None)
    assert run_bls(400, is_timed=True).cached == is_first_run_timed
    assert run_bls(100, is_timed=True).cached


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/pod/box", {"pod/cpu.max": "50000 100000", "pod/box/cpu.max": "max 100000"}),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}),
    ],
    ids=["version 2", "version 1"],
)
def test_cgroup_quota_limits_the_usable_cores(membership, files, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    write_file("proc/self/cgroup", membership + "\n")
    assert count_usable_cores(Path()) == 64
    for name, text in files.items():
        write_file(f"sys/fs/cgroup/{name}", text + "\n")
    assert count_usable_cores(Path()) == 1
