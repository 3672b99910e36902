"""Time the plain script's epochs at each size that `dlbls-ss` and `oclstm` search.

Each time is scaled from a random sample of the training chains, after a warm-up pass.
"""

import argparse
import itertools
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from benchmarks import kernels
from benchmarks.plain_script import build_plain_cnn_epoch, build_plain_epochs
from pssp_opt.config.model_config import parse_config
from pssp_opt.data.sources import Source
from pssp_opt.training.devices.runtime import get_device_name
from pssp_opt.utils.files import write_text

SAMPLED_CHAIN_COUNT = 128
BLSTM_UNITS, SEBTCN_BLOCKS = range(500, 3001, 500), range(1, 7)
CNN_DEPTHS, CNN_WINDOWS = range(1, 8), (13, 19)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--out", type=Path, required=True, help="The output directory.")
    parser.add_argument("--small", action="store_true", help="Divide each width by 100.")
    options = parser.parse_args()
    divisor, device = 100 if options.small else 1, kernels.DEVICE
    chains = Source.parse(f"{options.data}:train").read().chains
    ranks = np.random.default_rng(0).permutation(len(chains))
    sample = chains.select(ranks < (4 if options.small else SAMPLED_CHAIN_COUNT))

    def measure_epoch(train_epoch: Callable[[], None]) -> float:
        for _ in range(2):
            torch.manual_seed(0)
            seconds = kernels.measure_seconds(train_epoch)
        return round(seconds * len(chains.residues) / len(sample.residues), 2)

    seconds_by_stage = {"blstm": {}, "sebtcn": {}, "cnn": {}}
    for units, blocks in zip(BLSTM_UNITS, SEBTCN_BLOCKS, strict=True):
        sizes = {"blstm.units": units // divisor, "sebtcn.filters": 512 // divisor}
        config = parse_config({"model": "dlbls_ss"}, sizes | {"sebtcn.blocks": blocks})
        blstm_seconds, sebtcn_seconds = map(
            measure_epoch, build_plain_epochs(config, sample, device)
        )
        seconds_by_stage["blstm"][f"units={units}"] = blstm_seconds
        seconds_by_stage["sebtcn"][f"blocks={blocks}"] = sebtcn_seconds
    for depth, window in itertools.product(CNN_DEPTHS, CNN_WINDOWS):
        sizes = {"cnn.depth": depth, "cnn.window": window, "cnn.width": 256 // divisor}
        config = parse_config({"model": "oclstm"}, kernels.read_fixed_values("oclstm") | sizes)
        seconds = measure_epoch(build_plain_cnn_epoch(config, sample, device))
        seconds_by_stage["cnn"][f"depth={depth} window={window}"] = seconds
    text = json.dumps({"device": get_device_name(device), "epoch_seconds": seconds_by_stage})
    write_text(options.out / "plain-epochs.json", text + "\n")
    print(text)


if __name__ == "__main__":
    main()
