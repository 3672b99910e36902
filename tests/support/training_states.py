"""Training states that are ready for their first step."""

import torch

from pssp_opt.models.stages import SolvedNetwork
from pssp_opt.training.batches import StageInputs
from pssp_opt.training.networks import build_networks
from pssp_opt.training.state import TrainingState


def create_training_states(config, chains, device):
    """Yield a state for each gradient-trained stage, with random features from earlier stages."""
    networks = build_networks(config)
    features = {name: torch.randn(len(chains.labels), n.n_features) for name, n in networks.items()}
    for stage in config.stages:
        if not isinstance(network := networks[stage.name], SolvedNetwork):
            inputs = StageInputs(chains, 8, stage.reads, features, device)
            yield TrainingState(network.to(device), config.settings[stage.name], inputs, 0)
