import numpy as np
import pytest
import torch

from pssp_opt.config.documents import read_document
from pssp_opt.config.model_config import parse_config
from pssp_opt.models.stages import SolvedNetwork
from pssp_opt.training.batches import StageInputs
from pssp_opt.training.networks import build_meta_networks, build_network, run_inference
from pssp_opt.training.state import TrainingState


def load_paper_config(name):
    document = read_document(name)
    return parse_config(document.header, document.fixed)


def test_paper_configs_have_published_layer_shapes():
    cnn = build_meta_networks(load_paper_config("oclstm-paper"))["cnn"]
    assert [(c.out_channels, c.kernel_size[0]) for c in cnn.convolutions] == [(94, 19)] * 4 + [
        (128, 8)
    ] * 4
    networks = build_meta_networks(load_paper_config("dlbls-ss-paper"))
    assert networks["blstm"].head.features.in_features == 2 * 2500
    assert networks["bls"].feature_map.shape == (19 * 40, 1600)
    assert networks["bls"].enhancement_map.shape == (1600, 10_000)


@pytest.mark.paper_size
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", ["oclstm-paper", "dlbls-ss-paper"])
def test_every_stage_completes_a_training_step_at_full_size(name, device, tiny_data):
    config, features = load_paper_config(name), {}
    chains = tiny_data.train.select(np.arange(len(tiny_data.train)) < 2)
    for stage in config.stages:
        widths = {parent: values.shape[1] for parent, values in features.items()}
        network = build_network(config, stage, widths).to(device)
        inputs = StageInputs(chains, config.states, stage.reads, features, torch.device(device))
        before = run_inference(network, inputs, "logits")
        if isinstance(network, SolvedNetwork):
            network.solve(*[lambda inputs=inputs: inputs.iter_batches(4000)] * 2, seed=0)
        else:
            settings = config.settings[stage.name]
            loss = TrainingState(network, settings, inputs, 0).train_batch(
                np.arange(2), settings.learning_rate
            )
            assert 0 < loss < 100
        assert not torch.equal(run_inference(network, inputs, "logits"), before)
        features[stage.name] = run_inference(network, inputs, "features")
