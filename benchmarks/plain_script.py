"""The papers' networks as a plain PyTorch script trains them, with no layer from pssp-opt.

Batches are 32 random chains, padded to the longest and already on the device, and the precision is
PyTorch's default. Its layers read the padding, which is wrong, but faster than packing or masking.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from benchmarks.padded import encode_inputs
from pssp_opt.config.model_config import Config
from pssp_opt.data.chains import Chains

CHAINS_PER_BATCH = 32


class Blstm(nn.Module):
    def __init__(self, width: int, units: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, units, num_layers=2, bidirectional=True, batch_first=True)
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(2 * units, 20), nn.Linear(20, 8))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.lstm(inputs)[0])


class Block(nn.Module):
    def __init__(
        self, width: int, filters: int, kernel: int, dilation: int, has_attention: bool
    ) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for index in range(3):
            self.layers += nn.Sequential(
                nn.ConstantPad1d(((kernel - 1) * dilation, 0), 0),
                nn.Conv1d(filters if index else width, filters, kernel, dilation=dilation),
                nn.InstanceNorm1d(filters, affine=True),
                nn.ReLU(),
                nn.Dropout1d(0.005),
            )
        self.gate = has_attention and nn.Sequential(
            nn.Linear(filters, filters // 4),
            nn.ReLU(),
            nn.Linear(filters // 4, filters),
            nn.Sigmoid(),
        )
        self.skip = nn.Identity() if width == filters else nn.Conv1d(width, filters, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        values = self.layers(inputs)
        if self.gate:
            values = values * self.gate(values.mean(dim=2))[:, :, None]
        return (values + self.skip(inputs)).relu()


class Sebtcn(nn.Module):
    def __init__(self, width: int, filters: int, kernel: int, blocks: int) -> None:
        super().__init__()
        self.forwards, self.backwards = (
            nn.Sequential(
                *(
                    Block(filters if n else width, filters, kernel, 2**n, True)
                    for n in range(blocks)
                )
            )
            for _ in range(2)
        )
        self.final_block = Block(filters, filters, kernel, 1, False)
        self.head = nn.Sequential(nn.Linear(filters, 20), nn.Linear(20, 8))

    def forward(self, inputs: Tensor) -> Tensor:
        summed = self.forwards(inputs.mT) + self.backwards(inputs.mT.flip(2)).flip(2)
        return self.head(self.final_block(summed).mT)


def build_plain_epochs(
    config: Config, chains: Chains, device: torch.device
) -> list[Callable[[], None]]:
    """Return two functions, which train the BLSTM and the SEBTCN for an epoch."""
    blstm, sebtcn = config.settings["blstm"], config.settings["sebtcn"]
    residue_inputs, lengths = list(encode_inputs(chains).values()), chains.lengths.tolist()
    labels = torch.from_numpy(chains.labels).long().to(device).split(lengths)
    epochs = []
    for network, columns in (
        (Blstm(41, blstm.units), residue_inputs),
        (
            Sebtcn(61, sebtcn.filters, sebtcn.kernel, sebtcn.blocks),
            [*residue_inputs, torch.randn_like(residue_inputs[0])],
        ),
    ):
        inputs = torch.cat(columns, dim=1).to(device).split(lengths)
        optimizer = torch.optim.Adam(network.to(device).parameters(), 1e-4, weight_decay=1e-6)
        epochs.append(partial(_train_epoch, network, optimizer, inputs, labels))
    return epochs


def _train_epoch(
    network: nn.Module, optimizer: torch.optim.Adam, inputs: list, labels: list
) -> None:
    for chain_indices in torch.randperm(len(inputs)).split(CHAINS_PER_BATCH):
        logits = network(pad_sequence([inputs[i] for i in chain_indices], batch_first=True))
        observed = pad_sequence(
            [labels[i] for i in chain_indices], batch_first=True, padding_value=-1
        )
        optimizer.zero_grad()
        functional.cross_entropy(
            logits.flatten(0, 1), observed.flatten(), ignore_index=-1
        ).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()


def build_plain_cnn_epoch(
    config: Config, chains: Chains, device: torch.device
) -> Callable[[], None]:
    """Return a function that trains OCLSTM's CNN for an epoch, on random batches of windows."""
    settings, layers, channels = config.settings["cnn"], [], 1
    filters = round(settings.width / settings.depth**0.5)
    for _ in range(settings.sections):
        for _ in range(settings.depth):
            layers += [nn.Conv2d(channels, filters, settings.kernel, padding="same"), nn.ReLU()]
            channels = filters
        layers.append(nn.MaxPool2d(2))
    width = (settings.window >> settings.sections) * (20 >> settings.sections) * filters
    head = [nn.Flatten(), nn.Linear(width, settings.features), nn.Linear(settings.features, 3)]
    network = nn.Sequential(*layers, *head).to(device)
    optimizer = torch.optim.SGD(network.parameters(), 1e-3, momentum=settings.momentum)
    margins = (0, 0, settings.window // 2, settings.window // 2)
    profiles = encode_inputs(chains)["pssm"].split(chains.lengths.tolist())
    windows = [functional.pad(rows, margins).unfold(0, settings.window, 1).mT for rows in profiles]
    images = torch.cat(windows)[:, None].to(device)
    labels = torch.from_numpy(chains.get_labels(3)).long().to(device)

    def train_epoch() -> None:
        for batch in torch.randperm(len(images), device=device).split(settings.batch_residues):
            optimizer.zero_grad()
            logits = network(images[batch])
            functional.cross_entropy(logits, labels[batch], ignore_index=-1).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()

    return train_epoch
