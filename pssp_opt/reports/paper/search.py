"""The methods paragraph's sentences on the search: its space, sampler, pruner and budget."""

from collections import Counter
from collections.abc import Iterator

import optuna

from pssp_opt.config.task import remove_choices
from pssp_opt.config.toml_parsing import Table
from pssp_opt.reports.paper.citations import cite
from pssp_opt.reports.paper.formatting import (
    format_count,
    format_count_with_verb,
    format_list,
    format_paper_value,
    format_range,
    sanitize_name,
)
from pssp_opt.reports.pareto_front import format_trial_cost
from pssp_opt.reports.study_view import StudyView
from pssp_opt.reports.variants import describe_variants
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import History, Outcome, list_latest_trials
from pssp_opt.search.pareto import compute_pareto_front
from pssp_opt.search.pruners.rung_table import AshaOptions, format_fraction, get_rung_scores
from pssp_opt.search.warm_start import compute_transferred_scores
from pssp_opt.utils.units import format_duration

_ROUNDING_SECONDS = 0.05
_GP = "by Gaussian-process Bayesian optimisation"
_PROPOSERS = {
    "queue": "manually",
    "warm start": "from the best of an earlier search",
    "prior": "as pssp-opt's prior guess at the best",
    "near prior": "at random near the prior guess",
    "best so far": "by combining the best stages so far",
    "random": "at random",
    "grid": "from a grid",
    "gp": f"{_GP} with expected improvement{cite('ament2023unexpected')}",
    "tpe": f"by a tree-structured Parzen estimator{cite('bergstra2011algorithms')}",
}
"""The phrase for each value of `Trial.proposed_by`."""
_HALVING = f"successive halving{cite('li2020system')}"
_PRUNERS = {
    "halving": f"By a variant of {_HALVING}, a training run outside the best third after an epoch "
    "was pruned, unless its learning curve could still reach the best.",
    "median": "A training run was pruned if it scored below the median at the same epoch.",
    "none": "No pruner was used.",
}
_OPTUNA_CITATIONS = {
    "TPESampler": cite("bergstra2011algorithms"),
    "CmaEsSampler": cite("hansen2016cma"),
    "NSGAIISampler": cite("deb2002fast"),
    "SuccessiveHalvingPruner": cite("li2020system"),
    "HyperbandPruner": cite("li2018hyperband"),
}
_COSTS = {
    "parameters": "the number of parameters",
    "predict_ms": "the time to predict",
    "train_seconds": "the training time",
}
_OUTCOMES = {
    Outcome.COMPLETE: "trained to the end",
    Outcome.PRUNED: "pruned",
    Outcome.PAUSED: "left paused",
    Outcome.FAILED: "lost to a failure",
}


def describe_search(view: StudyView) -> Iterator[str]:
    definition = view.definition
    ranges = (f"{name} ({format_range(dimension)})" for name, dimension in definition.space.items())
    yield (
        f"We searched {format_list(ranges)} with pssp-opt, which builds on "
        f"Optuna{cite('akiba2019optuna')}, to maximise the validation {view.objective}"
        + (f" and minimise {_COSTS[definition.cost]}." if definition.cost else ".")
    )
    if view.metadata.inherited:
        yield "Unspecified hyperparameters came from the best trial of an earlier search."
    if any(map(_has_warm_start_observations, view.variant_views.values() or [view])):
        yield "The sampler was warm-started with scores from an earlier search."
    if constraints := _describe_constraints(definition):
        yield f"Models were limited to {format_list(constraints)}."
    yield _describe_proposals(view)
    if definition.variants:
        yield (
            "Each combination of model and inputs had a search of its own on the same chains, and "
            "the next training went to the one that had used the fewest multiply-adds, not "
            "counting those of any language model."
        )
    if remove_choices(definition.space):
        yield from _describe_pruner(view)
    yield from _describe_budget(view)
    yield from describe_variants(definition, view.history)
    if definition.cost:
        trials = compute_pareto_front(definition, view.history)
        points = [
            f"{trial.value:.2f} with {format_trial_cost(definition, trial)}" for trial in trials
        ]
        extent = f"from {points[0]} to {points[-1]}" if points[1:] else points[0]
        size = format_count(len(trials), "configuration")
        yield f"The Pareto front held {size}, scoring {extent}."


def _has_warm_start_observations(view: StudyView) -> bool:
    """Return whether the sampler used an earlier study's scores.

    ASHA and Optuna's samplers receive only the earlier study's best configs.
    """
    transferred = view.definition.pruner != "race" and compute_transferred_scores(
        view.definition, view.history
    )
    return bool(transferred) and any(trial.proposed_by in ("gp", "tpe") for trial in view.history)


def _describe_constraints(definition: StudyDefinition) -> list[str]:
    constraints = []
    if definition.max_parameters:
        constraints.append(f"{definition.max_parameters:,} parameters")
    if definition.max_predict_ms:
        constraints.append(f"{definition.max_predict_ms:g} ms to predict 1,000 residues")
    return constraints


def _describe_proposals(view: StudyView) -> str:
    """Count the configs by proposer, since a short search may never use its named sampler."""
    proposers = Counter(
        _describe_proposer(view.definition, t.proposed_by) for t in list_latest_trials(view.history)
    )
    tried = f"The search tried {format_count(proposers.total(), 'configuration')}"
    if len(proposers) == 1:
        return f"{tried}, chosen {next(iter(proposers))}."
    (first, first_count), *others = proposers.items()
    counts = [
        f"{format_count_with_verb(first_count)} chosen {first}",
        *(f"{count:,} {proposer}" for proposer, count in others),
    ]
    return f"{tried}: {format_list(counts)}."


def _describe_proposer(definition: StudyDefinition, proposed_by: str) -> str:
    if proposed_by == "random" and definition.pruner == "race":
        return "at random or from a Halton sequence"
    if proposed_by == "gp" and definition.cost:
        return _GP
    if proposed_by in _PROPOSERS:
        return _PROPOSERS[proposed_by]
    if proposed_by.startswith("near "):
        proposer = _describe_proposer(definition, proposed_by.removeprefix("near "))
        return f"near a proposal made {proposer}"
    return f"by {_describe_component('sampler', definition.sampler, definition.sampler_options)}"


def _describe_pruner(view: StudyView) -> Iterator[str]:
    definition = view.definition
    if definition.pruner == "race":
        yield from _describe_asha(definition, view.history)
    elif definition.pruner in _PRUNERS:
        yield _PRUNERS[definition.pruner]
    else:
        pruner = _describe_component("pruner", definition.pruner, definition.pruner_options)
        yield f"After each epoch, {pruner} decided whether to prune the training run."
    if definition.cost and definition.pruner != "none":
        yield "A training run was compared only with others of about its own cost or less."


def _describe_asha(definition: StudyDefinition, history: History) -> Iterator[str]:
    options = AshaOptions.from_definition(definition)
    records = [record for trial in history for record in trial.stages if record.early_scores]
    # Only a long training run is evaluated at the lowest rungs.
    used = set(options.common_rungs).union(*(get_rung_scores(r, options.rungs) for r in records))
    rungs = format_list([format_fraction(rung) for rung in options.rungs if rung in used])
    # A stage with `patience` has no fixed step count, so its rungs are fractions of an epoch count.
    length = "their steps"
    if epoch_counts := sorted({record.reference_epochs for record in records if record.max_epochs}):
        epochs = f"{format_list(list(map(str, epoch_counts)), 'or')} epochs"
        is_mixed = not all(record.max_epochs for record in records)
        length = f"{length} or, with early stopping, of {epochs}" if is_mixed else epochs
    yield (
        f"Training was allocated, stage by stage, by a variant of asynchronous {_HALVING}, or "
        f"ASHA, with promotion and a reduction factor of {options.reduction_factor}: training runs "
        f"were compared after {rungs} of {length}, about the best 1/{options.reduction_factor} by "
        "predicted final score were promoted, and the rest were paused."
    )
    # Earlier releases could pause the prior under a small time budget.
    proposers = {trial.proposed_by for trial in history}
    proposers -= {trial.proposed_by for trial in history if trial.outcome == Outcome.PAUSED}
    always_promoted = {"queue": "manually chosen configurations", "prior": "the prior guess"}
    if exempt := [phrase for name, phrase in always_promoted.items() if name in proposers]:
        yield f"This did not apply to {format_list(exempt, 'or')}."


def _describe_component(kind: str, name: str, options: Table) -> str:
    """Describe a sampler or pruner, redacting a plug-in's string options, which may be secret."""
    is_from_optuna = name in getattr(optuna, f"{kind}s").__all__
    assignments = []
    for key, value in options.items():
        # A wrapped sampler or pruner is a table with its name.
        value = value.get("name") if isinstance(value, dict) else value
        is_public = isinstance(value, int | float) or (is_from_optuna and isinstance(value, str))
        assignments.append(
            f"{sanitize_name(key)} = {format_paper_value(value) if is_public else '...'}"
        )
    title = f"Optuna's {name}" if is_from_optuna else f"the {kind} {sanitize_name(name)}"
    return (
        title + f" ({', '.join(assignments)})" * bool(assignments) + _OPTUNA_CITATIONS.get(name, "")
    )


def _describe_budget(view: StudyView) -> Iterator[str]:
    configs = list_latest_trials(view.history)
    counts = Counter(_OUTCOMES.get(trial.outcome, "unfinished") for trial in configs)
    outcomes = (outcome for outcome in (*_OUTCOMES.values(), "unfinished") if outcome in counts)
    clauses = (f"{format_count_with_verb(counts[outcome])} {outcome}" for outcome in outcomes)
    yield f"Of the configurations, {format_list(clauses)}."
    spent = f"{format_duration(view.trained_seconds)} of training, summed over workers"
    limits = [format_duration(view.budget.seconds)] if view.budget.seconds else []
    # Only the latest run's budget is stored, and it may have been lower than an earlier one's.
    if view.budget.trials >= len(configs):
        limits.insert(0, format_count(view.budget.trials, "configuration"))
    budget = f", against a budget of {format_list(limits, 'or')}" if limits else ""
    yield f"The search took {spent}{budget}; its random seed was {view.definition.task.seed}."
    if view.reused_seconds > _ROUNDING_SECONDS:
        yield (
            f"It also reused stages that earlier runs had trained in "
            f"{format_duration(view.reused_seconds)}"
            f"{', which counted towards that budget' * bool(view.budget.seconds)}."
        )
