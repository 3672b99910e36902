"""An adapter for Optuna's samplers and for plug-in samplers."""

from functools import cached_property
from typing import Any

import optuna
from optuna.storages import InMemoryStorage

from pssp_opt.config.task import Params
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import FINISHED, History, Proposal, Trial, list_latest_trials
from pssp_opt.search.optuna_components import (
    build_component,
    create_in_memory_study,
    derive_sampler_seed,
)
from pssp_opt.search.pareto import get_objective_values
from pssp_opt.search.samplers.base import Sampler, SamplingContext, compute_penalty_values
from pssp_opt.search.space.search_space import Dimension


class OptunaSampler(Sampler):
    """Asks an Optuna sampler, over the whole search space, as `Study.ask` and `Study.tell` do."""

    def sample(self, context: SamplingContext) -> Proposal:
        return context.propose_nearest(self._replica.suggest_params(context.state.history))

    def is_slow(self, context: SamplingContext) -> bool:
        return True

    def warm_up(self) -> None:
        _ = self._replica

    @cached_property
    def _replica(self) -> "StudyReplica":
        return StudyReplica(self.definition)


class StudyReplica:
    """A worker's in-memory Optuna study, which it updates by replaying the history.

    Many samplers keep state in their study. CMA-ES's is a pickle, which must never be loaded from a
    shared database. Replaying gives a late or restarted worker the same state as the others.
    """

    def __init__(self, definition: StudyDefinition) -> None:
        self._definition, self._storage = definition, InMemoryStorage()
        options, seed = definition.sampler_options, derive_sampler_seed(definition)
        sampler = build_component("sampler", definition.sampler, options, seed)
        self._study = create_in_memory_study(definition.directions, sampler, storage=self._storage)
        self._numbers: dict[tuple[object, ...], int] = {}
        self._running_numbers: set[int] = set()
        self._failed_numbers: list[int] = []
        self._values: list[list[float]] = []
        self._next_trial: optuna.Trial | None = None

    def suggest_params(self, history: History) -> Params:
        """Replay what is new in `history`, and return the sampler's next choice."""
        for trial in list_latest_trials(history):
            if trial.config_key not in self._numbers:
                self._add_config(trial)
            number = self._numbers[trial.config_key]
            if number in self._running_numbers and trial.outcome in FINISHED:
                self._running_numbers.remove(number)
                self._tell_values(number, get_objective_values(self._definition, trial))
        return self._definition.space.find_nearest(self._ask_trial().params)

    def _tell_values(self, number: int, values: list[float] | None) -> None:
        if values:
            self._values.append(values)
            self._study.tell(number, values)
        else:
            self._failed_numbers.append(number)
        # `Study.tell` is final, so failures wait until a complete trial has given the scale.
        while self._values and self._failed_numbers:
            penalty_values = compute_penalty_values(self._definition, self._values)
            self._study.tell(self._failed_numbers.pop(), penalty_values)

    def _ask_trial(self) -> optuna.Trial:
        if self._next_trial is None:
            trial, space = self._study.ask(), self._definition.space
            space.build_params(lambda name: _suggest_value(trial, name, space[name]))
            self._next_trial = trial
        return self._next_trial

    def _add_config(self, trial: Trial) -> None:
        """Overwrite the sampler's next choice with the config of `trial`, usually the same one."""
        number, self._next_trial = self._ask_trial().number, None
        study_id = self._storage.get_study_id_from_name(self._study.study_name)
        trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, number)
        for name, distribution in self._definition.space.to_distributions(trial.params).items():
            value = distribution.to_internal_repr(trial.params[name])
            self._storage.set_trial_param(trial_id, name, value, distribution)
        # The storage cannot delete a parameter, but returns its own trial and not a copy.
        stored = self._storage.get_trial(trial_id)
        for name in stored.params.keys() - trial.params.keys():
            del stored.params[name], stored.distributions[name]
        self._numbers[trial.config_key] = number
        self._running_numbers.add(number)


def _suggest_value(trial: optuna.Trial, name: str, dimension: Dimension) -> Any:
    if dimension.choices:
        return trial.suggest_categorical(name, dimension.choices)
    low, high, step = dimension.low, dimension.high, dimension.step
    if isinstance(low, int):
        return trial.suggest_int(name, low, int(high), step=int(step or 1), log=dimension.log)
    return trial.suggest_float(name, low, high, step=step, log=dimension.log)
