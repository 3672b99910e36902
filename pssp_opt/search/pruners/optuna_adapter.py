"""An adapter for Optuna's pruners and for plug-in pruners."""

from dataclasses import dataclass
from functools import cached_property

import optuna
from optuna.study import StudyDirection

from pssp_opt.cache.records import StageRecord
from pssp_opt.search.decisions import Continue, Decision, Stop
from pssp_opt.search.history import Trial
from pssp_opt.search.optuna_components import (
    build_component,
    create_in_memory_study,
    derive_sampler_seed,
)
from pssp_opt.search.pruners.base import Pruner
from pssp_opt.search.state import SearchState


@dataclass
class _Training:
    trial: optuna.Trial
    epoch_count: int = 0
    should_prune: bool = False


class OptunaPruner(Pruner):
    """Replays the history into in-memory studies, and asks an Optuna pruner after each epoch.

    Each stage is a separate study, with a trial for each training and a step for each epoch.
    """

    def evaluate_trial(self, state: SearchState, trial: Trial) -> Decision:
        definition, record = self.definition, trial.stages[-1]
        # All configs share the stages before the first searched one, so those are never stopped.
        is_shared = len(trial.stages) <= definition.first_searched_stage
        if is_shared or definition.is_trained(trial.stages):
            return Continue()
        for other in state.history:
            for stage in other.stages:
                self._report_epochs(stage)
        if not self._report_epochs(record).should_prune:
            return Continue()
        return Stop(f"{definition.pruner} stopped {record.name} after epoch {len(record.curve)}")

    def warm_up(self) -> None:
        _ = self._studies

    @cached_property
    def _studies(self) -> dict[str, optuna.Study]:
        """By stage name. They are built lazily, so that reading a study needs no plug-in."""
        definition, seed = self.definition, derive_sampler_seed(self.definition)
        return {
            stage: create_in_memory_study(
                [StudyDirection.MAXIMIZE],
                pruner=build_component(
                    "pruner", definition.pruner, definition.pruner_options, seed
                ),
            )
            for stage in definition.stages
        }

    @cached_property
    def _trainings(self) -> dict[str, _Training]:
        """By cache key."""
        return {}

    def _report_epochs(self, record: StageRecord) -> _Training:
        """Report the epochs of `record` that its study has not seen."""
        study = self._studies[record.name]
        if record.key not in self._trainings:
            self._trainings[record.key] = _Training(study.ask())
        training = self._trainings[record.key]
        for score in record.curve[training.epoch_count :]:
            training.epoch_count += 1
            training.trial.report(score, training.epoch_count)
            # Some pruners record a trial's rungs only in `should_prune`.
            training.should_prune = training.trial.should_prune()
            if record.is_trained and training.epoch_count == len(record.curve):
                study.tell(training.trial, record.score)
        return training
