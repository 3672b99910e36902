"""Ranking the finalists of a finished confirmation, on validation data alone."""

import math
import statistics

from pssp_opt.database.confirmation_result import (
    FinalistCosts,
    FinalistResult,
    Ranking,
    ScoreTolerance,
)
from pssp_opt.search import seed_statistics
from pssp_opt.search.confirmation import Confirmation, find_collapsed_seeds, list_study_split_runs
from pssp_opt.search.history import History, Outcome
from pssp_opt.utils.errors import StudyFailed


def rank_finalists(definition: Confirmation, history: History) -> Ranking:
    """Return each finalist's statistics over its seeds, with the winner first."""
    scores, selection = definition.collect_scores(history), definition.compute_selection(history)
    runs = [] if selection.winner is None else list_study_split_runs(history, selection.winner)
    if not runs:
        reason = [trial.reason for trial in history if trial.outcome == Outcome.FAILED][-1]
        raise StudyFailed(f"every finalist failed to retrain. The last failure: {reason}")
    # With a score tolerance nothing ties: each other finalist costs more or scores too low.
    has_no_tolerance = definition.within is None
    tied = (
        seed_statistics.find_tied_finalists(scores, selection)
        if has_no_tolerance
        else [selection.winner]
    )
    finalists: list[FinalistResult] = []
    for finalist in definition.finalists:
        number = finalist.trial
        values = [value for value in scores[number] if not math.isnan(value)]
        candidate_count = len(scores) if number == selection.winner else 1
        finalists.append(
            {
                "trial": number,
                "params": finalist.params,
                "search_score": finalist.search_score,
                "scores": values,
                "mean": statistics.fmean(values) if values else None,
                "interval": seed_statistics.compute_mean_interval(values, candidate_count),
                "dropped": selection.dropped.get(number),
                "tied": number in tied,
                "collapsed": find_collapsed_seeds(history).get(number, []),
                **_summarize_costs(history, number),
            }
        )
    finalists.sort(key=lambda entry: (entry["trial"] != selection.winner, -(entry["mean"] or 0)))
    study_split_mean = statistics.fmean(trial.value or 0 for trial in runs)
    tied_finalists = [entry for entry in finalists if entry["tied"]]
    return {
        "objective": definition.task.objective,
        "seeds": list(definition.seeds),
        "folds": len(definition.fold_digests) or None,
        "winner": {
            **finalists[0],
            "own_split_mean": study_split_mean,
            "overstated": finalists[0]["search_score"] - study_split_mean,
        },
        "best_search_score": max(
            definition.best_score or 0, *(entry["search_score"] for entry in finalists)
        ),
        "tied": [entry["trial"] for entry in tied_finalists],
        "cheapest": min(tied_finalists, key=lambda entry: entry["train_seconds"] or 0)["trial"],
        "finalists": finalists,
        "within": _summarize_score_tolerance(definition, finalists),
    }


def _summarize_score_tolerance(
    definition: Confirmation, finalists: list[FinalistResult]
) -> ScoreTolerance | None:
    """Compare the winner with the best-scoring finalist, if `within` is set."""
    if definition.within is None or definition.cost_name is None:
        return None
    winner = finalists[0]
    best = max(
        (entry for entry in finalists if not entry["dropped"]), key=lambda entry: entry["mean"] or 0
    )
    costs = {entry.trial: entry.cost or 0 for entry in definition.finalists}
    return {
        "points": definition.within,
        "best": best["trial"],
        "gap": (best["mean"] or 0) - (winner["mean"] or 0),
        "interval": seed_statistics.compute_difference_interval(best["scores"], winner["scores"]),
        "cost": definition.cost_name,
        "costs": [costs[winner["trial"]], costs[best["trial"]]],
    }


def _summarize_costs(history: History, number: int) -> FinalistCosts:
    """Return the size and the median timings of the finalist with trial `number`."""
    runs = [
        trial
        for trial in history
        if trial.params["trial"] == number and trial.outcome == Outcome.COMPLETE
    ]
    if not runs:
        return {"train_seconds": None, "parameters": None, "predict_ms": None}
    # Folds are smaller than the study's own split, on which only the winner may have trained.
    comparable_runs = [trial for trial in runs if trial.params["fold"]] or runs
    timings = [trial.predict_ms for trial in runs if trial.predict_ms is not None]
    return {
        "train_seconds": statistics.median(trial.train_seconds for trial in comparable_runs),
        "parameters": runs[0].parameters,
        "predict_ms": statistics.median(timings) if timings else None,
    }
