"""Training as a plain script does it: random batches, padded to their longest chain."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from pssp_opt.data.chains import Chains
from pssp_opt.models.settings import GradientSettings
from pssp_opt.models.stages import LabelledBatch, LabelledResidues, Network
from pssp_opt.training.batches import PSSM_SCALE
from pssp_opt.training.devices.precision import select_training_dtype, use_autocast
from pssp_opt.training.schedule import compute_fixed_length_rate


def encode_inputs(chains: Chains) -> dict[str, Tensor]:
    one_hot = nn.functional.one_hot(torch.from_numpy(chains.residues).long(), 21).float()
    return {"pssm": torch.from_numpy(chains.pssm) / PSSM_SCALE, "one_hot": one_hot}


class PaddedLoader:
    def __init__(
        self, chains: Chains, columns: Sequence[Tensor], states: int, device: torch.device
    ) -> None:
        lengths = chains.lengths.tolist()
        self.inputs = torch.cat(list(columns), dim=1).to(device).split(lengths)
        self.labels = torch.from_numpy(chains.get_labels(states)).long().to(device).split(lengths)
        self.lengths = torch.tensor(lengths, device=device)
        self.mean_length = chains.lengths.mean()

    def count_batch_chains(self, residues: int) -> int:
        """Return the number of chains that hold `residues` residues on average."""
        return max(1, round(residues / self.mean_length))

    def iter_batches(self, residues: int, *, shuffle: bool) -> Iterator[LabelledBatch]:
        order = torch.randperm(len(self.inputs)) if shuffle else torch.arange(len(self.inputs))
        pad = nn.utils.rnn.pad_sequence
        for members in order.split(self.count_batch_chains(residues)):
            yield LabelledBatch(
                pad([self.inputs[i] for i in members], batch_first=True),
                self.lengths[members],
                pad([self.labels[i] for i in members], batch_first=True, padding_value=-1),
            )

    def iter_labelled_residues(self, residues: int) -> Iterator[LabelledResidues]:
        for inputs, _, labels in self.iter_batches(residues, shuffle=True):
            yield LabelledResidues(inputs, (labels >= 0).nonzero().T, labels[labels >= 0])

    @torch.no_grad()
    def compute_outputs(self, network: Network, output_name: str) -> Tensor:
        network.eval()
        return torch.cat(
            [
                values[:length]
                for inputs, lengths, _ in self.iter_batches(8000, shuffle=False)
                for values, length in zip(
                    getattr(network(inputs, lengths), output_name), lengths, strict=True
                )
            ]
        )


def train_padded_epochs(
    network: Network, settings: GradientSettings, loader: PaddedLoader
) -> Iterator[None]:
    """Train with our network, schedule and precision, and yield after each epoch."""
    weights = list(network.parameters())
    optimizer = (
        torch.optim.SGD(weights, momentum=settings.momentum, weight_decay=settings.l2, fused=True)
        if settings.optimizer == "sgd"
        else torch.optim.Adam(weights, weight_decay=settings.l2, fused=True)
    )
    device = loader.lengths.device
    dtype = select_training_dtype(network, device, mixed=settings.mixed_precision)
    step_count = math.ceil(len(loader.inputs) / loader.count_batch_chains(settings.batch_residues))
    for epoch in range(settings.epochs):
        network.train()
        for step, batch in enumerate(loader.iter_batches(settings.batch_residues, shuffle=True)):
            progress = (epoch + (step + 0.5) / step_count) / settings.epochs
            optimizer.param_groups[0]["lr"] = compute_fixed_length_rate(settings, progress)
            with use_autocast(device, dtype):
                logits = network(batch.inputs, batch.lengths).logits.flatten(0, 1).float()
            nn.functional.cross_entropy(logits, batch.labels.flatten(), ignore_index=-1).backward()
            if settings.gradient_clip:
                nn.utils.clip_grad_norm_(weights, settings.gradient_clip)
            optimizer.step()
            optimizer.zero_grad()
        yield
