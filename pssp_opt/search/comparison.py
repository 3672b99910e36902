"""The trials and the training cost of each variant, in a study that compares models or inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pssp_opt.config.task import remove_choices
from pssp_opt.search.definition import StudyDefinition, Variant
from pssp_opt.search.history import History, Trial, list_latest_trials


@dataclass(frozen=True)
class VariantStudy:
    """One variant as a single-model study. Its trials keep their numbers in the whole study."""

    variant: Variant
    definition: StudyDefinition
    history: History
    """Its trials, without `model` and `inputs` in their params."""

    @cached_property
    def config_count(self) -> int:
        return len(list_latest_trials(self.history))

    @property
    def is_exhausted(self) -> bool:
        """Whether it has started every config of its space."""
        return self.config_count >= self.definition.space.size

    def iter_cumulative_costs(self) -> Iterator[tuple[Trial, float]]:
        """Yield each trial, with the multiply-adds per training residue spent up to its end.

        A shared or resumed stage counts once. One from another study's cache counts in full.
        """
        total, costs = 0.0, dict[str, float]()
        for trial in self.history:
            for record in trial.stages:
                previous = costs.get(record.key, 0.0)
                costs[record.key] = max(previous, record.multiply_adds * record.progress)
                total += costs[record.key] - previous
            yield trial, total

    @cached_property
    def multiply_adds(self) -> float:
        """The multiply-adds per training residue that all its trials have spent."""
        return max((cost for _, cost in self.iter_cumulative_costs()), default=0.0)


def split_study(definition: StudyDefinition, history: History) -> list[VariantStudy]:
    """Return the study of each variant, or [] if `definition` has a single model."""
    trials: list[list[Trial]] = [[] for _ in definition.variants]
    for trial in history if trials else ():
        index = definition.find_variant_index(trial.params)
        assert index is not None
        trials[index].append(to_variant_trial(trial))
    return list(map(VariantStudy, definition.variants, definition.variant_definitions, trials))


def to_variant_trial(trial: Trial) -> Trial:
    return replace(trial, params=remove_choices(trial.params))


def compute_config_fractions(variants: Sequence[Variant]) -> list[float]:
    """Return the fraction of the configs with which each variant is expected to cost the same."""
    weights = [1 / variant.typical_multiply_adds for variant in variants]
    return [weight / sum(weights) for weight in weights]
