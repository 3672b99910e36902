"""The state of one gradient-descent training, which its caller advances step by step."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pssp_opt.models.settings import GradientSettings
from pssp_opt.models.stages import DivergenceError, Network
from pssp_opt.training.averaging import WeightAverage
from pssp_opt.training.batch_shapes import BatchShape, merge_shapes
from pssp_opt.training.batches import ChainIndices, StageInputs, plan_batches
from pssp_opt.training.devices.cuda_graphs import StepGraphs
from pssp_opt.training.devices.precision import (
    LossScale,
    select_training_dtype,
    use_autocast,
    use_deterministic_math,
)
from pssp_opt.training.optimizers import Optimizer
from pssp_opt.training.schedule import compute_learning_rate, plan_epochs
from pssp_opt.utils.hashing import derive_seed

# Reading the loss synchronises a GPU, so within an epoch it is checked only at this interval.
_GPU_DIVERGENCE_CHECK_SECONDS = 30.0
# Per step. Above this, computing on the extra padding costs more than capturing more graphs.
_MAX_MULTIPLY_ADDS_TO_MERGE = 1e11


@dataclass
class _Epoch:
    """The current epoch's batches. No checkpoint needs them."""

    batches: list[ChainIndices]
    shape_use_counts: Counter[BatchShape]
    """The expected number of steps with each padded shape, until the training ends."""
    loss_checked_at: float = field(default_factory=time.monotonic)


class TrainingState:
    """One training's network, optimiser, weight average, random seed and position.

    The caller runs each step with `advance`, and pauses by not calling it. Every random generator
    (batch order, dropout) is seeded from `seed` and `step_count`. So one thread may interleave any
    number of states, and `state_dict` with `step_count` resumes a training exactly.
    """

    def __init__(
        self,
        network: Network,
        settings: GradientSettings,
        inputs: StageInputs,
        seed: int,
        micro_batch_count: int = 1,
    ) -> None:
        self.network = network
        self.settings = settings
        self.inputs = inputs
        self.seed = seed
        self.micro_batch_count = micro_batch_count
        self.step_count = 0
        """The steps completed, over all epochs."""
        self.planned_epochs = plan_epochs(settings)
        """The length of the learning-rate schedule. Early stopping changes it between epochs."""
        self.dtype = select_training_dtype(network, inputs.device, mixed=settings.mixed_precision)
        self._loss_scale = LossScale(inputs.device) if self.dtype == torch.float16 else None
        self.optimizer = Optimizer(network, settings, self._loss_scale)
        self._graphs = StepGraphs(network, inputs.device)
        network.note_state_shares(inputs.state_frequencies)
        self.average = WeightAverage(network) if settings.average_weights else None
        self._epoch: _Epoch | None = None
        self._reset_loss()

    def _reset_loss(self) -> None:
        self._loss_sum = torch.zeros((), device=self.inputs.device)
        self._labelled_count = 0

    @property
    def evaluation_network(self) -> Network:
        """The network to validate and store: the weight average, if there is one."""
        return self.average.network if self.average else self.network

    @property
    def steps_per_epoch(self) -> int:
        return len(self._batch_shapes)

    @property
    def progress(self) -> float:
        """The epochs completed, with the fraction of the current one."""
        epoch_index, step_index = divmod(self.step_count, self.steps_per_epoch)
        return epoch_index + step_index / self.steps_per_epoch

    def read_mean_loss(self) -> float:
        """Return the loss per labelled residue in the latest epoch. It synchronises a GPU."""
        return self._loss_sum.item() / self._labelled_count if self._labelled_count else math.nan

    def compute_step_learning_rate(self, step: int) -> float:
        """Return the learning rate of `step`, which counts from 0 over all epochs."""
        epoch_index, step_index = divmod(step, self.steps_per_epoch)
        midpoint = epoch_index + (step_index + 0.5) / self.steps_per_epoch
        return compute_learning_rate(self.settings, midpoint, self.planned_epochs)

    def advance(self) -> None:
        """Run the next step. Raises `DivergenceError` if the loss is not finite."""
        epoch_index, step_index = divmod(self.step_count, self.steps_per_epoch)
        if self._epoch is None or not self.network.training:
            self.network.train()
        epoch = self._epoch = self._epoch or self._plan_epoch(epoch_index)
        chain_indices = epoch.batches[step_index]
        use_count = epoch.shape_use_counts[self._get_padded_shape(chain_indices)]
        learning_rate = self.compute_step_learning_rate(self.step_count)
        if step_index == 0:
            self._reset_loss()
        with _seed_generators(derive_seed(self.seed, epoch_index, step_index), self.inputs.device):
            loss = self.train_batch(chain_indices, learning_rate, use_count)
        labelled_count = self.inputs.count_labelled(chain_indices)
        self._loss_sum.add_(loss, alpha=labelled_count)
        self._labelled_count += labelled_count
        self.step_count += 1
        if self.average:
            self.average.update(self.step_count)
        if step_index + 1 == self.steps_per_epoch:
            self._epoch = None
        interval = _GPU_DIVERGENCE_CHECK_SECONDS if self.inputs.device.type == "cuda" else 0.0
        if self._epoch is None or time.monotonic() - epoch.loss_checked_at >= interval:
            epoch.loss_checked_at = time.monotonic()
            scale = self._loss_scale
            if not self._loss_sum.isfinite() or (scale and scale.is_below_minimum_scale()):
                raise DivergenceError(f"the loss is not finite in epoch {epoch_index + 1}")

    def finish_epoch(self) -> None:
        """Advance to the next epoch boundary, which from a boundary is a whole epoch."""
        for _ in range(self.step_count % self.steps_per_epoch, self.steps_per_epoch):
            self.advance()

    def state_dict(self) -> dict[str, dict[str, Tensor]]:
        """Return the checkpoint groups `weights`, `optimizer` and `average`, without copying."""
        groups = {"weights": self.network.state_dict(), "optimizer": self.optimizer.state}
        if self.average:
            groups["average"] = self.average.network.state_dict()
        return groups

    def load_state_dict(self, groups: dict[str, dict[str, Tensor]], step_count: int) -> None:
        """Restore the `groups` that `state_dict` returned after `step_count` steps."""
        self.network.load_state_dict(groups["weights"])
        self.optimizer.load_state(groups["optimizer"])
        if self.average:
            self.average.network.load_state_dict(groups["average"])
        self.step_count, self._epoch = step_count, None

    def get_loss_state(self) -> dict[str, Tensor]:
        """Return the checkpoint group `loss`: the totals behind `read_mean_loss`."""
        return {"sum": self._loss_sum, "count": torch.tensor(self._labelled_count)}

    def load_loss_state(self, group: dict[str, Tensor]) -> None:
        self._loss_sum.copy_(group["sum"])
        self._labelled_count = int(group["count"])

    def train_batch(
        self, chain_indices: ChainIndices, learning_rate: float, remaining_use_count: int = 1
    ) -> Tensor:
        """Update the weights on one batch, and return the mean loss of its labelled residues.

        It never synchronises a GPU, and changes neither `step_count` nor the average.
        `remaining_use_count` estimates the steps with this batch shape, for CUDA graph capture.
        """
        inputs, device = self.inputs, self.inputs.device
        labelled_count = inputs.count_labelled(chain_indices)
        if not labelled_count:
            return torch.zeros((), device=device)
        divisor = torch.full((), float(labelled_count), device=device)
        with use_deterministic_math(device, self.dtype):
            if self.micro_batch_count == 1 and device.type == "cuda":
                # Tensors, because a CUDA graph would keep the first value of a Python number.
                scalars = (divisor, torch.full((), learning_rate, device=device))
                batch = inputs.load_batch(chain_indices, self._get_padded_shape(chain_indices))
                arguments = (*batch, *scalars)
                return self._graphs.run(self._run_graph_step, arguments, remaining_use_count)
            micro_batch_count = min(self.micro_batch_count, len(chain_indices))
            losses = [
                self._accumulate_gradients(*inputs.load_batch(micro_batch), divisor)
                for micro_batch in np.array_split(chain_indices, micro_batch_count)
            ]
            self.optimizer.step(learning_rate)
        return torch.stack(losses).sum()

    def _plan_epoch(self, epoch_index: int) -> _Epoch:
        seed = derive_seed(self.seed, epoch_index)
        batches = plan_batches(self.inputs.chains.lengths, self.settings.batch_residues, seed)
        shapes = [self._get_padded_shape(chain_indices) for chain_indices in batches]
        # `planned_epochs` assumes no further improvement, but a training often doubles in length.
        expected_epochs = min(self.settings.epochs, self.planned_epochs + epoch_index)
        use_counts = Counter(shapes * (expected_epochs - epoch_index))
        return _Epoch(batches, use_counts)

    @cached_property
    def _batch_shapes(self) -> list[BatchShape]:
        """The shape of each batch. Shuffling changes only their order."""
        batches = plan_batches(self.inputs.chains.lengths, self.settings.batch_residues)
        return [self.inputs.get_batch_shape(chain_indices) for chain_indices in batches]

    @cached_property
    def _merged_shapes(self) -> dict[BatchShape, BatchShape]:
        """The shape to which each batch shape is padded on a GPU."""
        network, batch_residues = self.network, self.settings.batch_residues
        is_small = network.count_multiply_adds() * batch_residues < _MAX_MULTIPLY_ADDS_TO_MERGE
        can_merge = is_small and network.is_recordable and network.accepts_empty_chains
        return merge_shapes(self._batch_shapes) if can_merge else {}

    def _get_padded_shape(self, chain_indices: ChainIndices) -> BatchShape:
        shape = self.inputs.get_batch_shape(chain_indices)
        return self._merged_shapes.get(shape, shape) if self.inputs.device.type == "cuda" else shape

    def _run_graph_step(
        self, inputs: Tensor, lengths: Tensor, labels: Tensor, divisor: Tensor, rate: Tensor
    ) -> Tensor:
        loss = self._accumulate_gradients(inputs, lengths, labels, divisor)
        self.optimizer.step(rate)
        return loss

    def _accumulate_gradients(
        self, inputs: Tensor, lengths: Tensor, labels: Tensor, divisor: Tensor
    ) -> Tensor:
        """Run the forward and backward passes, and return the summed loss over `divisor`."""
        with use_autocast(self.inputs.device, self.dtype):
            logits = self.network(inputs, lengths).logits
        loss = self.network.loss(logits.flatten(0, 1).float(), labels.flatten()) / divisor
        (loss * self._loss_scale.value if self._loss_scale else loss).backward()
        return loss.detach()


@contextmanager
def _seed_generators(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the default generators for one step, because `nn.Dropout` accepts no other.

    The CPU generator's state is restored afterwards. The CUDA generator's is not.
    """
    caller_state = torch.get_rng_state()
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)
    try:
        yield
    finally:
        torch.set_rng_state(caller_state)
