"""The tables of the papers' comparisons, and of their claims."""

import statistics
from itertools import pairwise

from benchmarks.papers import claims
from benchmarks.papers.compared_models import FULL_DLBLS_SS, NAMES, TABLES
from benchmarks.papers.experiment import WITH_PROFILES, Result
from pssp_opt.search.seed_statistics import compute_mean_interval
from pssp_opt.utils.tables import Rows, format_hyperparameters, format_with_interval

_SETS = ("cullpdb25", *WITH_PROFILES.names)
_MEASURES = {"rivals": ("q3", "sov3", "q8", "sov8"), "oclstm": ("q3",), "window": ("q3",)}


def _format_score(scores: Result, measure: str) -> str:
    """Format a score and its interval to one decimal, as every interval is about a point wide."""
    low, high = scores["intervals"][measure]
    return f"{scores[measure]:.1f} [{low:.1f}, {high:.1f}]"


def _build_score_table(results: Result, table: str) -> Rows:
    yield ("", "", "CullPDB", *map(str.upper, WITH_PROFILES.names), "Pooled, over seeds")
    for measure in _MEASURES.get(table, ("q3", "q8")):
        for name, label in TABLES[table].items():
            cells = (_format_score(results[name]["test"][data], measure) for data in _SETS)
            seeds = claims.compute_pooled_seed_scores(results[name], measure)
            pooled = format_with_interval(statistics.fmean(seeds), compute_mean_interval(seeds))
            yield (measure.upper(), label, *cells, pooled)


def _build_search_table(results: Result) -> Rows:
    yield ("Model", "Configs", "Search, s", "Winner", "Parameters", "Training, s", "Validation")
    for name in NAMES:
        search, winner = results[name]["search"], results[name]["winner"]
        yield (
            name,
            len(search["trials"]),
            round(search["train_seconds"]),
            format_hyperparameters(winner["params"]),
            f"{winner['parameters']:,}",
            round(winner["train_seconds"]),
            format_with_interval(winner["mean"], winner["interval"]),
        )


def _build_claim_table(results: Result) -> Rows:
    yield ("Claim", "Paper's gap", "Ours, over chains", "Holm's p", "Ours, over seeds", "Here")
    for table, better, worse, papers_gap, measure in claims.CLAIMS:
        chains = claims.compute_gap_over_chains(results[f"compare-{table}"], better, worse, measure)
        seeds = claims.compute_gap_over_seeds(
            *(claims.compute_pooled_seed_scores(results[name], measure) for name in (better, worse))
        )
        yield (
            f"{TABLES[table][better]} beats {TABLES[table][worse]}",
            papers_gap,
            format_with_interval(chains.size, chains.interval),
            f"{chains.p:.3f}",
            format_with_interval(seeds.size, seeds.interval),
            claims.classify_claim(chains, seeds),
        )


def _build_stage_table(results: Result) -> Rows:
    yield ("Search", "Stage", "Complete trials", "Median gain", "Least", "Most")
    for name in (FULL_DLBLS_SS, "ablation-oclstm"):
        trials = [t["stages"] for t in results[name]["search"]["trials"] if t["value"] is not None]
        for before, stage in pairwise(trials[0]):
            gains = [scores[stage] - scores[before] for scores in trials]
            yield (name, stage, len(gains), statistics.median(gains), min(gains), max(gains))


def build_claim_tables(results: Result) -> dict[str, Rows]:
    return {table: _build_score_table(results, table) for table in TABLES} | {
        "searches": _build_search_table(results),
        "claims": _build_claim_table(results),
        "stages": _build_stage_table(results),
    }
