"""Compare each epoch's validation score in float16 with that in float32, for the papers' stages.

It needs a GPU, or the fake one of tests/support. Noise replaces earlier stages' features.
"""

import argparse

import torch

from benchmarks import kernels
from pssp_opt.config.model_config import parse_config
from pssp_opt.data.sources import Source
from pssp_opt.training.batches import StageInputs
from pssp_opt.training.validation import Validator

EPOCH_COUNT = 3
STUDIES = (("dlbls_ss", "dlbls-ss", "sebtcn"), ("oclstm", "oclstm", "cnn"))
SMALL_SIZES = {
    "dlbls_ss": {
        "blstm.learning_rate": 0.01,
        "blstm.units": 32,
        "sebtcn.filters": 16,
        "sebtcn.blocks": 2,
    },
    "oclstm": {"cnn.width": 12, "cnn.depth": 2, "cnn.window": 13},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="sample")
    parser.add_argument("--chains", type=int, default=1500, help="The training chain count.")
    parser.add_argument("--small", action="store_true", help="Use much smaller networks.")
    options = parser.parse_args()
    train = kernels.read_first_chains(f"{options.data}:train", options.chains)
    valid = Source.parse(f"{options.data}:valid").read().chains
    for model, study, last_stage in STUDIES:
        values = SMALL_SIZES[model] if options.small else kernels.read_fixed_values(study)
        config = parse_config({"model": model, "last_stage": last_stage}, values)
        noise = {"blstm": torch.randn(len(valid.residues), 20)}
        for stage, state in zip(
            config.stages, kernels.build_training_states(config, train), strict=True
        ):
            inputs = StageInputs(valid, config.states, stage.reads, noise, kernels.DEVICE)
            validator = Validator(inputs, 1, lambda: None)
            for epoch in range(EPOCH_COUNT):
                kernels.run_epoch(state, epoch)
                exact, rounded = (
                    validator.score(state.evaluation_network, in_float16=in_float16)["q8"]
                    for in_float16 in (False, True)
                )
                print(f"{stage.name}, epoch {epoch + 1}: Q8 {exact:.3f}, {rounded - exact:+.3f}")


if __name__ == "__main__":
    main()
