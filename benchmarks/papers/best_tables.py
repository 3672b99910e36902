"""The tables that compare our configs with published scores."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from benchmarks.papers.experiment import CASP, SEQUENCE_ONLY, WITH_PROFILES, Result
from pssp_opt.utils.tables import Rows, format_with_interval

LABELS = {
    "best-sequence": "best-sequence, strict",
    "best-esm": "best-esm, strict",
    "best-pssm": "best-pssm, strict",
    "pssm-papers-rule": "best-pssm, papers' rule",
}

Published = Mapping[str, Sequence[float]]
"""The published scores by measure, in the order of the test sets."""

_DLBLS_SS = {"q3": (84.06, 81.76, 81.28, 85.90), "q8": (73.95, 71.65, 70.54, 77.35)}
_OCLSTM = {"q3": (84.68, 82.36, 82.91, 84.21, 85.08)}
_NETSURFP = {"q3": (84.6, 85.6, 79.1), "q8": (71.1, 74.9, 66.9)}
_ESM_2 = {"q3": (87.18, 87.22, 82.43), "q8": (75.89, 77.68, 70.50)}
_PUBLISHED_WITH_PROFILES = {"DLBLS_SS paper": _DLBLS_SS, "OCLSTM paper, tuned on CASP10": _OCLSTM}
_PUBLISHED_SEQUENCE_ONLY = {"NetSurfP-3.0": _NETSURFP, "ESM-2 650M, published": _ESM_2}

_NETSURFP_SETS = SEQUENCE_ONLY.names[:3]


def compute_pooled_score(result: Result, names: Sequence[str], measure: str) -> float:
    sets = [result["test"][name] for name in names]
    return fmean(
        [test_set[measure] for test_set in sets], [test_set["residues"] for test_set in sets]
    )


def _format_title(name: str) -> str:
    return name.partition("_")[0].upper()


def _build_summary(
    results: Result, inputs: str, names: Sequence[str], baseline: str, *models: str
) -> Rows:
    yield (f"Q3, {inputs}", *map(_format_title, names))
    yield (
        baseline,
        *(_PUBLISHED_WITH_PROFILES | _PUBLISHED_SEQUENCE_ONLY)[baseline]["q3"][: len(names)],
    )
    for model in models:
        yield (LABELS[model], *(results[model]["test"][name]["q3"] for name in names))


def _build_profile_summary(results: Result) -> Rows:
    models = ("pssm-papers-rule", "best-pssm", "best-esm")
    return _build_summary(results, "with a profile", CASP.names, "DLBLS_SS paper", *models)


def _build_sequence_summary(results: Result) -> Rows:
    inputs = "from the sequence alone"
    return _build_summary(results, inputs, _NETSURFP_SETS, "NetSurfP-3.0", "best-sequence")


def _build_score_table(
    results: Result, names: Sequence[str], baselines: Mapping[str, Published], *models: str
) -> Rows:
    yield ("", "", *map(_format_title, names))
    for measure in ("q3", "q8"):
        for baseline, published in baselines.items():
            if scores := published.get(measure):
                yield (measure.upper(), baseline, *scores, *[None] * (len(names) - len(scores)))
        for model in models:
            sets = map(results[model]["test"].get, names)
            cells = (
                test_set and format_with_interval(test_set[measure], test_set["intervals"][measure])
                for test_set in sets
            )
            yield (measure.upper(), LABELS[model], *cells)


def _build_profile_table(results: Result) -> Rows:
    models = ("pssm-papers-rule", "best-pssm", "best-esm")
    return _build_score_table(results, WITH_PROFILES.names, _PUBLISHED_WITH_PROFILES, *models)


def get_scored_sequence_sets(results: Result) -> list[str]:
    """Return the sets of `SEQUENCE_ONLY` that have scores. The stored results lack `casp14`."""
    return [name for name in SEQUENCE_ONLY.names if name in results["best-sequence"]["test"]]


def _build_sequence_table(results: Result) -> Rows:
    return _build_score_table(
        results, get_scored_sequence_sets(results), _PUBLISHED_SEQUENCE_ONLY, "best-sequence"
    )


def _build_data_table(results: Result) -> Rows:
    yield ("", "Training chains", "Residues", "Validation chains")
    for model, label in LABELS.items():
        trained = results[model]
        sizes = (trained["data"][key] for key in ("train_chains", "train_residues", "valid_chains"))
        yield (label, *(f"{size:,}" for size in sizes))


def build_best_tables(results: Result) -> dict[str, Rows]:
    return {
        "profile-summary": _build_profile_summary(results),
        "sequence-summary": _build_sequence_summary(results),
        "profile-scores": _build_profile_table(results),
        "sequence-scores": _build_sequence_table(results),
        "trainings": _build_data_table(results),
    }
