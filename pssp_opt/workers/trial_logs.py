"""Writing a study's trials to TensorBoard, one run for each trial."""

from collections.abc import Callable
from pathlib import Path

from pssp_opt.database.studies import StoredStudy
from pssp_opt.search.history import History, Outcome, Trial
from pssp_opt.training.tensorboard_logs import TensorBoardRun
from pssp_opt.utils.files import sanitize_file_name


class TrialLogs:
    """Logs this run's trials as they train, and any other trial once it has ended.

    The process that creates a trial's directory writes it, so hosts may share `directory`.
    """

    def __init__(
        self, directory: Path, study: StoredStudy, is_own_trial: Callable[[Trial], bool]
    ) -> None:
        # The uid separates it from a deleted study of the same name.
        self._directory = directory / sanitize_file_name(f"{study.name}-{study.original_uid[:6]}")
        self._definition = study.definition
        self._is_own_trial = is_own_trial
        self._runs: dict[int, TensorBoardRun] = {}
        self._closed_numbers: set[int] = set()
        self._history: History = ()

    def write_trials(self, history: History) -> None:
        if history is self._history:
            return
        self._history = history
        for trial in history:
            is_ready = trial.outcome != Outcome.RUNNING or self._is_own_trial(trial)
            if is_ready and trial.number not in self._closed_numbers:
                self._write_trial(trial)

    def _write_trial(self, trial: Trial) -> None:
        if trial.number not in self._runs:
            directory = self._directory / f"trial-{trial.number}"
            try:
                directory.mkdir(parents=True)
            except FileExistsError:
                self._closed_numbers.add(trial.number)
                return
            definition = self._definition.select_variant(trial.params)
            self._runs[trial.number] = TensorBoardRun(
                directory, {**definition.fixed, **trial.params}, definition.task.objective
            )
        run = self._runs[trial.number]
        for record in trial.stages:
            run.write_stage(record)
        if trial.value is not None:
            run.write_final_score(trial.value)
        if trial.outcome != Outcome.RUNNING:
            self._closed_numbers.add(trial.number)
            del self._runs[trial.number]
