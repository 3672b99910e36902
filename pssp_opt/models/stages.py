"""The model interface: stages that are trained in turn, frozen, and read by later stages."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from torch import Tensor, nn

from pssp_opt.data.alphabets import UNLABELLED
from pssp_opt.models.settings import StageSettings

INPUT_WIDTHS = {"pssm": 20, "one_hot": 21}
EMBEDDING = "esm"
"""The input whose channel count depends on the config's language model."""
PRECOMPUTED = "embedding"
"""The input that the dataset holds for each residue, in any channel count."""
INPUTS = "inputs"
"""In a stage's `reads`, the placeholder for the inputs that the config selects."""

# One forward, and two backward: for the inputs' gradients and for the weights'.
PASSES_PER_STEP = 3
REFERENCE_PARAMETER_COUNT = 100_000


class Output(NamedTuple):
    """A network's output for a batch. Values at padded positions are undefined."""

    features: Tensor
    """(chains, length, n_features), for later stages."""
    logits: Tensor
    """(chains, length, states)."""


class DivergenceError(Exception):
    """Training produced non-finite values, or a singular linear system."""


class Network(nn.Module):
    """Maps zero-padded (chains, length, channels) inputs and (chains,) lengths to an `Output`.

    A chain's output must not depend on the padding or on the other chains.
    """

    n_features: int
    is_recordable = False
    """Whether it supports CUDA graph capture: a step's Python code is the same for all batches of
    one shape, and never reads a tensor's value. A GPU then replays the step without that code."""
    accepts_empty_chains = False
    """True if chains of length 0 change no output or gradient of other chains. A GPU then pads a
    small capturable network's batches with them, so that it needs fewer CUDA graphs."""
    supports_float16 = False
    """True if float16 products barely change its outputs. If it is also large, a GPU then uses them
    for its intermediate scores, and for the features of its training chains."""
    is_averaged = False
    """Whether training keeps a running average of the weights. Set from `average_weights`."""

    def forward(self, inputs: Tensor, lengths: Tensor) -> Output:
        raise NotImplementedError

    def note_state_shares(self, shares: Tensor) -> None:
        """Receive the class frequencies of the training labels, before the first step."""

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the cross-entropy summed over (residues, states) logits, ignoring `UNLABELLED`."""
        # On a CPU, softmax over a few states is several times faster along the first axis.
        log_probabilities = logits.log_softmax(1) if logits.is_cuda else logits.T.log_softmax(0).T
        return nn.functional.nll_loss(
            log_probabilities, labels, ignore_index=UNLABELLED, reduction="sum"
        )

    def count_parameters(self) -> int:
        """Count the elements of `state_dict`, including buffers."""
        return sum(tensor.numel() for tensor in self.state_dict().values())

    def count_multiply_adds(self) -> int:
        """Count the multiply-adds of one training step per residue, for time estimates."""
        return PASSES_PER_STEP * sum(parameter.numel() for parameter in self.parameters())

    def estimate_training_bytes(self) -> int:
        """Estimate the training memory in bytes, excluding activations.

        It counts the weights, gradients, two optimiser moments, best weights and any average.
        """
        return (5 + self.is_averaged) * sum(tensor.nbytes for tensor in self.state_dict().values())


class LabelledBatch(NamedTuple):
    """A padded batch of chains, with a label for each residue."""

    inputs: Tensor
    lengths: Tensor
    labels: Tensor
    """(chains, length); negative for padding and unlabelled residues."""


class LabelledResidues(NamedTuple):
    """A batch of inputs, with the positions and labels of its labelled residues.

    The positions are computed on the host, which avoids a GPU synchronisation.
    """

    inputs: Tensor
    """(chains, length, channels)."""
    positions: Tensor
    """(2, residues): each residue's chain index, and its index in that chain."""
    labels: Tensor
    """(residues,)."""


Batches = Callable[[], Iterable[LabelledResidues]]


class SolvedNetwork(Network):
    """A network whose weights are solved for directly, without gradient descent."""

    fitted_on_validation: tuple[str, ...] | None = None
    """The tensors that `solve` fits to the validation chains. No other tensor may depend on them. A
    refit has no validation chains, so it copies these from the search. None disallows refits."""

    def solve(
        self, train: Batches, valid: Batches, seed: int, narrower: Sequence[Self] = ()
    ) -> None:
        """Fit the weights. Each call of `train` or `valid` starts a pass in a seeded random order.

        Also solves `narrower`: networks with a smaller value of the stage's `nested` field.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class Stage:
    """One stage of a model: a network, its settings class, and the inputs that it reads."""

    name: str
    settings: type[StageSettings]
    network: Callable[[Any, int, int], Network]
    """Takes the settings, the number of input channels and the number of states (classes)."""
    reads: tuple[str, ...]
    """`INPUTS`, names in `INPUT_WIDTHS` and earlier stages, concatenated in this order."""
    version: int = 1
    """Increment it when the stage's results change, to invalidate cached results."""
    nested: str | None = None
    """The size hyperparameter of a `SolvedNetwork`'s nested models: one solve at a value also fits
    the models with smaller values."""
    tuned: tuple[str, ...] = ()
    """The numeric hyperparameters that `run` searches when a config has no search space."""
    good_rates: Mapping[str, float] = field(default_factory=dict, compare=False)
    """The prior learning rate by optimiser, at `REFERENCE_PARAMETER_COUNT` parameters."""
    good_values: Mapping[str, object] = field(default_factory=dict, compare=False)
    """The prior hyperparameter values by name, where they differ from the defaults."""


@dataclass(frozen=True)
class Model:
    """A predictor, as its stages in training order. The last stage gives the prediction."""

    stages: tuple[Stage, ...]

    @property
    def accepts_inputs(self) -> bool:
        """Whether a config's `inputs` choose what it reads."""
        return any(INPUTS in stage.reads for stage in self.stages)

    def is_read(self, stage: Stage) -> bool:
        """Return whether a later stage reads the features of `stage`."""
        return any(stage.name in later.reads for later in self.stages)
