"""Training one stage, from its latest checkpoint to its result in the cache."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from pssp_opt.cache.entry import CacheEntry
from pssp_opt.cache.leases import Lease
from pssp_opt.cache.records import FIRST_RUNG, StageRecord, get_objective_value
from pssp_opt.cache.tensor_files import (
    Tensors,
    compute_tensors_digest,
    flatten_groups,
    select_group,
)
from pssp_opt.metrics.score_types import Scores
from pssp_opt.models.settings import GradientSettings, StageSettings
from pssp_opt.models.stages import DivergenceError, LabelledResidues, Network, SolvedNetwork
from pssp_opt.training.batches import StageInputs
from pssp_opt.training.callbacks import StopTraining, TrainingCallback
from pssp_opt.training.devices.precision import use_deterministic_math
from pssp_opt.training.devices.runtime import wait_for_device
from pssp_opt.training.devices.shared_gpu import SharedGpu
from pssp_opt.training.networks import run_float16_inference, run_inference
from pssp_opt.training.refit_plan import RefitPlan
from pssp_opt.training.schedule import plan_epochs, replan_epochs
from pssp_opt.training.state import TrainingState
from pssp_opt.training.validation import Validator
from pssp_opt.utils.processes import read_load_adjusted_seconds

_MAX_CHECKPOINT_INTERVAL_SECONDS = 600
# On a GPU, a large network's checkpoint may take longer to write than its epoch to train. So the
# minimum interval between end-of-epoch checkpoints is one second for each this many bytes.
_BYTES_PER_CHECKPOINT_INTERVAL_SECOND = 50_000_000
# The assumed throughput of writing a checkpoint and reading it back.
_CHECKPOINT_BYTES_PER_SECOND = 500_000_000
_NEGLIGIBLE_SAVE_SECONDS = 1.0
_STATE_GROUPS = ("weights", "optimizer", "average")
_RESUMED_FIELDS = (
    *("epochs", "curve", "scores", "progress", "seconds", "predict_ms", "early_scores"),
    *("losses", "learning_rates"),
)

# A rung below `FIRST_RUNG` is skipped before this step: its score predicts the final rank poorly.
_MIN_STEPS_BEFORE_RUNG = 100
# Per residue. A smaller network is bound by kernel launches, which float16 does not reduce.
_MIN_MULTIPLY_ADDS_FOR_FLOAT16 = 10_000_000

_log = logging.getLogger(__name__)


class NestedStage(NamedTuple):
    """A solved network with a smaller `nested` value, which is solved along with the widest."""

    network: Any
    entry: CacheEntry


@dataclass
class StageTrainer:
    """Trains one stage under its lease: validates, writes checkpoints, and caches the result."""

    network: Network
    settings: StageSettings
    seed: int
    objective: str
    train: StageInputs
    valid: StageInputs
    record: StageRecord
    entry: CacheEntry
    lease: Lease
    callback: TrainingCallback
    stores_features: bool
    """Whether the result includes the output features, for later stages."""
    nested_stages: Sequence[NestedStage] = ()
    rungs: Sequence[float] = ()
    """The fractions of the training after which it is also evaluated, for ASHA."""
    refit_plan: RefitPlan | None = None
    """If set, `train` includes `valid`, so validation scores do not select the best epoch."""
    shared_gpu: SharedGpu | None = None
    """Set if other trainers may use the same GPU concurrently."""
    is_timed: bool = False
    """Whether a time is an objective. If so, `predict_ms` is measured before the first score."""
    initial_seconds: dict[str, float] = field(default_factory=dict)
    """By cache key: `resumed_seconds` in the trial's first attempt, which its retries keep."""
    _clock: float = 0.0
    _elapsed_seconds: float = 0.0
    """The duration of this attempt, not divided among the trainers of a shared GPU."""
    _saved_at: float = 0.0
    """`_elapsed_seconds` at the latest checkpoint."""
    _saved_position: tuple[int, int] | None = None
    """The epochs scored and the steps completed at the latest checkpoint."""

    def run(self) -> None:
        self._clock = read_load_adjusted_seconds()
        self.record.parameters = self.network.count_parameters()
        self.record.multiply_adds = self.network.count_multiply_adds()
        if isinstance(self.network, SolvedNetwork):
            self._solve(self.network)
        else:
            assert isinstance(self.settings, GradientSettings)
            self._train(self.settings)
        self._store_result(self.network, self.record, self.entry)
        widest_record = replace(self.record, predict_ms=None, solved_with=self.record.key)
        for network, entry in self.nested_stages:
            record = replace(widest_record, key=entry.directory.name, curve=[])
            record.parameters = network.count_parameters()
            record.multiply_adds = network.count_multiply_adds()
            record.seconds *= record.multiply_adds / self.record.multiply_adds
            record.add_epoch(self._validator.score(network), self.objective)
            self._store_result(network, record, entry)

    def _solve(self, network: SolvedNetwork) -> None:
        def iter_batches(inputs: StageInputs) -> Iterator[LabelledResidues]:
            batch_residues = self.settings.batch_residues // self.record.pieces
            for batch in inputs.iter_batches(batch_residues, self.seed):
                self._start_batch()
                yield batch

        self.callback.on_stage_update(self.record)
        loaders = partial(iter_batches, self.train), partial(iter_batches, self.valid)
        with use_deterministic_math(self.train.device):
            network.solve(*loaders, self.seed, [nested.network for nested in self.nested_stages])
        if self.refit_plan:
            network.load_state_dict(self.refit_plan.tensors, strict=False)
        self.record.add_epoch(self._validator.score(network), self.objective)

    def _train(self, settings: GradientSettings) -> None:
        """Run the training loop, and leave the best epoch's weights in `network`."""
        record, refit_plan = self.record, self.refit_plan
        state = TrainingState(self.network, settings, self.train, self.seed, record.pieces)
        record.epochs = refit_plan.epochs if refit_plan else plan_epochs(settings)
        record.max_epochs = settings.epochs if settings.patience and not refit_plan else None
        best_weights = self._load_checkpoint(state)
        self.callback.on_stage_update(record)
        byte_count = self.network.estimate_training_bytes()
        min_checkpoint_interval = byte_count // _BYTES_PER_CHECKPOINT_INTERVAL_SECOND
        try:
            while not record.is_trained:
                state.planned_epochs = refit_plan.planned_epochs if refit_plan else record.epochs
                while state.step_count < (len(record.curve) + 1) * state.steps_per_epoch:
                    record.progress = state.progress
                    self._start_batch()
                    self._score_rung(state)
                    if self._unsaved_seconds > _MAX_CHECKPOINT_INTERVAL_SECONDS:
                        self._save_checkpoint(state, best_weights)
                    state.advance()
                best_weights = self._score_epoch(state) or best_weights
                if record.is_trained or self._unsaved_seconds >= min_checkpoint_interval:
                    self._save_checkpoint(state, best_weights)
                self.callback.on_stage_update(record)
        except StopTraining:
            if _should_save_on_stop(byte_count, self._unsaved_seconds):
                self._save_checkpoint(state, best_weights)
            raise
        except DivergenceError as error:
            if refit_plan or not record.curve:
                raise
            _log.warning(f"{record.name} diverged, and keeps its best epoch: {error}.")
            record.diverged = True
            record.epochs = record.progress = len(record.curve)
        self.network.load_state_dict(best_weights)
        if self._uses_float16 and not refit_plan:
            record.rescore_best_epoch(self._validator.score(self.network), self.objective)

    def _score_epoch(self, state: TrainingState) -> Tensors | None:
        """Record a completed epoch's score, and return a copy of its weights if it is the best."""
        record, network = self.record, state.evaluation_network
        scores = self._score_intermediate(network)
        self._record_loss(state)
        if not record.add_epoch(scores, self.objective, selects_best=not self.refit_plan):
            return None
        if record.max_epochs:
            record.epochs = replan_epochs(state.settings, record.epochs, len(record.curve))
        return {name: tensor.clone() for name, tensor in network.state_dict().items()}

    @cached_property
    def _rung_epochs(self) -> list[float]:
        """The position of each rung that is evaluated, in epochs."""
        epochs = self.record.reference_epochs
        step_count = epochs * len(self.train.chains.residues) / self.settings.batch_residues
        lowest_rung = min(FIRST_RUNG, _MIN_STEPS_BEFORE_RUNG / step_count)
        return [rung * epochs for rung in self.rungs if rung >= lowest_rung]

    def _score_rung(self, state: TrainingState) -> None:
        """Record an intermediate score, if the training has passed a rung since the last one."""
        record = self.record
        last_scored = record.early_scores[-1][0] if record.early_scores else 0
        if not any(last_scored < epochs <= record.progress for epochs in self._rung_epochs):
            return
        if state.step_count % state.steps_per_epoch:
            scores = self._score_intermediate(state.evaluation_network)
            score = get_objective_value(scores, self.objective)
            self._record_loss(state)
        else:
            score = record.curve[-1]
        record.early_scores.append((record.progress, score))
        self._record_time()
        self.callback.on_stage_update(record)

    def _record_loss(self, state: TrainingState) -> None:
        """Record the loss and the learning rate. Validation has just synchronised the GPU."""
        if math.isfinite(loss := state.read_mean_loss()):
            rate = state.compute_step_learning_rate(state.step_count - 1)
            # Six digits, since every report stores the whole curve.
            self.record.losses.append((state.progress, float(f"{loss:.6g}")))
            self.record.learning_rates.append((state.progress, float(f"{rate:.6g}")))

    def _score_intermediate(self, network: Network) -> Scores:
        """Return the validation scores at a rung or at the end of an epoch."""
        if self.is_timed and self.record.predict_ms is None:
            self._measure_predict_ms(network, self.record)
        return self._validator.score(network, in_float16=self._uses_float16)

    def _load_checkpoint(self, state: TrainingState) -> Tensors:
        """Restore `state` and `record` from the latest checkpoint, and return the best weights."""
        record, checkpoint = self.record, self.entry.read_checkpoint()
        record.resumed_seconds = self.initial_seconds.setdefault(
            record.key, checkpoint.record.seconds if checkpoint else 0.0
        )
        if checkpoint:
            for name in _RESUMED_FIELDS:
                setattr(record, name, getattr(checkpoint.record, name))
            if not record.is_trained:
                step_count = len(record.curve) * state.steps_per_epoch + checkpoint.step
                groups = {name: select_group(checkpoint.tensors, name) for name in _STATE_GROUPS}
                state.load_state_dict(groups, step_count)
                if loss_state := select_group(checkpoint.tensors, "loss"):
                    state.load_loss_state(loss_state)
        self._saved_position = (len(record.curve), state.step_count)
        return select_group(checkpoint.tensors, "best") if checkpoint else {}

    def _save_checkpoint(self, state: TrainingState, best_weights: Tensors) -> None:
        """Write a checkpoint, unless the latest one is current."""
        record = self.record
        if (position := (len(record.curve), state.step_count)) != self._saved_position:
            self.callback.on_save_start()
            wait_for_device(self.train.device)
            self._record_time()
            groups = {"best": best_weights}
            if not record.is_trained:
                groups |= {**state.state_dict(), "loss": state.get_loss_state()}
            # A checkpoint counts its steps from the end of the last epoch that was scored.
            step = state.step_count - len(record.curve) * state.steps_per_epoch
            self.entry.write_checkpoint(record, step, flatten_groups(groups))
        self._saved_position, self._saved_at = position, self._elapsed_seconds

    def _store_result(self, network: Network, record: StageRecord, entry: CacheEntry) -> None:
        self._measure_predict_ms(network, record)
        features = {}
        if self.stores_features:
            # Later stages' published scores depend on the validation features: always float32.
            infer_train = run_float16_inference if self._uses_float16 else run_inference
            arguments = (record.pieces, self._start_batch)
            features = {
                "train": infer_train(network, self.train, "features", *arguments),
                "valid": run_inference(network, self.valid, "features", *arguments),
            }
        self.callback.on_save_start()
        weights = {name: tensor.cpu() for name, tensor in network.state_dict().items()}
        record.weights = compute_tensors_digest(weights)
        self._record_time()
        entry.write_result(record, weights, features)

    @property
    def _unsaved_seconds(self) -> float:
        return self._elapsed_seconds - self._saved_at

    @property
    def _validator(self) -> Validator:
        return Validator(self.valid, self.record.pieces, self._start_batch)

    @cached_property
    def _uses_float16(self) -> bool:
        """Whether the intermediate scores and the training features are computed in float16."""
        return (
            self.train.device.type == "cuda"
            and self.network.supports_float16
            and getattr(self.settings, "mixed_precision", False)
            and self.network.count_multiply_adds() >= _MIN_MULTIPLY_ADDS_FOR_FLOAT16
        )

    def _measure_predict_ms(self, network: Network, record: StageRecord) -> None:
        """Set `record.predict_ms` to the minimum measured so far. Skipped on a shared GPU."""
        if self.shared_gpu is None:
            # The first pass also selects kernels.
            milliseconds = self._validator.measure_predict_ms(network, 5 if self.is_timed else 2)
            record.predict_ms = min(milliseconds, record.predict_ms or milliseconds)

    def _start_batch(self) -> None:
        self._record_time()
        self.callback.on_batch_start(self.record)

    def _record_time(self) -> None:
        """Add the time since the last call to `record.seconds`. Raises if the lease was lost."""
        self.lease.raise_if_lost()
        now = read_load_adjusted_seconds()
        trainer_count = self.shared_gpu.count_trainers() if self.shared_gpu else 1
        self.record.seconds += (now - self._clock) / trainer_count
        self._elapsed_seconds += now - self._clock
        self._clock = now


def _should_save_on_stop(byte_count: int, unsaved_seconds: float) -> bool:
    """Return False if repeating the unsaved steps is faster than saving and loading their result.

    ASHA pauses most trials after seconds, and each would otherwise leave gigabytes in the cache.
    """
    save_seconds = byte_count / _CHECKPOINT_BYTES_PER_SECOND
    return save_seconds < max(unsaved_seconds, _NEGLIGIBLE_SAVE_SECONDS)
