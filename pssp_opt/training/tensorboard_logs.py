"""Writing scores, training losses, learning rates and hyperparameters for TensorBoard."""

import time
import uuid
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path

from pssp_opt.cache.records import StageRecord
from pssp_opt.utils.errors import UserError

# A step is an integer, but ASHA's rungs lie within epochs.
_STEPS_PER_EPOCH = 1000


def prepare_tensorboard_directory(directory: str | Path) -> Path:
    """Create `directory` and return it, or raise `UserError` if logs cannot be written there."""
    if find_spec("tensorboard") is None:
        raise UserError("--tensorboard needs an extra: pip install 'pssp-opt[tensorboard]'")
    path = Path(directory).expanduser().resolve()
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"--tensorboard: cannot create {path}: {error.strerror}.") from None
    return path


class TensorBoardRun:
    """Appends one training's curves to a new event file in `directory`, each point once."""

    def __init__(
        self, directory: Path, hyperparameters: Mapping[str, object], objective: str
    ) -> None:
        from tensorboard.plugins.hparams.summary_v2 import hparams_pb

        directory.mkdir(parents=True, exist_ok=True)
        self._path = directory / f"events.out.tfevents.{time.time():.0f}.{uuid.uuid4().hex[:8]}"
        self._score_tag = f"validation_{objective}"
        self._written: set[tuple[str, int]] = set()
        values = {
            name: value if isinstance(value, bool | int | float) else str(value)
            for name, value in hyperparameters.items()
        }
        summary = hparams_pb(values, trial_id=f"{directory.parent.name}/{directory.name}")
        self._append_events([{"file_version": "brain.Event:2"}, {"summary": summary}])

    def write_stage(self, record: StageRecord) -> None:
        scores = dict([*record.early_scores, *enumerate(record.curve, start=1)])
        curves: dict[str, Iterable[tuple[float, float]]] = {
            self._score_tag: scores.items(),
            "training_loss": record.loss_curve,
            "learning_rate": record.learning_rate_curve,
        }
        self._write_scalars(
            (f"{record.name}/{name}", round(_STEPS_PER_EPOCH * epoch), value)
            for name, curve in curves.items()
            for epoch, value in sorted(curve)
        )

    def write_final_score(self, score: float) -> None:
        self._write_scalars([(self._score_tag, 0, score)])

    def _write_scalars(self, scalars: Iterable[tuple[str, int, float]]) -> None:
        new = {(tag, step): value for tag, step, value in scalars}
        if new := {key: value for key, value in new.items() if key not in self._written}:
            self._append_events(
                {"step": step, "summary": {"value": [{"tag": tag, "simple_value": value}]}}
                for (tag, step), value in new.items()
            )
            self._written.update(new)

    def _append_events(self, events: Iterable[Mapping[str, object]]) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        with self._path.open("ab") as file:
            writer = RecordWriter(file)
            for fields in events:
                writer.write(Event(wall_time=time.time(), **fields).SerializeToString())
