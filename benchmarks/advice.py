"""Measure how often the report's importances and advice are wrong, on simulated studies."""

import argparse
import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from benchmarks.simulated_studies import (
    SHAPES,
    SPACES,
    GroundTruth,
    load_builtin_definition,
    simulate_confirmation,
    simulate_search,
)
from pssp_opt.reports.advice import findings
from pssp_opt.reports.study_view import StudyView
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.space.search_space import Dimension
from pssp_opt.utils.tables import format_text_table

CLAIMS = (
    "matters",
    "affects early scores",
    "fix it",
    "widen",
    "still improving",
    "later stages lose",
)
_RATES = {
    "Effect found": ("found", "with an effect"),
    "or early": ("named", "with an effect"),
    "Interval covers": ("covered", "intervals"),
    "Slow start matters": ("only slow, but matters", "only slow"),
}


def count_claims(truth: GroundTruth, view: StudyView) -> Counter[str]:
    """Count the claims and errors of one study's report, and whether it found the effect."""
    clear, gain = findings.find_significant_hyperparameters(view), findings.estimate_late_gain(view)
    early = findings.find_early_only_effects(view)
    slow = truth.rung_bias.slow_hyperparameter if truth.rung_bias.lag else None
    errors = {
        "affects early scores": [name != slow and not truth.get_effect(name) for name in early],
        "matters": [not truth.get_effect(name) for name in clear],
        "fix it": [
            truth.get_effect(name) > 0 for name in findings.find_negligible_hyperparameters(view)
        ],
        "widen": [
            not truth.is_best_at_bound(counts, is_upper=top)
            for counts, top in findings.find_active_bounds(view)
        ],
        "still improving": [
            _compute_true_gain(truth, view, gain.config_count) <= truth.seed_deviation
        ]
        if gain
        else [],
        "later stages lose": [True] if findings.estimate_score_drop(view) else [],
    }
    has_effect = truth.shape not in ("none", "faint")
    counts = Counter({"studies": 1, "with an effect": int(has_effect)})
    for claim in CLAIMS:
        counts.update({claim: bool(errors[claim]), f"{claim}, wrongly": any(errors[claim])})
    counts["found"] = int(has_effect and truth.hyperparameter in clear)
    counts["named"] = int(has_effect and truth.hyperparameter in (*clear, *early))
    if slow and not truth.get_effect(slow) and view.paused_trials:
        counts.update({"only slow": 1, "only slow, but matters": slow in clear})
    for name, effect in view.effects.by_hyperparameter.items() if view.effects else ():
        if truth.get_effect(name):
            gains = [truth.compute_gain({name: level}) for level in effect.levels]
            low, high = effect.interval
            counts.update({"intervals": 1, "covered": low <= max(gains) - min(gains) <= high})
    return counts


def _compute_true_gain(truth: GroundTruth, view: StudyView, late_config_count: int) -> float:
    early = [
        attempt
        for attempt in findings.get_counted_configs(view)[:-late_config_count]
        if attempt.value is not None
    ]
    return truth.compute_gain(view.ranked_trials[0].params) - max(
        truth.compute_gain(a.params) for a in early
    )


def _reduce_to_grid(definition: StudyDefinition, value_count: int) -> StudyDefinition:
    """Return a grid search over `value_count` values of the first integer hyperparameter."""
    name, low = next((name, d.low) for name, d in definition.space.items() if d.step and d.low >= 1)
    dimensions = {name: Dimension(low=low, high=low * value_count, step=low)}
    return replace(
        definition, dimensions=dimensions, sampler="grid", nested={}, queue=[], prior=None
    )


def simulate_study(
    space: str, shape: str, seed: int, pruner: str, trial_count: int = 20, *, is_grid: bool = False
) -> tuple[Counter[str], ...]:
    """Return the counts of one study, before and after `confirm --top 3 --seeds 3`."""
    definition = load_builtin_definition(space, pruner)
    if is_grid:
        definition = _reduce_to_grid(definition, trial_count)
    truth = GroundTruth.sample(definition, shape, seed)
    view = simulate_search(truth, trial_count)
    return count_claims(truth, view), count_claims(truth, simulate_confirmation(truth, view))


def format_counts(groups: dict[str, Counter[str]]) -> str:
    def iter_cells(counts: Counter[str]) -> Iterable[str]:
        yield str(counts["studies"])
        for part, total in _RATES.values():
            yield f"{counts[part] / counts[total]:.0%} of {counts[total]}" if counts[total] else "-"
        for claim in CLAIMS:
            wrong, made = (counts[key] / counts["studies"] for key in (f"{claim}, wrongly", claim))
            yield f"{wrong:.1%} ({made:.0%})"

    header = ("", "Studies", *_RATES, *CLAIMS)
    return format_text_table(
        [header, *((name, *iter_cells(counts)) for name, counts in groups.items())]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=25, help="for each space and shape")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--pruner", default="race", choices=("race", "halving", "median", "none"))
    parser.add_argument(
        "--grid", action="store_true", help="try --trials values of one hyperparameter, unpruned"
    )
    options = parser.parse_args()
    pruner = "none" if options.grid else options.pruner
    names = ("all", *SPACES, *SHAPES)
    totals = {when: {name: Counter[str]() for name in names} for when in ("Before", "After")}
    for seed, space, shape in itertools.product(range(options.seeds), SPACES, SHAPES):
        count_pair = simulate_study(
            space, shape, seed, pruner, options.trials, is_grid=options.grid
        )
        for groups, counts in zip(totals.values(), count_pair, strict=True):
            for name in ("all", space, shape):
                groups[name].update(counts)
    print("For each claim: the fraction of studies that made it wrongly (and that made it at all).")
    for when, groups in totals.items():
        print(f"\n{when} confirm --top 3 --seeds 3\n{format_counts(groups)}")


if __name__ == "__main__":
    main()
