"""The tables and sentences of a study's sweeps."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from pssp_opt.reports.paper.formatting import format_count, format_count_with_verb, format_list
from pssp_opt.sweeps.results import Curve, HyperparameterResult, SweepResult, label_datasets
from pssp_opt.utils.tables import format_value, format_with_interval, to_single_line

EFFECT_NOTE = (
    "An effect is the best value's mean score minus the worst's. Its 95% interval is paired by "
    "seed, and corrected for all of the sweep's comparisons. Tied values are not significantly "
    "below the best; the cheapest has its difference from the best in parentheses."
)


def iter_curves(sweeps: Sequence[SweepResult]) -> Iterator[tuple[str, HyperparameterResult]]:
    for sweep in sweeps:
        yield from sweep["hyperparameters"].items()


def build_effect_rows(sweeps: Sequence[SweepResult]) -> list[tuple[object, ...]]:
    """Return a header and a row for each hyperparameter, largest effect first, or else nothing."""
    rows: list[tuple[object, ...]] = [
        (
            name,
            len(curve["seeds"]),
            format_with_interval(curve["effect"], curve["effect_interval"]),
            _format_significance(curve),
            None if curve["best"] is None else format_value(curve["best"]),
            "all"
            if curve["tied"] == curve["values"]
            else ", ".join(map(format_value, curve["tied"])),
            _format_cheapest(curve),
        )
        for name, curve in sorted(iter_curves(sweeps), key=lambda item: -(item[1]["effect"] or 0))
    ]
    header = ("Hyperparameter", "Seeds", "Effect", "Significant", "Best", "Tied", "Cheapest tied")
    return [header, *rows] if rows else []


def _format_significance(curve: HyperparameterResult) -> str:
    if curve["is_conclusive"]:
        return "yes" if curve["is_significant"] else "no"
    return "untested" if curve["effect"] is None else "inconclusive"


def _format_cheapest(curve: HyperparameterResult) -> str | None:
    """Format the cheapest tied value, with the difference of its mean from the best's."""
    means = dict(zip(curve["values"], curve["means"], strict=True))
    if curve["cheapest"] is None:
        return None
    difference = (means[curve["cheapest"]] or 0) - (means[curve["best"]] or 0)
    return f"{format_value(curve['cheapest'])} ({difference:+.2f})"


def build_curve_rows(sweeps: Sequence[SweepResult]) -> list[tuple[object, ...]]:
    """Return a header and a row for each value, with a column for each dataset and metric."""
    columns = {name: _get_curves_by_label(curve) for name, curve in iter_curves(sweeps)}
    labels = list(dict.fromkeys(label for curves in columns.values() for label in curves))

    def format_point(curve: Curve | None, index: int) -> str | None:
        return curve and format_with_interval(curve["means"][index], curve["intervals"][index])

    rows: list[tuple[object, ...]] = [
        (
            "" if index else name,
            format_value(value),
            *(format_point(columns[name].get(label), index) for label in labels),
        )
        for name, curve in iter_curves(sweeps)
        for index, value in enumerate(curve["values"])
    ]
    return [("Hyperparameter", "Value", *labels), *rows] if rows else []


def _get_curves_by_label(result: HyperparameterResult) -> dict[str, Curve]:
    by_data = label_datasets(result).items()
    return {f"{data} {m.upper()}": curve for data, curves in by_data for m, curve in curves.items()}


def format_center(sweep: SweepResult) -> str:
    """Name the config that the sweep varies."""
    return "the file's config" if sweep["trial"] is None else f"trial {sweep['trial']}"


def describe_sweeps(sweeps: Sequence[SweepResult]) -> list[str]:
    """Return a sentence on which hyperparameters matter, followed by the caveats."""
    curves = dict(iter_curves(sweeps))
    if not curves:
        return ["The sweep has not finished its first seeds."] if sweeps else []
    significant = [name for name, curve in curves.items() if curve["is_significant"]]
    others = [k for k, c in curves.items() if c["is_conclusive"] and not c["is_significant"]]
    clauses = [f"an effect of {format_list(significant)}"] if significant else []
    clauses += [f"no significant effect of {format_list(others, 'or')}"] if others else []
    finding = f"Around {format_center(sweeps[0])}, the sweep found {', and '.join(clauses)}."
    return [finding] * bool(clauses) + describe_caveats(sweeps)


def describe_caveats(sweeps: Sequence[SweepResult]) -> list[str]:
    """Return sentences on better values, on what is not tested, and on the test sets."""
    sentences = []
    for sweep in sweeps:
        for name, curve in sweep["hyperparameters"].items():
            if curve["effect"] is not None and not curve["is_conclusive"]:
                sentences.append(f"{len(curve['seeds'])} seeds are too few to test {name}.")
            value = sweep["params"].get(name)
            if value in get_untied_values(curve):
                sentences.append(
                    f"{name} scores significantly higher at {format_value(curve['best'])} than at "
                    f"{format_value(value)}, its value in {format_center(sweep)}."
                )
        sentences += describe_omissions(sweep)
        reasons = Counter(to_single_line(run["reason"]) for run in sweep["failures"])
        sentences += [
            f"{format_count(count, 'run')} failed: {reason.rstrip('.')}."
            for reason, count in reasons.items()
        ]
        sentences += [
            f"The test curves of {name} affect no conclusion. They use {size['chains']:,} chains, "
            f"and omit {size['related']:,} with a relative in training."
            for name, size in sweep["test_sets"].items()
        ]
        if not sweep["is_finished"]:
            sentences.append(f"{sweep['sweep']} is unfinished.")
    return list(dict.fromkeys(sentences))


def get_untied_values(curve: HyperparameterResult) -> list[Any]:
    """Return the tested values that are significantly below the best."""
    scored = (
        v for v, mean in zip(curve["values"], curve["means"], strict=True) if mean is not None
    )
    return [value for value in scored if value not in (*curve["tied"], *curve["unstable"])]


def describe_omissions(sweep: SweepResult) -> list[str]:
    """Return sentences on the curves that are averaged, and on the values that are not tested."""
    sentences, has_gaps = [], bool(sweep["failures"] or sweep["untrained_configs"])
    if count := sweep["untrained_configs"]:
        sentences.append(f"Of the configs, {format_count_with_verb(count)} invalid or too large.")
    for name, curve in sweep["hyperparameters"].items():
        if other := curve["averaged_over"]:
            suffix = " at which all of its values have scores" * has_gaps
            sentences.append(f"The curve of {name} is the mean over the values of {other}{suffix}.")
        pairs = zip(curve["values"], curve["means"], strict=True)
        for values, cause in (
            ([value for value, mean in pairs if mean is None], "a run has no score"),
            (curve["unstable"], "its score is unstable over seeds"),
        ):
            if values:
                listed = format_list(map(format_value, values), "or")
                sentences.append(f"{name} is not tested at {listed}, where {cause}.")
    return sentences
