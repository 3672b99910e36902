import pytest

from benchmarks.search.plain import train_plain
from pssp_opt.config.model_config import parse_config
from tests.support.inputs import TINY


@pytest.mark.parametrize("model", ["dlbls_ss", "oclstm"])
def test_the_baseline_trains_and_scores_every_stage(model, tiny_data):
    config = parse_config({"model": model}, TINY[model])
    scores = dict(train_plain(config, tiny_data))
    assert list(scores) == list(config.settings)
    assert all(0 < score < 100 for score in scores.values())
