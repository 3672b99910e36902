"""Reduce the scores on fresh seeds, of a confirmation or a sweep, to few enough rows to fit."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from pssp_opt.config.task import Params
from pssp_opt.reports.analysis.observations import Observation

SeedGroup = Sequence[Observation]
"""Scores of one config on different seeds. Their mean is one row of the fit."""

# The rows beyond one for each config measure the seed noise, so at least 16 are left for that.
_MAX_ROW_COUNT, _MAX_CONFIG_COUNT = 72, 56


def drop_repeated_runs(
    replicates: Sequence[Observation], known: Sequence[Observation]
) -> list[Observation]:
    """Return the `replicates` whose config, seed and data occur neither in `known` nor earlier.

    A repeat is the same cached training run, and so is no new evidence.
    """
    runs: dict[Hashable, Observation | None] = {
        (row.config_key, row.seed, row.fold_count): None for row in known if not row.is_imputed
    }
    for row in replicates:
        runs.setdefault((row.config_key, row.seed, row.fold_count), row)
    return [row for row in runs.values() if row is not None]


def group_seeds(replicates: Sequence[Observation]) -> list[SeedGroup]:
    """Partition each config's seeds into groups, with at most `_MAX_ROW_COUNT` groups in all.

    Every score is used, unless there are over `_MAX_CONFIG_COUNT` configs. Those are then sampled
    at random, since even spacing could follow one column of a grid.
    """
    by_config: dict[Hashable, list[Observation]] = defaultdict(list)
    for row in replicates:
        by_config[row.config_key, row.fold_count].append(row)
    configs = list(by_config.values())
    indices = np.random.default_rng(0).permutation(len(configs))[:_MAX_CONFIG_COUNT]
    configs = [configs[index] for index in sorted(indices)]
    group_counts = [1] * len(configs)
    for _ in range(min(_MAX_ROW_COUNT, sum(map(len, configs))) - len(configs)):
        sizes = [len(rows) / count for rows, count in zip(configs, group_counts, strict=True)]
        group_counts[sizes.index(max(sizes))] += 1
    return [
        rows[offset::count]
        for rows, count in zip(configs, group_counts, strict=True)
        for offset in range(count)
    ]


def find_reference_config(observations: Sequence[Observation]) -> Params:
    """Return the config that most others differ from in one hyperparameter: a sweep's centre."""
    configs = list({row.config_key: row.params for row in observations}.values())
    return max(configs, key=lambda params: sum(is_neighbour(params, other) for other in configs))


def is_neighbour(params: Params, other: Params) -> bool:
    """Return whether two configs differ in at most one hyperparameter that is active in both."""
    return sum(value != other.get(name, value) for name, value in params.items()) <= 1
