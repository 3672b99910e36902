"""The baseline: a plain Optuna study, in which every trial trains every stage."""

import copy
import math
from collections.abc import Iterator
from functools import partial

import optuna
import torch

from benchmarks.padded import PaddedLoader, encode_inputs, train_padded_epochs
from pssp_opt.config.model_config import Config
from pssp_opt.data.splits import TrainingData
from pssp_opt.metrics import score_chains
from pssp_opt.models.stages import SolvedNetwork
from pssp_opt.training.networks import build_network, derive_stage_seed


def create_plain_study(seed: int) -> optuna.Study:
    """Create a study with Optuna's default sampler and pruner."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler, pruner = optuna.samplers.TPESampler(seed=seed), optuna.pruners.MedianPruner()
    return optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)


def train_plain(config: Config, data: TrainingData) -> Iterator[tuple[str, float]]:
    """Train `config`, yielding the stage and its best validation score after each epoch."""
    splits = (data.train, data.valid)
    columns = [encode_inputs(chains) for chains in splits]
    for stage in config.stages:
        settings = config.settings[stage.name]
        train, valid = loaders = [
            PaddedLoader(
                chains, [named[n] for n in stage.reads], config.states, torch.device("cpu")
            )
            for chains, named in zip(splits, columns, strict=True)
        ]
        network = build_network(config, stage, {n: c.shape[1] for n, c in columns[0].items()})
        if isinstance(network, SolvedNetwork):
            passes = (
                partial(loader.iter_labelled_residues, settings.batch_residues)
                for loader in loaders
            )
            epochs = [network.solve(*passes, derive_stage_seed(config, stage))]
        else:
            epochs = train_padded_epochs(network, settings, train)
        best = -math.inf
        for _ in epochs:
            probabilities = valid.compute_outputs(network, "logits").softmax(dim=1).numpy()
            if (score := score_chains(data.valid, probabilities)[config.objective]) > best:
                best, weights = score, copy.deepcopy(network.state_dict())
            yield stage.name, best
        if stage != config.stages[-1]:
            network.load_state_dict(weights)
            for named, loader in zip(columns, loaders, strict=True):
                named[stage.name] = loader.compute_outputs(network, "features")
