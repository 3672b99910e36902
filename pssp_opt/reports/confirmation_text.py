"""Sentences and table rows for a confirmation result."""

from collections.abc import Mapping

from pssp_opt.cache.records import COLLAPSE_DESCRIPTION
from pssp_opt.database.confirmation_result import (
    ConfirmationResult,
    FinalistResult,
    ScoreTolerance,
    SeedScores,
)
from pssp_opt.metrics.family_messages import format_family_warning, format_interval_note
from pssp_opt.metrics.score_types import FullScores
from pssp_opt.metrics.scores import get_measure
from pssp_opt.reports.pareto_front import COST_TITLES, format_cost
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import History
from pssp_opt.search.pruners.rung_table import AshaOptions, format_fraction
from pssp_opt.utils.tables import format_hyperparameters, format_with_interval
from pssp_opt.utils.units import format_duration

# Timing noise: the training times of one network differ by less than this factor.
_MIN_TRAIN_TIME_RATIO = 1.25


def format_first_rung(definition: StudyDefinition, history: History) -> str:
    """Describe ASHA's first rung, as a fraction of the steps unless a stage has `patience`."""
    if any(stage.max_epochs for trial in history for stage in trial.stages):
        return "ASHA's first rung"
    fraction = AshaOptions.from_definition(definition).common_rungs[0]
    return f"{format_fraction(fraction)} of the steps"


def describe_confirmation(result: ConfirmationResult) -> list[str]:
    """Return sentences on the winner, and on tied, collapsed and failed finalists."""
    winner, objective = result["winner"], result["objective"].upper()
    finalists = result["finalists"]
    kind = f"{result['folds']}-fold cross-validated" if result["folds"] else "validation"
    direction = "overstated" if winner["overstated"] >= 0 else "understated"
    reference = "it"
    if result["folds"]:
        reference = f"those seeds' {winner['own_split_mean']:.2f} on the study's own split"
    sentences = [
        f"Trial {winner['trial']} wins, with a {kind} {objective} of "
        f"{format_with_interval(winner['mean'], winner['interval'])} over "
        f"{len(result['seeds'])} fresh seeds (mean and 95% interval).",
        f"Its search score, {winner['search_score']:.2f}, {direction} {reference} by "
        f"{abs(winner['overstated']):.2f}.",
    ]
    if tolerance := result.get("within"):
        sentences.append(_describe_score_tolerance(tolerance, winner["trial"]))
    if tied_numbers := result["tied"][1:]:
        (cheapest,) = (
            finalist for finalist in finalists if finalist["trial"] == result["cheapest"]
        )
        min_seconds = cheapest["train_seconds"] or 0
        max_seconds = max(
            finalist["train_seconds"] or 0 for finalist in finalists if finalist["tied"]
        )
        cost = (
            f"Of these {len(tied_numbers) + 1}, trial {cheapest['trial']} is the cheapest: it "
            f"trains in {format_duration(min_seconds)}."
            if max_seconds > _MIN_TRAIN_TIME_RATIO * min_seconds
            else "They take about equally long to train."
        )
        sentences.append(
            f"It cannot be told apart from trial{'s' * (len(tied_numbers) > 1)} "
            f"{', '.join(map(str, tied_numbers))}. {cost}"
        )
    failed = [
        finalist for finalist in finalists if (finalist["dropped"] or "").startswith("failed")
    ]
    collapsed = [finalist for finalist in finalists if finalist.get("collapsed")]
    sentences += [
        f"Trial {finalist['trial']} collapsed on seed(s) "
        f"{', '.join(map(str, finalist['collapsed']))}: there {COLLAPSE_DESCRIPTION}."
        for finalist in collapsed
    ]
    if winner.get("collapsed"):
        sentences.append("No finalist trains reliably. Try lower learning rates, or more epochs.")
    if failed:
        numbers = ", ".join(str(finalist["trial"]) for finalist in failed)
        sentences.append(f"Trial(s) {numbers} failed in retraining, and so were not compared.")
    elif not (tied_numbers or collapsed or tolerance) and len(finalists) > 1:
        sentences.append("It is clearly ahead of every other finalist.")
    return sentences


def _describe_score_tolerance(tolerance: ScoreTolerance, winner_number: int) -> str:
    within = f"within {tolerance['points']:g} of"
    if tolerance["best"] == winner_number:
        return f"It has the best mean, and no cheaper finalist is {within} it."
    winner_cost, best_cost = map(format_cost, tolerance["costs"])
    return (
        f"It is the cheapest finalist {within} the best, trial {tolerance['best']}, which leads it "
        f"by {format_with_interval(tolerance['gap'], tolerance['interval'])}, and in the search "
        f"cost {best_cost} {COST_TITLES[tolerance['cost']].lower()} against its {winner_cost}."
    )


def _classify_finalist(result: ConfirmationResult, finalist: FinalistResult) -> str:
    if finalist["trial"] == result["winner"]["trial"]:
        return "winner"
    if finalist["dropped"]:
        return finalist["dropped"]
    if tolerance := result.get("within"):
        best = (result["winner"]["mean"] or 0) + tolerance["gap"]
        return "costlier" if (finalist["mean"] or 0) >= best - tolerance["points"] else "behind"
    return "tied" if finalist["tied"] else "behind"


def build_finalist_rows(result: ConfirmationResult) -> list[tuple[object, ...]]:
    header = ("Trial", "Search", "Confirmed", "Seeds", "Training", "Result", "Hyperparameters")
    rows = [
        (
            finalist["trial"],
            finalist["search_score"],
            format_with_interval(finalist["mean"], finalist["interval"]),
            len(finalist["scores"]),
            finalist["train_seconds"] and format_duration(finalist["train_seconds"]),
            _classify_finalist(result, finalist),
            format_hyperparameters(finalist["params"]),
        )
        for finalist in result["finalists"]
    ]
    return [header, *rows]


def build_test_rows(result: ConfirmationResult) -> list[tuple[object, ...]]:
    """Return the table that `format_test_note` explains, or [] without a test set."""
    rows: list[tuple[object, ...]] = []
    for name, scores in result["test"].items():
        related, ensemble = scores.get("related", "not counted"), scores["ensemble"]
        rows += _build_metric_rows(name, related, scores, scores["seeds"], ensemble)
        if scores.get("related") and (unrelated := scores["unrelated"]):
            seeds, unrelated_ensemble = scores["unrelated_seeds"], ensemble["unrelated"]
            assert seeds
            assert unrelated_ensemble
            rows += _build_metric_rows(
                f"{name}, unrelated", 0, unrelated, seeds, unrelated_ensemble
            )
    header = ("Test set", "Chains", "Related", "Score", "Exported", "Mean of seeds", "Ensemble")
    return [header, *rows] if rows else []


def _build_metric_rows(
    label: str,
    related_count: object,
    exported: FullScores,
    seeds: Mapping[str, SeedScores],
    ensemble: FullScores,
) -> list[tuple[object, ...]]:
    return [
        (
            label,
            exported["chains"],
            related_count,
            metric.upper(),
            format_score_with_interval(exported, metric),
            format_with_interval(seed_scores["mean"], seed_scores["interval"]),
            format_score_with_interval(ensemble, metric),
        )
        for metric, seed_scores in seeds.items()
    ]


def format_score_with_interval(scores: FullScores, metric: str) -> str:
    return format_with_interval(scores[get_measure(metric)], scores["intervals"][metric])


def get_scores_by_row(result: ConfirmationResult) -> dict[str, FullScores]:
    """Return the exported seed's scores, keyed by the row labels of `build_test_rows`."""
    scores_by_row: dict[str, FullScores] = {}
    for name, scores in result["test"].items():
        scores_by_row[name] = scores
        if scores.get("related") and scores["unrelated"]:
            scores_by_row[f"{name}, unrelated"] = scores["unrelated"]
    return scores_by_row


def format_test_note(result: ConfirmationResult) -> str:
    tests = result["test"].values()
    note = (
        "Related chains have a duplicate or homologue in the training or validation data; where "
        "there are any, publish the unrelated rows. Exported is the one seed that `export` writes, "
        "and Ensemble the average of the seeds that `export --ensemble` writes. Mean of seeds has "
        f"its 95% interval over seeds. {format_interval_note(get_scores_by_row(result))}"
    )
    if not all("related" in scores for scores in tests):
        return f"{note} Run `confirm` again to count the related chains and resample families."
    if not all("families" in scores for scores in tests):
        return f"{note} Run `confirm` again to resample families."
    return note


def select_headline_test(result: ConfirmationResult) -> tuple[str, FullScores, str] | None:
    """Return the name, scores and note of the first test set that is not entirely related."""
    for name, scores in result["test"].items():
        published: FullScores = scores
        if "related" not in scores:
            note = "Its relatives in training are not counted; run `confirm` again."
        elif not scores["related"]:
            note = f"None of its {scores['chains']:,} chains has a relative in training."
        elif scores["unrelated"]:
            published = scores["unrelated"]
            excluded = f"{scores['related']:,} of its {scores['chains']:,} chains"
            note = f"It leaves out {excluded}, as relatives of training chains."
        else:
            continue
        return name, published, f"{note} {_format_sampling_unit(published)}"
    return None


def _format_sampling_unit(scores: FullScores) -> str:
    if "families" not in scores:
        return "Its interval treats related test chains as independent."
    if scores["families"] == 1:
        return "The scored chains are one family, so there is no interval."
    sentence = f"Its interval is over {scores['families']:,} families."
    return " ".join(filter(None, (sentence, format_family_warning("the set", scores))))
