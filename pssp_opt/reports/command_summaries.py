"""The text that `run`, `confirm` and `sweep` print when they end, and that of `plan`."""

import shlex
from pathlib import Path

from pssp_opt.cache.records import COLLAPSE_DESCRIPTION
from pssp_opt.database.confirmation_result import ConfirmationResult
from pssp_opt.reports import confirmation_text, sweep_text
from pssp_opt.reports.advice.commands import build_location_options
from pssp_opt.reports.pareto_front import build_pareto_front_rows, describe_pareto_front
from pssp_opt.reports.variants import build_variant_rows, summarize_variants
from pssp_opt.search.history import count_finished_configs
from pssp_opt.sweeps.results import SweepResult
from pssp_opt.utils.tables import format_hyperparameters, format_text_table
from pssp_opt.utils.units import format_duration, format_size
from pssp_opt.workers.launcher import RunResult
from pssp_opt.workers.prepared_study import PreparedStudy
from pssp_opt.workers.resource_estimates import Plan


def format_run_summary(result: RunResult, state_directory: Path | None, storage: str | None) -> str:
    """Format how the run ended, its best trial, and the commands to run next."""
    count = f"{count_finished_configs(result.history)} config(s)"
    lines = [f"Finished with {count}."]
    if result.stopped_by:
        lines = [f"Stopped by {result.stopped_by} after {count}. The same command resumes it."]
    if best := result.best:
        if summaries := summarize_variants(result.definition, result.history):
            rows = build_variant_rows(summaries, result.definition.task.objective)
            lines += ["", format_text_table(rows), ""]
        if result.definition.cost:
            table = format_text_table(build_pareto_front_rows(result.definition, result.history))
            lines += ["", table, "", *describe_pareto_front(result.definition, result.history), ""]
        lines.append(f"Best: trial {best.number}, with a validation score of {best.value:.2f}")
        lines.append(f"  {format_hyperparameters(best.params)}")
        if best.collapsed:
            lines.append(f"It has collapsed: {COLLAPSE_DESCRIPTION}.")
        study = shlex.join([result.name, *build_location_options(state_directory, storage)])
        lines.append(f"That score includes seed noise. Check it with: pssp-opt confirm {study}")
        lines.append(f"Export it with: pssp-opt export {study} --out DIR")
    return "\n".join(lines)


def format_confirmation_summary(
    name: str, result: ConfirmationResult, state_directory: Path | None, storage: str | None
) -> str:
    """Format the finalists of study `name`, the winner's test scores, and the export command."""
    test_rows = confirmation_text.build_test_rows(result)
    study = shlex.join([name, *build_location_options(state_directory, storage)])
    sections = [
        format_text_table(confirmation_text.build_finalist_rows(result)),
        "\n".join(confirmation_text.describe_confirmation(result)),
        f"{format_text_table(test_rows)}\n\n{confirmation_text.format_test_note(result)}"
        if test_rows
        else "The study names no test set, so none was scored.",
        f"Export it with: pssp-opt export {study} --out DIR [--ensemble]",
    ]
    return "\n" + "\n\n".join(sections)


def format_sweep_summary(
    name: str, result: SweepResult, state_directory: Path | None, storage: str | None
) -> str:
    """Format the curves and conclusions of a sweep of `name`, and the command that draws them."""
    shown_name = result["sweep"] if result["trial"] is None else name
    study = shlex.join([shown_name, *build_location_options(state_directory, storage)])
    sections = [
        format_text_table(sweep_text.build_curve_rows([result])),
        format_text_table(sweep_text.build_effect_rows([result])),
        "\n".join([sweep_text.EFFECT_NOTE, *sweep_text.describe_caveats([result])]),
        f"Draw the curves with: pssp-opt report {study} --out FILE.html",
    ]
    return "\n" + "\n\n".join(sections)


def format_plan(plan: Plan, prepared: PreparedStudy) -> str:
    """Format the estimates for each stage, and their totals."""
    rows = [
        (
            stage.name,
            round(stage.trainings),
            *map(format_duration, (stage.mean_seconds, stage.longest_seconds)),
            *map(format_size, (stage.memory_bytes, stage.disk_bytes)),
        )
        for stage in plan.stages
    ]
    if embedding := plan.embedding:
        duration = format_duration(embedding.seconds)
        rows.insert(0, ("embedding", 1, duration, duration, "-", format_size(embedding.disk_bytes)))
    table = format_text_table([("Stage", "Trainings", "Mean", "Longest", "Memory", "Disk"), *rows])
    caveat = {"race": " with ASHA", "none": ""}.get(prepared.definition.pruner, " before pruning")
    return (
        f"Data: {prepared.data.format_summary()}.\n\n{table}\n\n"
        f"{plan.trials} configs on {plan.workers} worker(s) ({plan.device}): about "
        f"{format_duration(plan.seconds)}{caveat}, {format_size(plan.memory_bytes)} "
        f"of memory per worker, and {format_size(plan.disk_bytes)} of cache."
    )
