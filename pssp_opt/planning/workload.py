"""Estimates of a study's workload, by counting operations and with no training."""

import itertools
import math
import operator
import random
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from pssp_opt.config.model_config import Config
from pssp_opt.data.splits import TrainingData
from pssp_opt.models.settings import GradientSettings
from pssp_opt.models.stages import Network
from pssp_opt.search.comparison import compute_config_fractions
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.pruners.asha import MIN_COMPLETE_CONFIGS
from pssp_opt.search.pruners.rung_table import AshaOptions
from pssp_opt.training.networks import build_meta_networks
from pssp_opt.training.schedule import estimate_epochs
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.units import format_duration

# An upper bound on a core's throughput, so that the notice never overestimates the time.
_MULTIPLY_ADDS_PER_CORE_SECOND = 3e10
_NOTICE_SECONDS = 2 * 86400
_SAMPLE_SIZE = 8
# The trainings that ASHA is assumed to finish whatever their rank: the prior and a runner-up.
_MIN_FULL_TRAININGS = 2


class ConfigSample(NamedTuple):
    """A valid config from the search space, with its networks."""

    config: Config
    networks: dict[str, Network]
    """By stage name, without weights."""

    def count_step_multiply_adds(self, stage: str) -> int:
        """Count the multiply-adds of one training step of `stage`."""
        return (
            self.networks[stage].count_multiply_adds() * self.config.settings[stage].batch_residues
        )


def sample_configs(definition: StudyDefinition, count: int) -> Iterator[ConfigSample]:
    """Draw `count` random configs, and yield those that are valid and whose networks build."""
    rng = random.Random(0)
    for params in (definition.space.draw(rng) for _ in range(count)):
        with suppress(UserError):
            config = definition.build_job(params).build_config()
            yield ConfigSample(config, build_meta_networks(config))


def divide_configs(
    definition: StudyDefinition, config_count: int
) -> list[tuple[str, StudyDefinition, int]]:
    """Return the label, definition and expected config count of each variant of a search.

    A study with no variants is returned whole, with an empty label.
    """
    variants, variant_definitions = definition.variants, definition.variant_definitions
    if not (variants and definition.is_search):
        return [("", definition, config_count)]
    # Each variant gets one config. The surplus of an exhausted space goes to the others.
    counts, remaining = [1.0] * len(variants), max(0.0, config_count - len(variants))
    order = sorted(
        range(len(variant_definitions)),
        key=lambda i: variant_definitions[i].space.size * variants[i].typical_multiply_adds,
    )
    for position, index in enumerate(order):
        fraction = compute_config_fractions([variants[i] for i in order[position:]])[0]
        counts[index] = min(variant_definitions[index].space.size, 1 + fraction * remaining)
        remaining -= counts[index] - 1
    return [
        (v.label, variant_definition, round(n))
        for v, variant_definition, n in zip(variants, variant_definitions, counts, strict=True)
    ]


class TrainingCount(NamedTuple):
    """The expected number of distinct trainings of one stage in a study."""

    started: float
    full_equivalent: float
    """Their cost as a number of full trainings, which is lower if ASHA pauses some."""


def estimate_training_counts(definition: StudyDefinition, config_count: int) -> list[TrainingCount]:
    """Estimate each stage's trainings. Without ASHA, assume random proposals and no pruning."""
    sizes = [definition.space.select_stage(stage).size for stage in definition.stages]
    if definition.pruner == "race":
        return _estimate_asha_training_counts(definition, config_count, sizes)
    counts = [
        config_count
        if prefix_count > 1e6
        else prefix_count * (1 - (1 - 1 / prefix_count) ** config_count)
        for prefix_count in itertools.accumulate(sizes, operator.mul)
    ]
    counts[-1] = min(config_count, definition.space.size)
    return [TrainingCount(count, count) for count in counts]


def _estimate_asha_training_counts(
    definition: StudyDefinition, config_count: int, sizes: list[float]
) -> list[TrainingCount]:
    options, first = AshaOptions.from_definition(definition), definition.first_searched_stage
    factor, rungs = options.reduction_factor, options.common_rungs
    # All configs train to the first rung, one in `factor` to the next, and so on to the end.
    intervals = enumerate(itertools.pairwise((0, *rungs, 1)))
    trained_fraction = sum((end - start) / factor**index for index, (start, end) in intervals)
    later_stage_count = sum(size > 1 for size in sizes[first + 1 :])
    first_count = min(
        sizes[first], math.ceil(config_count / 2) if later_stage_count else config_count
    )
    unpaused_count = max(len(definition.queue), _MIN_FULL_TRAININGS)
    counts, parent_count = [TrainingCount(1, 1)] * first, 1.0
    for index, size in list(enumerate(sizes))[first:]:
        proposed: float = first_count
        if index > first:
            proposed = parent_count + (
                size > 1 and (config_count - first_count) / later_stage_count
            )
        started = full = min(config_count, parent_count * size, proposed)
        if f"{definition.stages[index]}.epochs" in definition.fixed | definition.space:
            full = min(started, unpaused_count + trained_fraction * started)
        counts.append(TrainingCount(started, full))
        parent_count = min(full, MIN_COMPLETE_CONFIGS + started / factor ** len(rungs))
    return counts


def count_stage_multiply_adds(config: Config, stage: str, network: Network) -> int:
    """Count a stage's multiply-adds for each training residue, over all epochs."""
    settings = config.settings[stage]
    epochs = estimate_epochs(settings) if isinstance(settings, GradientSettings) else 1
    return network.count_multiply_adds() * epochs


def estimate_max_checkpoint_bytes(definition: StudyDefinition) -> int:
    """Estimate the size of the study's largest checkpoint."""
    return max(
        (
            network.estimate_training_bytes()
            for sample in sample_configs(definition, 4 * _SAMPLE_SIZE)
            for network in sample.networks.values()
        ),
        default=0,
    )


def _estimate_study_multiply_adds(definition: StudyDefinition, config_count: int) -> float:
    """Estimate the multiply-adds of `config_count` configs, for each training residue."""
    counts = dict.fromkeys(definition.stages, float(config_count))
    if definition.is_search:
        trainings = estimate_training_counts(definition, config_count)
        counts = {s: count.full_equivalent for s, count in zip(counts, trainings, strict=True)}
    totals = [
        sum(counts[s] * count_stage_multiply_adds(config, s, n) for s, n in networks.items())
        for config, networks in sample_configs(definition, _SAMPLE_SIZE)
    ]
    return sum(totals) / max(1, len(totals))


def format_long_study_notice(
    definition: StudyDefinition, data: TrainingData, config_count: int, cores: int
) -> str | None:
    """Return a warning if the study would take days on `cores` CPU cores, and otherwise None."""
    allocations = divide_configs(definition, config_count)
    work = sum(
        _estimate_study_multiply_adds(variant_definition, count)
        for _, variant_definition, count in allocations
    )
    seconds = work * len(data.train.residues) / (_MULTIPLY_ADDS_PER_CORE_SECOND * cores)
    if seconds < _NOTICE_SECONDS:
        return None
    return (
        f"As planned, this study would take {format_duration(seconds)} or more on {cores} CPU "
        "core(s). Use a GPU or smaller ranges; `pssp-opt plan` measures it. Ctrl-C loses nothing."
    )
