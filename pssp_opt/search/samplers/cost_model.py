"""The remaining training cost of candidate configs, given the stages that are cached."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pssp_opt.config.task import Params
from pssp_opt.search.decisions import Stop
from pssp_opt.search.epoch_estimator import EpochEstimator
from pssp_opt.search.history import Outcome, Trial
from pssp_opt.search.pruners.base import Pruner
from pssp_opt.search.state import SearchState

PrefixKey = tuple[Any, ...]

_RIDGE_PENALTY = 0.3
# A fully cached config still counts towards `trials`, so it costs this fraction of a training.
_MIN_COST_FRACTION = 0.05


class CostModel:
    """Estimates the seconds that a config needs, and whether it would block or be pruned."""

    def __init__(self, state: SearchState, pruner: Pruner) -> None:
        self._state, self._definition, self._pruner = state, state.definition, pruner
        self._epoch_estimator = EpochEstimator(state.history)
        self._longest_trials: dict[PrefixKey, Trial] = {}
        self._running_keys: set[PrefixKey] = set()
        self._max_nested_values: dict[PrefixKey, float] = {}
        self._is_pruned = cache(self._predict_pruned)
        for trial in state.history:
            for index in range(len(self._definition.stages)):
                self._record_stage(trial, index)

    def _record_stage(self, trial: Trial, index: int) -> None:
        key = self._definition.get_prefix_key(trial.params, index)
        stage = trial.stages[index] if index < len(trial.stages) else None
        if trial.outcome == Outcome.RUNNING and not (stage and stage.weights):
            self._running_keys.add(key)
        if stage and stage.curve:
            longest = self._longest_trials.get(key)
            if longest is None or len(stage.curve) > len(longest.stages[index].curve):
                self._longest_trials[key] = trial
        if stage and stage.weights and (nested := self._get_nested_key(trial.params, index)):
            key, value = nested
            self._max_nested_values[key] = max(self._max_nested_values.get(key, 0), value)

    def _get_nested_key(self, params: Params, index: int) -> tuple[PrefixKey, float] | None:
        """Return the prefix key without the stage's `nested` hyperparameter, and its value.

        Solving such a stage also caches it for smaller values. None if none is searched.
        """
        name = self._definition.nested.get(self._definition.stages[index])
        if name is None:
            return None
        return self._definition.get_prefix_key(params | {name: None}, index), params[name]

    def is_useful(self, params: Params) -> bool:
        """Return False if the config would wait for another worker, or build on a pruned stage."""
        indices = range(len(self._definition.stages))
        keys = [self._definition.get_prefix_key(params, index) for index in indices]
        return not any(key in self._running_keys or self._is_pruned(key) for key in keys)

    def _predict_pruned(self, key: PrefixKey) -> bool:
        if (trial := self._longest_trials.get(key)) is None:
            return False
        trial = replace(trial, stages=trial.stages[: key[0] + 1])
        return isinstance(self._pruner.evaluate_trial(self._state, trial), Stop)

    def estimate_seconds(self, candidates: Sequence[Params]) -> NDArray[np.float64]:
        """Estimate each candidate's seconds of uncached training, plus a small fixed charge."""
        uncached, total = np.zeros(len(candidates)), 0.0
        for index in range(len(self._definition.stages)):
            seconds = self._estimate_stage_seconds(candidates, index)
            uncached += seconds * [self._compute_uncached_fraction(p, index) for p in candidates]
            total += float(seconds.mean())
        return uncached + _MIN_COST_FRACTION * total

    def _compute_uncached_fraction(self, params: Params, index: int) -> float:
        nested = self._get_nested_key(params, index)
        if nested and nested[1] <= self._max_nested_values.get(nested[0], -1):
            return 0.0
        trial = self._longest_trials.get(self._definition.get_prefix_key(params, index))
        if trial is None:
            return 1.0
        record = trial.stages[index]
        return 1 - len(record.curve) / self._epoch_estimator.estimate_epochs(record)

    def _estimate_stage_seconds(
        self, candidates: Sequence[Params], index: int
    ) -> NDArray[np.float64]:
        """Estimate each candidate's seconds to train one stage from scratch.

        Time is a power law in the stage's searched integer hyperparameters. The exponents are
        fitted to earlier trials by ridge regression, which shrinks them towards 1.
        """
        space = self._definition.space.select_stage(self._definition.stages[index])
        names = [name for name in space if type(space[name].find_nearest(0)) is int]

        def compute_log_sizes(configs: Sequence[Params]) -> NDArray[np.float64]:
            imputed = map(space.impute_params, configs)
            return np.log([[max(1, params[name]) for name in names] for params in imputed])

        trials = [trial for key, trial in self._longest_trials.items() if key[0] == index]
        if not trials:
            return np.ones(len(candidates))
        records = [trial.stages[index] for trial in trials]
        seconds = (
            r.seconds * self._epoch_estimator.estimate_epochs(r) / len(r.curve) for r in records
        )
        log_seconds = np.array([math.log(1e-3 + value) for value in seconds])
        log_sizes = compute_log_sizes([trial.params for trial in trials])
        centred = log_sizes - log_sizes.mean(axis=0)
        residuals = log_seconds - log_seconds.mean() - centred.sum(axis=1)
        gram = centred.T @ centred + _RIDGE_PENALTY * np.eye(len(names))
        exponents = 1 + np.linalg.solve(gram, centred.T @ residuals)
        offsets = compute_log_sizes(candidates) - log_sizes.mean(axis=0)
        return np.asarray(np.exp(log_seconds.mean() + offsets @ exponents))
