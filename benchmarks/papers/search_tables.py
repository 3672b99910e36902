"""The tables of our searches' finalists, and of the gain from a second seed."""

from benchmarks.papers.best_tables import compute_pooled_score, get_scored_sequence_sets
from benchmarks.papers.experiment import WITH_PROFILES, Result
from pssp_opt.utils.tables import Rows, format_value


def _build_finalist_table(study: Result) -> Rows:
    enqueued_trial = study["search"]["trials"][0]
    names = list(enqueued_trial["params"])
    yield ("", *(name.partition(".")[2] for name in names), "Validation Q8, by seed")
    labels = {enqueued_trial["number"]: "Enqueued", study["winner"]["trial"]: "Winner"}
    for finalist in study["finalists"]:
        cells = (format_value(finalist["params"][name]) for name in names)
        scores = ", ".join(f"{score:.2f}" for score in finalist["scores"])
        yield (labels.get(finalist["trial"], "Runner-up"), *cells, scores)


def _build_ensemble_table(results: Result) -> Rows:
    yield ("Strict rule", "Test sets", "Q3, one seed", "Q3, two", "Q8, one seed", "Q8, two")
    test_sets = {"pssm": WITH_PROFILES.names, "sequence": get_scored_sequence_sets(results)}
    for inputs, names in test_sets.items():
        scores = (
            compute_pooled_score(results[f"{kind}-{inputs}"], names, measure)
            for measure in ("q3", "q8")
            for kind in ("single", "best")
        )
        yield (f"best-{inputs}", len(names), *scores)


def build_search_tables(results: Result) -> dict[str, Rows]:
    return {
        "pssm-finalists": _build_finalist_table(results["search-pssm"]),
        "sequence-finalists": _build_finalist_table(results["search-sequence"]),
        "ensemble-gains": _build_ensemble_table(results),
    }
