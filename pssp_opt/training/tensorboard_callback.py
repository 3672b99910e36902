"""Logging a pipeline that runs in this process to TensorBoard."""

from dataclasses import replace
from pathlib import Path

from pssp_opt.cache.records import StageRecord
from pssp_opt.training.callbacks import TrainingCallback
from pssp_opt.training.pipeline import Pipeline
from pssp_opt.training.tensorboard_logs import TensorBoardRun, prepare_tensorboard_directory
from pssp_opt.utils.files import sanitize_file_name
from pssp_opt.utils.hashing import compute_digest


def add_tensorboard_logging(pipeline: Pipeline, directory: str | Path | None) -> Pipeline:
    """Return a `pipeline` that also writes its curves under `directory`, unless that is None."""
    if directory is None:
        return pipeline
    config = pipeline.config
    values = {"model": config.model, "seed": config.seed, **config.values}
    digest = compute_digest(values, config.states, pipeline.data.digest)
    name = sanitize_file_name(f"{config.model}-seed-{config.seed}-{digest[:6]}")
    run = TensorBoardRun(prepare_tensorboard_directory(directory) / name, values, config.objective)
    callback = _TensorBoardCallback(pipeline.callback, run, config.stages[-1].name)
    return replace(pipeline, callback=callback)


class _TensorBoardCallback(TrainingCallback):
    """Writes each stage update to `run`, and forwards every hook to `inner`."""

    def __init__(self, inner: TrainingCallback, run: TensorBoardRun, last_stage: str) -> None:
        self._inner, self._run, self._last_stage = inner, run, last_stage
        for hook in vars(TrainingCallback):
            if hook.startswith("on_") and hook != "on_stage_update":
                setattr(self, hook, getattr(inner, hook))

    def on_stage_update(self, record: StageRecord) -> None:
        self._run.write_stage(record)
        if record.name == self._last_stage and record.weights and record.score is not None:
            self._run.write_final_score(record.score)
        self._inner.on_stage_update(record)
