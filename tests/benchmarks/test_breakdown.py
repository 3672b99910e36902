import json
import re
from pathlib import Path

import pssp_opt
from benchmarks.gpu_studies.breakdown import TRAINER_PATTERNS, WORKER_PATTERNS, compute_breakdown


def test_each_pattern_starts_with_functions_that_the_package_defines():
    source = "".join(path.read_text() for path in Path(pssp_opt.__file__).parent.rglob("*.py"))
    defined_names = set(re.findall(r"def (\w+)\(", source))
    for pattern, _ in (*TRAINER_PATTERNS, *WORKER_PATTERNS):
        assert set(re.findall(r"\w+", pattern.partition("|")[0])) <= defined_names


def test_breakdown_counts_job_time_in_the_trainer_and_other_time_in_the_worker(tmp_path):
    trainer_seconds = {
        "train_batch advance _train run _run_job serve": 1,
        "step epoch _descend run _run serve": 2,
        "run_inference score _score_epoch _train run _run_job serve": 4,
        "run_inference _store_result run _run_job serve": 8,
        "write_result _store_result run _run_job serve": 16,
        "receive serve": 1000,
    }
    worker_seconds = {"run _run_trial _run_trials": 1000, "_sleep _run_trials": 32, "": 64}
    (tmp_path / "trainer-1.json").write_text(json.dumps(trainer_seconds))
    (tmp_path / "worker-2.json").write_text(json.dumps(worker_seconds))
    assert compute_breakdown(tmp_path) == {
        "steps": 3,
        "scoring": 4,
        "features": 8,
        "checkpoints": 16,
        "start-up": 64,
        "proposals": 0,
        "idle": 32,
    }
