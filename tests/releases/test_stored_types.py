"""Typed reads of a confirmation result or a model.json lose nothing, and name corrupt fields."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from pssp_opt import UserError, load_model
from pssp_opt.cache.records import ValidationScores
from pssp_opt.config.task import LanguageModelId, Task
from pssp_opt.inference.description import Header
from pssp_opt.metrics.score_types import Scores
from pssp_opt.utils.typed_json import from_json
from tests.support.commands import invoke_command
from tests.support.releases import MODELS, RELEASE, parametrize_databases


@pytest.mark.parametrize("name", MODELS)
def test_model_description_keeps_every_key_in_order(name):
    directory = RELEASE / "models" / name
    stored = json.loads((directory / "model.json").read_text())
    assert json.dumps(load_model(directory).description) == json.dumps(stored)


def test_mirrored_types_have_equal_keys():
    assert ValidationScores.__annotations__ == Scores.__annotations__
    language_model = LanguageModelId("esm", "digest", 320, 8)
    header = Task("oclstm", 3, 0, "q3", "cnn", ("embedding",), language_model).to_header()
    assert from_json(header, Header) == header


def test_corrupt_model_description_raises_user_error():
    path = Path(shutil.copytree(RELEASE / "models/oclstm", "model"), "model.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"members": "one"}))
    with pytest.raises(UserError, match=r"model\.json: .*damaged or altered.*members"):
        load_model("model")


@parametrize_databases("sqlite")
def test_corrupt_confirmation_result_raises_user_error(project):
    with closing(sqlite3.connect("pssp-runs/studies.db")) as database, database:
        database.execute(
            "UPDATE study_system_attributes SET value_json = json_remove(value_json, '$.winner')"
            " WHERE key = 'pssp_opt.verdict'"
        )
    with pytest.raises(UserError, match=r"confirm-1'.*damaged or altered.*winner"):
        invoke_command("status", "dlbls-tiny")
