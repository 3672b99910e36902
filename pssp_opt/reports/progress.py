"""The progress of `run`, `confirm` and `sweep`: a line per ended trial, and a bar per worker."""

import statistics
import time

from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.reports.collapse import get_collapsed_stages
from pssp_opt.reports.pareto_front import format_trial_cost
from pssp_opt.search.budget import compute_charged_seconds
from pssp_opt.search.confirmation import get_budget_unit
from pssp_opt.search.history import (
    FINISHED,
    History,
    Outcome,
    Trial,
    count_finished_configs,
    get_ever_paused_keys,
    rank_complete_trials,
)
from pssp_opt.utils.progress_display import Bar, create_progress_display
from pssp_opt.utils.tables import format_hyperparameters, to_single_line
from pssp_opt.utils.units import format_duration
from pssp_opt.workers.launcher import RunState
from pssp_opt.workers.messages import Activity

_COUNTING_TIME_FRACTION = 0.02


class StudyProgress:
    """Shows the progress that a launcher reports to `update`."""

    def __init__(self, *, enabled: bool = True, to_stderr: bool = False) -> None:
        self._display = create_progress_display(enabled=enabled, to_stderr=to_stderr)
        self._is_enabled = enabled
        self._printed_numbers: set[int] | None = None
        self._state: RunState | None = None
        self._configs_left, self._next_count_at = 0, 0.0

    def __enter__(self) -> "StudyProgress":
        self._display.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        if self._state:
            self._display.show_final_bar(
                _build_study_bar(self._state, _count_configs_left(self._state), has_ended=True)
            )
        self._display.__exit__()

    def update(self, state: RunState) -> None:
        if not self._is_enabled:
            return
        ended = [trial for trial in state.snapshot.history if trial.outcome != Outcome.RUNNING]
        if self._printed_numbers is None:
            self._printed_numbers = {trial.number for trial in ended}
            self._printed_numbers |= {rejected.number for rejected in state.snapshot.rejected}
        for rejected in (
            other for other in state.snapshot.rejected if other.number not in self._printed_numbers
        ):
            self._printed_numbers.add(rejected.number)
            self._display.print_line(
                f"trial {rejected.number} (queue) refused: {to_single_line(rejected.reason)}"
            )
        for trial in (trial for trial in ended if trial.number not in self._printed_numbers):
            self._printed_numbers.add(trial.number)
            count = count_finished_configs(
                [other for other in ended if other.number in self._printed_numbers]
            )
            total = _count_planned_configs(state)
            self._display.print_line(f"[{count}/{total}] {_format_trial_result(trial, state)}")
        self._state = state
        if self._display.should_refresh():
            workers = (
                Bar(f"worker {index}", activity.done, activity.total, _format_activity(activity))
                for index, activity in enumerate(state.activities)
            )
            self._display.show_bars(
                [_build_study_bar(state, self._get_configs_left(state)), *workers]
            )

    def _get_configs_left(self, state: RunState) -> int:
        """Return the remaining config count, cached to bound the time spent on counting."""
        if (started := time.monotonic()) >= self._next_count_at:
            self._configs_left = _count_configs_left(state)
            self._next_count_at = started + (time.monotonic() - started) / _COUNTING_TIME_FRACTION
        return self._configs_left


def _count_configs_left(state: RunState) -> int:
    return make_scheduler(state.definition, state.budget).count_remaining_configs(
        state.snapshot.history
    )


def _count_planned_configs(state: RunState) -> int:
    scheduler = make_scheduler(state.definition, state.budget)
    return scheduler.count_planned_configs(state.snapshot.history)


def _build_study_bar(state: RunState, remaining_count: int, *, has_ended: bool = False) -> Bar:
    history, budget = state.snapshot.history, state.budget
    finished_count = count_finished_configs(history)
    # A confirmation drops finalists, and a study may run out of time or of configs.
    total = _count_planned_configs(state) if remaining_count else finished_count
    unit = get_budget_unit(state.definition.sampler)
    parts = [f"{state.name}: {finished_count} of {total} {unit}"]
    if state.definition.is_search and (best := rank_complete_trials(history)):
        objective = state.definition.task.objective
        parts.append(f"best {objective} {best[0].value:.2f} (trial {best[0].number})")
    if has_ended:
        parts.append("stopped" if remaining_count else "finished")
    else:
        worker_count = len(state.snapshot.workers)
        parts.append(f"{worker_count} worker(s)")
        if finished_count and worker_count:
            seconds_left = _estimate_seconds_per_config(history, worker_count) * remaining_count
            if budget.seconds:
                seconds_left = min(
                    seconds_left, max(0, budget.seconds - compute_charged_seconds(history))
                )
            parts.append(f"about {format_duration(seconds_left / _count_devices(state))} left")
    return Bar("configs", finished_count, total, ", ".join(parts))


def _count_devices(state: RunState) -> int:
    """Count the GPUs and the CPU workers. The workers on one GPU divide its seconds."""
    workers = state.snapshot.workers
    return len({w.worker_id if w.device == "cpu" else (w.host, w.device) for w in workers})


def _estimate_seconds_per_config(history: History, worker_count: int) -> float:
    if get_ever_paused_keys(history):
        # Under ASHA a trial lasts from one rung to a full training, so average over all of them.
        return compute_charged_seconds(history) / count_finished_configs(history)
    # Use recent trials, since later ones find more of their stages in the cache.
    recent = [trial for trial in history if trial.outcome in FINISHED][-3 * worker_count :]
    return statistics.fmean(trial.uncached_seconds for trial in recent)


def _format_trial_result(trial: Trial, state: RunState) -> str:
    result = f"{trial.outcome}: {trial.reason}"
    if trial.value is not None:
        result = f"{state.definition.task.objective} {trial.value:.2f}"
        if state.definition.cost:
            result += f", {format_trial_cost(state.definition, trial)}"
        result += "".join(f", {name} collapsed" for name in get_collapsed_stages(trial))
        result += "".join(
            f", {s.name} diverged and kept its best epoch" for s in trial.stages if s.diverged
        )
    params = format_hyperparameters(
        {name: trial.params[name] for name in state.definition.space if name in trial.params}
    )
    if not state.definition.is_search:
        return f"{params.removesuffix(' fold=0')}: {result}"
    return f"trial {trial.number} ({trial.proposed_by}) {result} | {params}"


def _format_activity(activity: Activity) -> str:
    if activity.trial is None:
        return activity.kind
    trial = f"trial {activity.trial}"
    match activity.kind:
        case "saving":
            return f"{trial} is saving"
        case "blocked":
            return f"{trial} is waiting for other processes to release its GPU"
        case "training" if activity.stage:
            epoch = min(int(activity.done) + 1, activity.total)
            return f"{trial} {activity.stage} epoch {epoch}/{activity.total}"
        case "embedding":
            return f"{trial} is embedding chain {int(activity.done) + 1:,}/{activity.total:,}"
        case "waiting":
            return f"{trial} is waiting for another worker's {activity.stage}"
    return trial
