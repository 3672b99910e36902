"""Attribute the workers' time to activities, from the stacks that `profiler/` sampled."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

ACTIVITIES = ("steps", "scoring", "features", "checkpoints", "start-up", "proposals", "idle")

# The first pattern that matches the stack, innermost function first, decides. A pattern lists the
# current function names, then those of the baseline release.
TRAINER_PATTERNS = (
    ("wait_for_device|wait_for", "steps"),
    ("_acquire_lease|_lock_file|_acquire", "idle"),
    ("on_stage_update|report", "proposals"),
    ("run_inference .*_store_result|infer .*_store", "features"),
    ("_store_result|_save_checkpoint|_load_checkpoint|_store|_save|_resume", "checkpoints"),
    ("run_inference|score_chains|infer", "scoring"),
    ("advance|_solve|epoch", "steps"),
    ("_run_job|release_memory|_run", "start-up"),
)
WORKER_PATTERNS = (
    ("_await_trainer", "start-up"),
    ("claim_trial|claim", "proposals"),
    ("_sleep|_pause", "idle"),
    ("_run_trial|_train", None),
    (".*", "start-up"),
)


def classify_stack(stack: str, patterns: Sequence[tuple[str, str | None]]) -> str | None:
    """Return the activity of `stack`, which is function names joined by spaces."""
    matches = (name for pattern, name in patterns if re.search(f" ({pattern}) ", f" {stack} "))
    return next(matches, None)


def compute_breakdown(profile_directory: Path) -> dict[str, float]:
    """Return the seconds of each activity, summed over the workers.

    A trainer accounts for the time within jobs, and its worker for the time between them.
    """
    totals = Counter(dict.fromkeys(ACTIVITIES, 0.0))
    for role, patterns in (("trainer", TRAINER_PATTERNS), ("worker", WORKER_PATTERNS)):
        for path in profile_directory.glob(f"{role}-*.json"):
            for stack, seconds in json.loads(path.read_bytes()).items():
                if activity := classify_stack(stack, patterns):
                    totals[activity] += seconds
    return {activity: round(seconds, 1) for activity, seconds in totals.items()}
