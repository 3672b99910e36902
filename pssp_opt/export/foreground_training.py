"""Interruptible training in the calling process, for `train` and for refits."""

import logging
import signal
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from pssp_opt.cache.directory import Cache
from pssp_opt.cache.records import StageRecord
from pssp_opt.cache.tensor_files import CorruptFileError
from pssp_opt.inference.model_directory import EnsembleMember
from pssp_opt.inference.trained_model import Weights
from pssp_opt.models.stages import DivergenceError
from pssp_opt.training.callbacks import StopTraining, TrainingCallback
from pssp_opt.training.pipeline import Pipeline
from pssp_opt.utils.errors import Interrupted, UserError
from pssp_opt.utils.signals import catch_stop_signals

_Seed = TypeVar("_Seed")

_log = logging.getLogger(__name__)


class SeedFailedError(UserError):
    """One seed diverged before it had a score, or its refit failed the quality check."""


@dataclass
class ForegroundCallback(TrainingCallback):
    """Pins the training's cache entries for `owner`, and stops the training after a signal."""

    cache: Cache
    owner: str
    progress: TrainingCallback = field(default_factory=TrainingCallback)
    """Receives each stage update and batch start."""
    signals: list[int] = field(default_factory=list)
    pinned_keys: set[str] = field(default_factory=set)

    def pin(self, key: str) -> None:
        self.pinned_keys.add(key)
        self.cache.pin(self.owner, self.pinned_keys)

    def on_stage_update(self, record: StageRecord) -> None:
        self.pin(record.key)
        self.progress.on_stage_update(record)

    def on_batch_start(self, record: StageRecord) -> None:
        self._stop_if_signalled()
        self.progress.on_batch_start(record)

    def _stop_if_signalled(self, *_: object, **__: object) -> None:
        if self.signals:
            raise StopTraining

    on_lease_wait = on_gpu_wait = on_embedding_batch = _stop_if_signalled


def run_interruptibly(pipeline: Pipeline, callback: ForegroundCallback) -> EnsembleMember:
    """Run `pipeline`. On a stop signal, save a checkpoint and raise `Interrupted`."""
    try:
        with catch_stop_signals(callback.signals.append):
            return EnsembleMember(pipeline.config, pipeline.run())
    except StopTraining:
        raise Interrupted(signal.Signals(callback.signals[0]).name) from None
    except DivergenceError as error:
        raise SeedFailedError(f"{error}. Try a lower learning rate.") from None
    except MemoryError as error:
        raise UserError(f"{error}. Try a smaller network.") from None


def train_seeds(
    seeds: Iterable[_Seed], train_seed: Callable[[_Seed], EnsembleMember]
) -> list[EnsembleMember]:
    """Call `train_seed` on each seed. Those that fail are left out, unless all of them fail."""
    members, errors = [], []
    for seed in seeds:
        try:
            members.append(train_seed(seed))
        except SeedFailedError as error:
            errors.append(error)
    if not members:
        raise errors[0]
    for failure in errors:
        _log.warning(f"The ensemble leaves out {failure}")
    return members


def read_trained_weights(member: EnsembleMember, cache: Cache) -> Weights:
    """Return the weights that this process has just trained into `cache`."""
    try:
        return member.read_weights(cache)
    except CorruptFileError as error:
        raise UserError(f"the cache changed during training: {error}. Run it again.") from None
