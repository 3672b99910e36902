"""The `plan` command."""

import json
from pathlib import Path

from tests.support.commands import invoke_command
from tests.support.inputs import write_study


def test_plan_includes_time_and_disk_of_embedding(tiny_file, tiny_data):
    inputs = {"inputs": ["esm"], "language_model": "facebook/esm2_t6_8M_UR50D"}
    space = {"conv_lstm.units": [4]}
    study = write_study(Path("study.toml"), tiny_file, model="conv_lstm", space=space, top=inputs)
    plan = json.loads(invoke_command("plan", study, "--json"))
    embedding, (stage,) = plan["embedding"], plan["stages"]
    # The model has 320 features, which are stored in float16.
    assert embedding["disk_bytes"] == 2 * 320 * sum(map(len, tiny_data.get_sequences()))
    assert plan["disk_bytes"] == embedding["disk_bytes"] + stage["disk_bytes"]
    assert plan["seconds"] >= embedding["seconds"] + stage["mean_seconds"] > stage["mean_seconds"]
