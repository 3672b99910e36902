"""The status of a study as JSON-serialisable values."""

from typing import NotRequired, TypedDict

from pssp_opt.config.task import Params
from pssp_opt.database.confirmation_result import Winner
from pssp_opt.database.connection import retry_while_locked
from pssp_opt.database.gpu_usage import GpuUsage
from pssp_opt.database.studies import StoredStudy, read_latest_confirmation_result
from pssp_opt.inference.description import Header
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.reports.collapse import find_collapses
from pssp_opt.reports.variants import VariantSummary, summarize_variants
from pssp_opt.search.budget import compute_charged_seconds
from pssp_opt.search.enqueued import EnqueuedTrial
from pssp_opt.search.history import (
    Cause,
    Outcome,
    Trial,
    count_finished_configs,
    count_outcomes,
    rank_complete_trials,
)
from pssp_opt.search.pareto import compute_pareto_front
from pssp_opt.utils.typed_json import from_json

_BEST_TRIAL_COUNT = 5


class StageStatus(TypedDict):
    """One stage of a trial. `StageRecord` documents the keys."""

    score: float | None
    curve: list[float]
    early_scores: list[tuple[float, float]]
    losses: list[tuple[float, float]]
    learning_rates: list[tuple[float, float]]
    epochs: int
    seconds: float
    cached: bool
    pieces: int
    """The micro-batch count."""
    diverged: bool
    collapsed: bool


class MachineStatus(TypedDict):
    """The host and device of a trial, and its peak memory if that was measured."""

    host: str
    device: str
    cache: str
    peak_memory_mb: NotRequired[int]
    peak_gpu_memory_mb: NotRequired[int]


class TrialStatus(MachineStatus):
    """One trial in `status --json`. `Trial` documents the keys."""

    number: int
    outcome: str
    value: float | None
    params: Params
    proposed_by: str
    cause: Cause | None
    reason: str
    collapsed: bool
    parameters: int
    predict_ms: float | None
    train_seconds: float
    stages: dict[str, StageStatus]


class EnqueuedStatus(TypedDict):
    """An enqueued trial that has not started. `reason` is empty unless it was rejected."""

    number: int
    params: Params
    reason: str


class WorkerStatus(TypedDict):
    """A live worker, and the trial that it is training, if any."""

    host: str
    pid: int
    device: str
    seconds_since_heartbeat: float
    trial: TrialStatus | None


class GpuStatus(TypedDict):
    """One GPU's utilisation in percent, over the `seconds` for which the study has run on it."""

    host: str
    gpu: str
    seconds: float
    utilisation: float


class StudyStatus(Header):
    """The output of `status NAME --json`."""

    name: str
    objectives: list[str]
    """The score and cost objectives. Empty for a single-objective study."""
    sampler: str
    pruner: str
    state: str
    """Running, stopped or finished."""
    budget: int
    """The number of configs to evaluate."""
    train_time: float | None
    """The training time budget in seconds, if any."""
    train_seconds: float
    """The seconds charged against `train_time`, including those of cached stages."""
    finished: int
    counts: dict[str, int]
    """The number of trials with each outcome."""
    best: list[TrialStatus]
    front: list[TrialStatus]
    """The Pareto front by ascending cost. Empty without a cost objective."""
    variants: list[VariantSummary]
    """The compared models and inputs, best first. Empty for a study of a single model."""
    waiting: list[EnqueuedStatus]
    refused: list[EnqueuedStatus]
    """The rejected enqueued trials."""
    confirmed: Winner | None
    collapses: list[str]
    """A message for each stage that collapsed in some trial, with the count and likely cause."""
    workers: list[WorkerStatus]
    gpus: list[GpuStatus]
    trials: list[TrialStatus]


def get_study_status(study: StoredStudy) -> StudyStatus:
    snapshot, definition = retry_while_locked(study.read_snapshot), study.definition
    history = snapshot.history
    running = {trial.worker: trial for trial in history if trial.outcome == Outcome.RUNNING}
    workers: list[WorkerStatus] = [
        {
            "host": worker.host,
            "pid": worker.pid,
            "device": worker.device,
            "seconds_since_heartbeat": round(snapshot.now - worker.heartbeat, 1),
            "trial": get_trial_status(running[worker.worker_id])
            if worker.worker_id in running
            else None,
        }
        for worker in snapshot.workers
    ]
    result = read_latest_confirmation_result(study)
    # Other studies' trials are single seeds, so their ranking would reflect seed noise.
    best = rank_complete_trials(history)[:_BEST_TRIAL_COUNT] if definition.is_search else []
    collapses = find_collapses(definition, history, study.metadata.data["train_residues"])
    outcomes = count_outcomes(history)
    scheduler = make_scheduler(definition, snapshot.budget)
    is_finished = not scheduler.has_work(history, snapshot.waiting)
    return {
        "name": study.name,
        **from_json(definition.task.to_header(), Header),
        "objectives": definition.objectives,
        "sampler": definition.sampler,
        "pruner": definition.pruner,
        "state": "finished" if is_finished else "running" if workers else "stopped",
        "budget": scheduler.count_planned_configs(history),
        "train_time": snapshot.budget.seconds,
        "train_seconds": compute_charged_seconds(history),
        "finished": count_finished_configs(history),
        "counts": {outcome.value: outcomes[outcome] for outcome in Outcome},
        "best": [get_trial_status(trial) for trial in best],
        "front": [get_trial_status(trial) for trial in compute_pareto_front(definition, history)],
        "variants": summarize_variants(definition, history) if definition.is_search else [],
        "waiting": list(map(_get_enqueued_status, snapshot.waiting)),
        "refused": list(map(_get_enqueued_status, snapshot.rejected)),
        "confirmed": result["winner"] if result else None,
        "collapses": [collapse.format_message() for collapse in collapses],
        "workers": workers,
        "gpus": list(map(_get_gpu_status, snapshot.gpu_usage)),
        "trials": [get_trial_status(trial) for trial in history],
    }


def _get_gpu_status(usage: GpuUsage) -> GpuStatus:
    seconds, utilisation = round(usage.seconds, 1), round(usage.utilisation, 1)
    return {"host": usage.host, "gpu": usage.gpu, "seconds": seconds, "utilisation": utilisation}


def _get_enqueued_status(trial: EnqueuedTrial) -> EnqueuedStatus:
    return {"number": trial.number, "params": trial.given, "reason": trial.reason}


def get_trial_status(trial: Trial) -> TrialStatus:
    return {
        "number": trial.number,
        "outcome": trial.outcome.value,
        "value": trial.value,
        "params": trial.params,
        "proposed_by": trial.proposed_by,
        "cause": trial.cause,
        "reason": trial.reason,
        "collapsed": trial.collapsed,
        "parameters": trial.parameters,
        "predict_ms": trial.predict_ms,
        "train_seconds": trial.train_seconds,
        "stages": {
            stage.name: {
                "score": stage.score,
                "curve": stage.curve,
                "early_scores": stage.early_scores,
                "losses": stage.loss_curve,
                "learning_rates": stage.learning_rate_curve,
                "epochs": stage.epochs,
                "seconds": stage.seconds,
                "cached": stage.cached,
                "pieces": stage.pieces,
                "diverged": stage.diverged,
                "collapsed": stage.collapsed,
            }
            for stage in trial.stages
        },
        **from_json(trial.machine.to_attributes(), MachineStatus),
    }
