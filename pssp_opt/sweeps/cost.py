"""What a sweep will cost, which it states before it starts."""

from typing import TypedDict

from pssp_opt.planning.sweep_workload import Trainings, estimate_seconds_from_trial, list_trainings
from pssp_opt.planning.workload import TrainingCount
from pssp_opt.sweeps.preparation import PreparedSweep
from pssp_opt.training.devices.memory import release_memory
from pssp_opt.training.devices.runtime import get_device_name, open_device, use_cpu_threads
from pssp_opt.utils.units import format_duration
from pssp_opt.workers.gpu_sharing import assign_study_placements
from pssp_opt.workers.launcher import Launcher
from pssp_opt.workers.resource_estimates import plan_stage


class SweepCost(TypedDict):
    """The output of `sweep --dry-run --json`: the work of the first round of seeds."""

    sweep: str
    configs: int
    seeds: int
    max_seeds: int
    trainings: dict[str, int]
    """By stage: the trainings or solves that are not in the cache."""
    seconds: float
    """Their estimated time on one worker."""
    device: str


def estimate_sweep_cost(prepared: PreparedSweep, launcher: Launcher) -> SweepCost:
    """Estimate the cost from the times of the varied trial, or for a file from a short probe."""
    sweep = prepared.definition
    trainings = list_trainings(sweep, launcher.workspace.cache)
    if trial := prepared.center:
        seconds, device = estimate_seconds_from_trial(sweep, trainings, trial), trial.machine.device
    else:
        seconds, device = _probe_seconds(prepared, trainings, launcher)
    return {
        "sweep": prepared.study.name,
        "configs": sweep.max_run_count // sweep.seed_counts[-1],
        "seeds": sweep.seed_counts[0],
        "max_seeds": sweep.seed_counts[-1],
        "trainings": {stage: len(samples) for stage, samples in trainings.items()},
        "seconds": seconds,
        "device": device,
    }


def _probe_seconds(
    prepared: PreparedSweep, trainings: Trainings, launcher: Launcher
) -> tuple[float, str]:
    placement = assign_study_placements(prepared.study, launcher.gpus, launcher.workers)[0]
    device, seconds = open_device(placement.gpu), 0.0
    with use_cpu_threads(placement.threads):
        for index, samples in enumerate(trainings.values()):
            if count := len(samples):
                plan = plan_stage(
                    prepared.study, samples, index, TrainingCount(count, count), device
                )
                seconds += count * plan.mean_seconds
    release_memory(device)
    return seconds, get_device_name(device)


def format_sweep_cost(cost: SweepCost) -> str:
    trainings = ", ".join(f"{count} {stage}" for stage, count in cost["trainings"].items())
    duration = format_duration(cost["seconds"])
    text = (
        f"{cost['sweep']}: {cost['configs']} configs on {cost['seeds']} seeds. To train: "
        f"{trainings}, in about {duration} of one worker ({cost['device']})."
    )
    if cost["max_seeds"] > cost["seeds"]:
        text += f" An inconclusive hyperparameter gets more seeds, up to {cost['max_seeds']}."
    return text
