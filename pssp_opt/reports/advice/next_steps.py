"""Turn a study's findings into recommended next steps."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from pssp_opt.config.sweep_options import SweepOptions
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.planning.sweep_design import design_sweep
from pssp_opt.planning.sweep_workload import estimate_seconds_from_trial, list_trainings
from pssp_opt.planning.trial_model import build_member
from pssp_opt.reports.advice import findings
from pssp_opt.reports.advice.commands import (
    format_export_command,
    format_study_command,
    format_widening_command,
)
from pssp_opt.reports.advice.range_extension import extend_range
from pssp_opt.reports.collapse import get_collapsed_stages
from pssp_opt.reports.confirmation_text import format_first_rung
from pssp_opt.reports.paper.formatting import format_list
from pssp_opt.reports.pareto_front import (
    SUGGESTED_SCORE_TOLERANCE,
    find_cheaper_trial,
    format_trial_cost,
)
from pssp_opt.reports.study_view import StudyView
from pssp_opt.search.comparison import split_study
from pssp_opt.search.history import Outcome, count_finished_configs
from pssp_opt.search.space.search_space import Dimension
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.tables import format_value, format_with_interval
from pssp_opt.utils.units import format_duration

# A variant that has cost less than this fraction of another's has not had a fair comparison.
_MIN_COST_FRACTION = 0.5


class Advice(NamedTuple):
    """One recommendation, and the command that performs it, if any."""

    text: str
    command: str = ""


def build_advice(view: StudyView) -> list[Advice]:
    failures = Counter(trial.reason for trial in view.history if trial.outcome == Outcome.FAILED)
    advice = []
    if failures and failures.total() >= len(view.ranked_trials) + len(view.paused_trials):
        reason, count = failures.most_common(1)[0]
        text = f"{failures.total()} trial(s) failed, {count} of them because {reason}."
        advice.append(Advice(text, format_study_command(view, "status")))
    advice += (Advice(collapse.format_message()) for collapse in view.collapses)
    if view.sweeps and not view.definition.is_search:
        resume = Advice("Finish the sweep.", format_study_command(view, "sweep"))
        return [] if view.sweeps[0]["is_finished"] else [resume]
    if view.winner is None:
        return advice or [Advice("Let the study run, then generate this page again.")]
    if view.confirmation_result is None and not view.winner.collapsed:
        text = "Retrain the finalists before quoting a score: the best search score is optimistic."
        advice.append(Advice(text, format_study_command(view, "confirm")))
    elif view.confirmation_result and view.is_confirmation_stale:
        tolerance = view.confirmation_result.get("within")
        within = ["--within", f"{tolerance['points']:g}"] if tolerance else []
        command = format_study_command(view, "confirm", *within)
        advice.append(Advice("Confirm again, with the new finalists.", command))
    advice_rules = [
        _advise_on_active_bounds,
        _advise_on_negligible_effects,
        _advise_on_early_only_effects,
        _advise_on_inconclusive_effects,
    ]
    if is_collapsed := bool(get_collapsed_stages(view.winner)):
        # Collapsed runs score alike for any hyperparameters, so more trials would not help.
        advice_rules = [_advise_on_active_bounds]
    advice += [
        *_advise_on_unequal_costs(view),
        *_advise_on_cheaper_model(view),
        *_advise_on_epochs(view),
    ]
    if not is_collapsed:
        advice += _advise_on_budget(view)
    for advice_rule in (*advice_rules, _advise_on_last_stage):
        advice += advice_rule(view.winner_view)
    # `export` rejects or skips a run whose last stage has collapsed.
    if any(stages[-1].collapsed for stages in view.winner_runs):
        return advice
    return [*advice, Advice("Export the model.", format_export_command(view))]


def _advise_on_unequal_costs(view: StudyView) -> Iterator[Advice]:
    studies = split_study(view.definition, view.history)
    highest = max((study.multiply_adds for study in studies), default=0.0)
    if labels := [
        study.variant.label
        for study in studies
        if not study.is_exhausted and study.multiply_adds < _MIN_COST_FRACTION * highest
    ]:
        yield Advice(
            f"{format_list(labels)} had under {_MIN_COST_FRACTION:.0%} of the training of the most "
            "expensive variant. Raise the budget: further configs go to those that have cost least."
        )


def _advise_on_cheaper_model(view: StudyView) -> Iterator[Advice]:
    cheaper = find_cheaper_trial(view.definition, view.history)
    has_tolerance = view.confirmation_result and view.confirmation_result.get("within")
    if cheaper and not (cheaper.collapsed or has_tolerance):
        best = view.ranked_trials[0]
        yield Advice(
            f"For a cheaper model, confirm with a tolerance: trial {cheaper.number} scored "
            f"{(best.value or 0) - (cheaper.value or 0):.2f} less than trial {best.number}, with "
            f"{format_trial_cost(view.definition, cheaper)}.",
            format_study_command(view, "confirm", "--within", str(SUGGESTED_SCORE_TOLERANCE)),
        )


def _advise_on_epochs(view: StudyView) -> Iterator[Advice]:
    """Yield the convergence warnings of the training run that `export` writes."""
    assert view.winner
    # A plug-in model need not be installed where its study is read.
    with suppress(UserError):
        member = build_member(view.definition, replace(view.winner, stages=view.winner_runs[0]))
        yield from map(Advice, member.list_convergence_warnings())


def _advise_on_budget(view: StudyView) -> Iterator[Advice]:
    config_count = count_finished_configs(view.history)
    winner_view = view.winner_view
    has_untried = count_finished_configs(winner_view.history) < winner_view.definition.space.size
    if has_untried and (gain := findings.estimate_late_gain(winner_view)):
        is_time_limited = make_scheduler(view.definition, view.budget).is_short_of_time(
            view.history
        )
        remedy = "a longer train_time" if is_time_limited else f"--trials {2 * config_count}"
        yield Advice(
            f"The search was still improving: its last {gain.config_count} config(s) gained "
            f"{format_with_interval(gain.points, gain.interval)}, more than the seed noise. "
            f"Resume it with {remedy}."
        )


def _advise_on_active_bounds(view: StudyView) -> Iterator[Advice]:
    assert view.winner
    extended, clauses = {}, []
    for name, is_upper in findings.find_active_bounds(view):
        if dimension := extend_range(view.definition, view.winner.params, name, is_upper=is_upper):
            extended[name] = dimension
            side, bound = ("top", dimension.high) if is_upper else ("bottom", dimension.low)
            clauses.append(f"at the {side} of the range of {name} (try as far as {bound:g})")
    if extended:
        yield Advice(
            f"The score still rises {', and '.join(clauses)}. Widen the search space, and "
            "warm-start from this study.",
            format_widening_command(view, extended),
        )


def _advise_on_negligible_effects(view: StudyView) -> Iterator[Advice]:
    for name in findings.find_negligible_hyperparameters(view):
        assert view.effects
        _, high = view.effects.by_hyperparameter[name].interval
        yield Advice(
            f"{name} made little difference: at most {high:.2f} over its range. Fix it at a cheap "
            "value, and spend the budget on the other hyperparameters."
        )


def _advise_on_early_only_effects(view: StudyView) -> Iterator[Advice]:
    for name, effect in findings.find_early_only_effects(view).items():
        worst, best = (format_value(effect.levels[i]) for i in effect.worst_and_best_indices)
        finished = _format_values(effect.dimension, findings.get_finished_values(view, name))
        first_rung = format_first_rung(view.definition, view.history)
        yield Advice(
            f"{name} affects early scores: at {first_rung}, {worst} is "
            f"{format_with_interval(effect.size, effect.interval)} behind {best}. Its effect on "
            f"the final score is uncertain. The training runs that finished had {finished}."
        )


def _format_values(dimension: Dimension, values: Sequence[Any]) -> str:
    if not values:
        return "it inactive"
    if len(values) == 1:
        return f"{format_value(values[0])} only"
    if dimension.choices:
        return ", ".join(map(format_value, values))
    return f"{format_value(min(values))} to {format_value(max(values))}"


def _advise_on_inconclusive_effects(view: StudyView) -> Iterator[Advice]:
    """Recommend a sweep of the hyperparameters whose effect on the final score is unknown."""
    assert view.winner
    conclusive = {
        *findings.find_significant_hyperparameters(view),
        *findings.find_negligible_hyperparameters(view),
        *(
            name
            for sweep in view.sweeps
            if sweep["trial"] == view.winner.number
            for name, curve in sweep["hyperparameters"].items()
            if curve["effect"] is not None
        ),
    }
    varied = [name for name, dimension in view.definition.space.items() if dimension.size > 1]
    if not (names := [name for name in varied if name not in conclusive]):
        return
    text = f"There are too few trials to tell whether {format_list(names, 'or')} matters."
    if not (active := [name for name in names if name in view.winner.params]):
        yield Advice(text)
        return
    options = [] if active == varied else [f"--over={name}" for name in active]
    text += f" A sweep measures that{_format_sweep_cost(view, active)}."
    yield Advice(text, format_study_command(view, "sweep", *options))


def _format_sweep_cost(view: StudyView, names: Sequence[str]) -> str:
    assert view.winner
    # A plug-in model need not be installed where its study is read.
    with suppress(UserError):
        options = SweepOptions(names)
        sweep = design_sweep(view.definition, view.winner.params, view.winner.number, options, [])
        seconds = estimate_seconds_from_trial(sweep, list_trainings(sweep, None), view.winner)
        return f", in about {format_duration(seconds)} of one worker for {options.seeds} seeds"
    return ""


def _advise_on_last_stage(view: StudyView) -> Iterator[Advice]:
    if drop := findings.estimate_score_drop(view):
        yield Advice(
            f"The score is {format_with_interval(drop.points, drop.interval)} higher after "
            f"{drop.stage} than after the last stage. Train the later stages for longer, or set "
            f'last_stage = "{drop.stage}".'
        )
