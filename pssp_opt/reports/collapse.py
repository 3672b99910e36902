"""Detect stages that predict a single state, and diagnose the likely cause."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from pssp_opt.cache.records import COLLAPSE_DESCRIPTION, StageRecord
from pssp_opt.config.task import Params
from pssp_opt.models.settings import StageSettings
from pssp_opt.search.comparison import split_study
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import History, Trial

# Adam and Muon move a weight by about the learning rate in each step. A 16-unit BLSTM predicted
# one state until learning_rate * step_count reached about 0.1, and always at rates of 0.1 or more.
_MIN_RATE_SUM, _HIGH_RATE = 0.1, 0.05
# SGD's steps scale with the gradient, which is far below 1.
_SGD_RATE_FACTOR = 10
_HIGH_L2, _HIGH_DECAY_PER_STEP, _HIGH_DROPOUT = 0.01, 0.05, 0.8


class StageCollapse(NamedTuple):
    """The number of finished training runs of one stage that predict a single state."""

    stage: str
    collapsed_count: int
    finished_count: int
    diagnosis: str
    """The likely cause and its remedy, as sentences."""

    def format_summary(self) -> str:
        return (
            f"{self.stage} collapsed in {self.collapsed_count} of its {self.finished_count} "
            f"finished training run(s): {COLLAPSE_DESCRIPTION}."
        )

    def format_message(self) -> str:
        return f"{self.format_summary()} {self.diagnosis}"


def explain_collapse(record: StageRecord, values: Params, train_residues: int) -> tuple[str, str]:
    """Return the category of the likely cause of a collapse, and a message with the remedy.

    `values` holds the config's hyperparameters under their `stage.name` keys.
    """
    prefix = f"{record.name}."
    stage_values = {
        key.removeprefix(prefix): v for key, v in values.items() if key.startswith(prefix)
    }
    if rate := stage_values.get("learning_rate"):
        factor = _SGD_RATE_FACTOR if stage_values.get("optimizer") == "sgd" else 1
        if record.diverged or rate >= _HIGH_RATE * factor:
            return "rate", f"The likely cause is {prefix}learning_rate = {rate:.3g}. Lower it."
        limits = {
            "l2": _HIGH_L2,
            "weight_decay": _HIGH_DECAY_PER_STEP / rate,
            "dropout": _HIGH_DROPOUT,
        }
        for name, limit in limits.items():
            if stage_values.get(name, 0) >= limit:
                return (
                    name,
                    f"The likely cause is {prefix}{name} = {stage_values[name]:.3g}. Lower it.",
                )
        batch_residues = stage_values.get("batch_residues", StageSettings.batch_residues)
        step_count = len(record.curve) * math.ceil(train_residues / batch_residues)
        if rate * step_count < _MIN_RATE_SUM * factor:
            return "steps", (
                f"The likely cause is too little training: about {step_count:,} optimizer step(s) "
                f"at a learning rate of {rate:.3g}. Raise {prefix}epochs or {prefix}learning_rate, "
                f"or lower {prefix}batch_residues."
            )
    return "unknown", (
        "Its learning rate, step count and regularisation do not explain that. Check that its "
        "inputs are informative, and that the labels are not nearly all one state."
    )


def find_collapses(
    definition: StudyDefinition, history: History, train_residues: int
) -> list[StageCollapse]:
    """Return a `StageCollapse` for each affected stage. A run that trials share counts once."""
    # A confirmation's result names its collapsed seeds, and a sweep's curves show them.
    if not definition.is_search:
        return []
    if definition.variants:
        return [
            collapse._replace(stage=f"{collapse.stage} of {study.variant.label}")
            for study in split_study(definition, history)
            for collapse in find_collapses(study.definition, study.history, train_residues)
        ]
    collapses = []
    for index, stage in enumerate(definition.stages):
        finished = {
            record.key: trial
            for trial in history
            for record in trial.stages[index : index + 1]
            if record.is_trained
        }
        diagnoses = list(
            _explain_trial_collapses(definition, [*finished.values()], index, train_residues)
        )
        if diagnoses:
            ((most_common_kind, _),) = Counter(kind for kind, _ in diagnoses).most_common(1)
            text = next(text for kind, text in diagnoses if kind == most_common_kind)
            collapses.append(StageCollapse(stage, len(diagnoses), len(finished), text))
    return collapses


def _explain_trial_collapses(
    definition: StudyDefinition, trials: History, stage_index: int, train_residues: int
) -> Iterator[tuple[str, str]]:
    for trial in (trial for trial in trials if trial.stages[stage_index].collapsed):
        record, values = trial.stages[stage_index], definition.fixed | trial.params
        kind, text = explain_collapse(record, values, train_residues)
        parents = [parent.name for parent in trial.stages[:stage_index] if parent.collapsed]
        if kind == "unknown" and parents:
            kind, text = "parent", f"The likely cause is the collapse of {parents[0]} before it."
        yield kind, text


def get_collapsed_stages(trial: Trial) -> list[str]:
    """Return the names of the stages that `trial` finished, and that collapsed."""
    return [record.name for record in trial.stages if record.is_trained and record.collapsed]
