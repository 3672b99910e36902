"""The methods paragraph's sentences on choosing the winner, the test sets and the metrics."""

from collections.abc import Iterator, Mapping

from pssp_opt.cache.records import COLLAPSE_DESCRIPTION
from pssp_opt.database.confirmation_result import ConfirmationResult
from pssp_opt.database.refits import RefitRecord
from pssp_opt.metrics.family_messages import format_family_count, format_family_warning
from pssp_opt.metrics.score_types import FullScores
from pssp_opt.metrics.uncertainty import N_RESAMPLES
from pssp_opt.reports.collapse import get_collapsed_stages
from pssp_opt.reports.paper.citations import cite
from pssp_opt.reports.paper.data_and_model import HIT, PHMMER, describe_training
from pssp_opt.reports.paper.formatting import (
    format_count,
    format_count_with_verb,
    format_list,
    sanitize_names,
    sanitize_test_names,
)
from pssp_opt.reports.study_view import StudyView


def describe_scoring(view: StudyView) -> Iterator[str]:
    assert view.winner
    if view.confirmation_result:
        yield from _describe_confirmation(view.confirmation_result)
        if view.is_confirmation_stale:
            yield "The search later found a higher score, which was not confirmed."
    else:
        yield (
            f"The highest-scoring configuration had a validation {view.objective} of "
            f"{view.winner.value:.2f}. It was not retrained with other seeds, so this score is "
            "optimistic."
        )
    if (
        view.confirmation_result["winner"].get("collapsed")
        if view.confirmation_result
        else view.winner.collapsed
    ):
        yield f"In at least one run, that configuration collapsed: {COLLAPSE_DESCRIPTION}."
    elif stages := get_collapsed_stages(view.winner):
        yield (
            f"In the search, {format_list(stages)} of that configuration collapsed: "
            f"{COLLAPSE_DESCRIPTION}."
        )
    yield from describe_training(view.winner_view)
    if view.confirmation_result and view.confirmation_result["test"]:
        yield from _describe_test_sets(view.confirmation_result)
    elif not any(sweep["test_sets"] for sweep in view.sweeps):
        yield "The study scored no test set."
    yield from (_format_refit(view, refit) for refit in view.refits)
    yield describe_metrics(view)


def _format_refit(view: StudyView, refit: RefitRecord) -> str:
    assert view.winner
    data = view.metadata.data
    config = "The selected configuration"
    if refit.trial_number != view.winner.number:
        config = f"The configuration of trial {refit.trial_number}, which was not selected,"
    seeds = f"with seed {refit.seeds[0]}"
    if refit.seeds[1:]:
        seeds = f"as an ensemble of seeds {format_list(refit.seeds)}"
    scoring = "was not scored on a test set"
    if refit.test_sets:
        scoring = (
            f"was scored separately on {format_list(sanitize_names(refit.test_sets).values())}"
        )
    return (
        f"{config} was then refitted {seeds} on all "
        f"{data['train_chains'] + data['valid_chains']:,} training and validation chains, each "
        f"stage stopping at its earlier best epoch; this refit has no validation score, and "
        f"{scoring}."
    )


def _describe_confirmation(result: ConfirmationResult) -> Iterator[str]:
    finalists, seeds, winner = result["finalists"], result["seeds"], result["winner"]
    subject = f"{len(finalists)} finalists were" if finalists[1:] else "one configuration was"
    yield (
        f"After the search, {subject} retrained with {format_count(len(seeds), 'fresh seed')} "
        f"({seeds[0]} to {seeds[-1]})"
        + f", each in {result['folds']}-fold cross-validation over the training and validation "
        "chains, with every family of related chains kept in one fold" * bool(result["folds"]) + "."
    )
    if dropped_count := sum(bool(finalist["dropped"]) for finalist in finalists):
        yield (
            f"Of the finalists, {format_count_with_verb(dropped_count)} dropped for scoring "
            "significantly lower, failing to train or predicting only one state."
        )
    among = " of the rest" * bool(dropped_count)
    kind = "cross-validated" if result["folds"] else "validation"
    metric, score = f"mean {kind} {result['objective'].upper()}", f"{winner['mean']:.2f}"
    if interval := winner["interval"]:
        score += (
            f" (95% interval over seeds {interval[0]:.2f} to {interval[1]:.2f}, by Student's t"
            + ", with its lower end widened for the selection" * (len(finalists) > 1)
            + ")"
        )
    if finalists[1:] and (tolerance := result.get("within")):
        points = tolerance["points"]
        gap = f", {tolerance['gap']:.2f} below the highest" * (tolerance["best"] != winner["trial"])
        yield (
            f"We selected the cheapest one{among} whose {metric} was within {points:g} "
            f"point{'s' * (points != 1)} of the highest; its mean was {score}{gap}."
        )
    elif finalists[1:]:
        yield f"We selected the one{among} with the highest {metric}, {score}."
    else:
        yield f"Its {metric} was {score}."
    if tied_count := len(result["tied"]) - 1:
        others = format_count(tied_count, "other")
        yield f"A test paired by seed could not distinguish it from {others}."


def _describe_test_sets(result: ConfirmationResult) -> Iterator[str]:
    tests = sanitize_test_names(result)["test"]
    sets = (f"{name} ({_format_set_size(scores)})" for name, scores in tests.items())
    yield (
        f"After its selection, the configuration, trained on the training chains alone, was scored "
        f"on the test set{'s' * (len(tests) > 1)} {format_list(sets)}."
    )
    related = {name: scores.get("related") for name, scores in tests.items()}
    relative = f"a duplicate or a {PHMMER} {HIT} among the training and validation chains"
    if None in related.values():
        yield "The test chains' relatives among the training chains were not counted."
    elif counts := [f"{count:,} in {name}" for name, count in related.items() if count]:
        has_unrelated = all(scores["unrelated"] for scores in tests.values())
        suffix = "; scores were also computed without them" * has_unrelated
        yield f"Test chains with {relative} numbered {format_list(counts)}{suffix}."
    else:
        yield f"No test chain had {relative}."
    yield from _describe_intervals(tests)


def _format_set_size(scores: FullScores) -> str:
    has_families = "families" in scores
    return format_family_count(scores) if has_families else format_count(scores["chains"], "chain")


def _describe_intervals(tests: Mapping[str, FullScores]) -> Iterator[str]:
    by_chain = [name for name, scores in tests.items() if "families" not in scores]
    if len(by_chain) < len(tests):
        yield (
            "The 95% intervals of a model's test scores use the standard error of "
            f"{N_RESAMPLES:,} bootstrap resamples of whole families, and Student's t for the "
            "effective number of families; test chains were one family if sequence similarity or "
            "the dataset's own grouping linked them."
        )
    if by_chain:
        yield (
            f"On {format_list(by_chain)}, the 95% intervals come from {N_RESAMPLES:,} bootstrap "
            "resamples of the chains, widened by Student's t, and treat related chains as "
            "independent."
        )
    yield from filter(None, map(format_family_warning, tests, tests.values()))


def describe_metrics(view: StudyView) -> str:
    tests = view.confirmation_result["test"].values() if view.confirmation_result else ()
    used = {view.objective, *(name.upper() for scores in tests for name in scores["seeds"])}
    used |= {"Q3", f"Q{view.definition.task.states}"} if view.sweeps else set()
    clauses = []
    for prefix, meaning in (
        ("Q", "the percentage of labelled residues that are predicted correctly"),
        ("SOV", f"the segment overlap SOV'99{cite('zemla1999modified')}, averaged over chains"),
    ):
        if names := sorted(name for name in used if name.startswith(prefix)):
            clauses.append(f"{format_list(names)} {'are' if names[1:] else 'is'} {meaning}")
    if view.definition.task.states == 8 and used & {"Q3", "SOV3"}:
        clauses.append("for three states, the probabilities of HGI, EB and the rest were summed")
    return "; ".join(clauses) + "."
