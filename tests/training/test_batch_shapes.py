import numpy as np
import pytest
import torch

from pssp_opt.config.small_configs import make_small_config
from pssp_opt.models.registry import BUILT_IN
from pssp_opt.training.batch_shapes import MAX_PADDING_FRACTION, BatchShape, merge_shapes
from pssp_opt.training.batches import StageInputs, plan_batches
from pssp_opt.training.devices.runtime import CPU
from tests.support.inputs import sample_rows
from tests.support.training_states import create_training_states


@pytest.mark.parametrize("seed", range(5))
def test_merged_shapes_contain_their_batches_within_the_padding_limit(seed):
    generator = np.random.default_rng(seed)
    lengths = generator.lognormal(5.3, 0.6, generator.integers(50, 3000)).astype(np.int64) + 1
    batches = plan_batches(lengths, int(generator.integers(500, 16_000)))
    shapes = [BatchShape(len(indices), int(lengths[indices].max())) for indices in batches]
    merged = merge_shapes(shapes)
    assert all(np.greater_equal(merged[shape], shape).all() for shape in shapes)
    padded_size = sum(merged[shape].size for shape in shapes)
    assert padded_size < (1 + MAX_PADDING_FRACTION) * sum(shape.size for shape in shapes)


def test_real_chains_need_at_most_twelve_shapes():
    lengths = np.array([len(row["sequence"]) for row in sample_rows(1500, 0, 0, max_length=400)])
    shapes = [BatchShape(len(m), int(lengths[m].max())) for m in plan_batches(lengths, 2000)]
    assert len(set(shapes)) > 80
    assert len(set(merge_shapes(shapes).values())) <= 12


def test_every_epoch_has_the_same_shapes(tiny_data):
    inputs = StageInputs(tiny_data.train, 8, ["pssm"], {}, CPU)
    epochs = [plan_batches(tiny_data.train.lengths, 300, seed) for seed in (None, 0, 1)]
    assert len({tuple(sorted(map(inputs.get_batch_shape, batches))) for batches in epochs}) == 1


@pytest.mark.parametrize("model", BUILT_IN)
def test_padding_changes_no_gradient_or_running_statistic(model, tiny_data):
    indices, results = np.arange(5), []
    for extra_chains, extra_length in ((0, 0), (3, 16)):
        torch.manual_seed(0)
        results.append([])
        for state in create_training_states(make_small_config(model), tiny_data.train, CPU):
            network, (chain_count, length) = (
                state.network,
                state.inputs.get_batch_shape(indices),
            )
            assert network.accepts_empty_chains
            for module in network.modules():
                # Dropout masks depend on the shape.
                for name in {"p", "dropout"} & vars(module).keys():
                    setattr(module, name, 0.0)
            shape = BatchShape(chain_count + extra_chains, length + extra_length)
            batch = state.inputs.load_batch(indices, shape)
            logits = network(batch.inputs, batch.lengths).logits
            loss = network.loss(logits.flatten(0, 1), batch.labels.flatten()) / 100
            gradients = torch.autograd.grad(loss, [*network.parameters()], materialize_grads=True)
            results[-1] += [loss, *gradients, *network.buffers()]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)
