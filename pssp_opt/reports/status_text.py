"""The text output of `status`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import cast

from pssp_opt.reports.pareto_front import COST_TITLES, format_cost, format_trial_label
from pssp_opt.reports.status import StudyStatus, TrialStatus
from pssp_opt.reports.variants import build_variant_rows
from pssp_opt.search.confirmation import get_budget_unit
from pssp_opt.utils.tables import (
    format_cell,
    format_hyperparameters,
    format_text_table,
    format_with_interval,
)
from pssp_opt.utils.units import format_duration

_MAX_LISTED_TRIALS = 8


def format_overview(studies: Sequence[StudyStatus]) -> str:
    """Format a table with a row per study."""
    rows = [
        (
            study["name"],
            study["model"],
            study["state"],
            f"{study['finished']}/{study['budget']}",
            study["counts"]["failed"],
            len(study["workers"]),
            f"{study['objective']} {format_cell(study['best'][0]['value'])}"
            if study["best"]
            else None,
        )
        for study in studies
    ]
    return format_text_table(
        [("Study", "Model", "State", "Configs", "Failed", "Workers", "Best"), *rows]
    )


def format_details(study: StudyStatus) -> str:
    """Format one study's budget, best trials, workers, queue and failures."""
    counts = ", ".join(f"{count} {outcome}" for outcome, count in study["counts"].items() if count)
    unit = get_budget_unit(study["sampler"])
    sections = [
        f"{study['name']} ({study['model']}, {study['sampler']}): {study['state']}, "
        f"{study['finished']} of {study['budget']} {unit}" + (f"; {counts}" if counts else "")
    ]
    if study["train_time"]:
        used, budget = map(format_duration, (study["train_seconds"], study["train_time"]))
        sections[0] += f"\nIt has used {used} of its {budget}, cached stages included."
    if study["variants"]:
        sections.append(
            format_text_table(build_variant_rows(study["variants"], study["objective"]))
        )
    if study["front"]:
        sections.append(_format_pareto_front(study))
    elif study["best"]:
        stages = list(dict.fromkeys(stage for trial in study["best"] for stage in trial["stages"]))
        rows = [
            (
                trial["number"],
                *(trial["stages"][s]["score"] if s in trial["stages"] else None for s in stages),
                format_hyperparameters(trial["params"]),
            )
            for trial in study["best"]
        ]
        heading = f"Best trials, by validation {study['objective']} after each stage"
        table = format_text_table([("Trial", *stages, "Hyperparameters"), *rows])
        sections.append(f"{heading}\n{table}")
    sections += study["collapses"]
    if winner := study["confirmed"]:
        score = format_with_interval(winner["mean"], winner["interval"])
        sections.append(f"Confirmed: trial {winner['trial']}, with {score} over fresh seeds")
    if study["workers"]:
        workers = [
            (
                worker["host"],
                worker["pid"],
                worker["device"],
                f"{worker['seconds_since_heartbeat']:.0f} s ago",
                _format_worker_activity(worker["trial"]),
            )
            for worker in study["workers"]
        ]
        sections.append(
            format_text_table([("Host", "Process", "Device", "Heartbeat", "Activity"), *workers])
        )
    if study["gpus"]:
        gpus = [
            (gpu["host"], gpu["gpu"], f"{gpu['utilisation']:.0f}%", format_duration(gpu["seconds"]))
            for gpu in study["gpus"]
        ]
        sections.append(format_text_table([("Host", "GPU", "Utilisation", "Period"), *gpus]))
    sections += _format_enqueued_trials(study)
    numbers = defaultdict(list)
    for trial in (t for t in study["trials"] if t["outcome"] in ("failed", "interrupted")):
        numbers[trial["outcome"], trial["reason"]].append(str(trial["number"]))
    if numbers:
        problems = [
            (outcome, _format_trial_numbers(n), reason)
            for (outcome, reason), n in sorted(numbers.items())
        ]
        sections.append(format_text_table([("Outcome", "Trials", "Reason"), *problems]))
    return "\n\n".join(sections)


def _format_pareto_front(study: StudyStatus) -> str:
    score, cost = study["objectives"]
    rows = [
        (
            format_trial_label(trial["number"], is_collapsed=trial["collapsed"]),
            trial["value"],
            format_cost(cast(float, dict(trial)[cost])),
            format_hyperparameters(trial["params"]),
        )
        for trial in study["front"]
    ]
    heading = f"Pareto front: trials that no other beats in both validation {score} and {cost}"
    table = format_text_table([("Trial", score, COST_TITLES[cost], "Hyperparameters"), *rows])
    return f"{heading}\n{table}"


def _format_enqueued_trials(study: StudyStatus) -> list[str]:
    rows = [
        (
            trial["number"],
            format_hyperparameters(trial["params"]) or None,
            f"refused: {trial['reason']}" if trial["reason"] else "waiting",
        )
        for trial in (*study["waiting"], *study["refused"])
    ]
    if not rows:
        return []
    lines = [format_text_table([("Enqueued", "Hyperparameters", "State"), *rows])]
    if study["waiting"] and study["state"] == "finished":
        lines.append(
            "The study has finished. To train the waiting trials, `run` it with more budget."
        )
    elif study["waiting"] and study["state"] == "stopped":
        lines.append("The waiting trials start first when you `run` the study again.")
    return ["\n".join(lines)]


def _format_worker_activity(trial: TrialStatus | None) -> str:
    if trial is None:
        return "idle"
    stages = [f"{name} {len(s['curve'])}/{s['epochs']}" for name, s in trial["stages"].items()]
    return ", ".join([f"trial {trial['number']}", *stages[-1:]])


def _format_trial_numbers(numbers: Sequence[str]) -> str:
    omitted_count = len(numbers) - _MAX_LISTED_TRIALS
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(numbers[:_MAX_LISTED_TRIALS]) + suffix
