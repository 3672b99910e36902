"""Study files that search `model` or `inputs`."""

from pathlib import Path

import pytest
import tomli_w

from pssp_opt.config.documents import read_document
from pssp_opt.planning.comparison import check_study_or_comparison
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.planning.workload import divide_configs
from pssp_opt.search.budget import Budget
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.typed_json import from_json, to_json
from tests.support.histories import make_stage, make_trial

SPACE = {
    "model": {"choices": ["oclstm", "sebtcn", "conv_lstm"]},
    "inputs": ["one_hot", ["esm", "one_hot"]],
    "cnn.depth": [1, 2],
    "sebtcn.blocks": [1, 2],
    "conv_lstm.input_dropout": {"choices": [0.1, 0.2], "when": {"inputs": "one_hot,esm"}},
}


def read_study(space=SPACE, changes=None, stored=None, **tables):
    Path("study.toml").write_text(tomli_w.dumps({"space": space, **tables}))
    return check_study_or_comparison(read_document("study.toml", (), changes), stored=stored)


def test_each_variant_gets_only_the_keys_that_apply_to_it():
    queue = [{"sebtcn.blocks": 2, "inputs": "esm,one_hot"}]
    study = read_study(language_model="some/model", last_stage="cnn", queue=queue)
    variants = study.definition.variants
    assert {variant.label: list(variant.dimensions) for variant in variants} == {
        "oclstm": ["cnn.depth"],
        "sebtcn on one_hot": ["sebtcn.blocks"],
        "sebtcn on one_hot+esm": ["sebtcn.blocks"],
        "conv_lstm on one_hot": [],
        "conv_lstm on one_hot+esm": ["conv_lstm.input_dropout"],
    }
    assert [bool(variant.task.language_model) for variant in variants] == [0, 0, 1, 0, 1]
    assert [variant.queue for variant in variants] == [[], [], [{"sebtcn.blocks": 2}], [], []]
    assert variants[0].task.last_stage == "cnn"
    assert study.data_requirements.profiles
    assert study.definition.space.size == 9
    assert [count for _, _, count in divide_configs(study.definition, 100)] == [2, 2, 2, 1, 2]


def test_shared_stage_name_is_searched_in_both_models():
    definition = read_study({"model": ["dlbls_ss", "sebtcn"], "sebtcn.blocks": [1, 2]}).definition
    for model, stages in (("dlbls_ss", ["blstm", "sebtcn", "bls"]), ("sebtcn", ["sebtcn"])):
        config = definition.build_job({"model": model, "sebtcn.blocks": 2}).build_config()
        assert (config.model, list(config.settings)) == (model, stages)
        assert config.values["sebtcn.blocks"] == 2


def test_stored_definition_differs_only_from_a_changed_file():
    stored = from_json(to_json(read_study().definition), StudyDefinition)
    assert not read_study(stored=stored).definition.list_differences(stored)
    changed = read_study(changes={"cnn.epochs": 3}, stored=stored).definition
    assert changed.list_differences(stored) == [
        "cnn.epochs of oclstm is 3 here, and 10 in the study"
    ]


def test_override_of_model_keeps_one_choice():
    definition = read_study(changes={"model": "sebtcn"}).definition
    assert {variant.task.model for variant in definition.variants} == {"sebtcn"}


@pytest.mark.parametrize(
    ("space", "header", "message"),
    [
        ({"model": ["oclstm", "lstm"]}, {}, r"\[space\]: model: unknown model"),
        ({"model": "oclstm"}, {}, "write { choices"),
        ({"model": ["oclstm"]}, {"model": "oclstm"}, "top-level key too"),
        ({"inputs": ["pssm", "esm"]}, {}, "names no model"),
        ({"inputs": ["pssm", "esm"]}, {"model": "oclstm"}, "inputs applies to no model"),
        ({"model": ["oclstm"], "blstm.units": [1, 2]}, {}, "unknown hyperparameter 'blstm.units'"),
        ({"model": ["oclstm"]}, {"language_model": "a/b"}, "language_model applies to no model"),
        ({"model": ["oclstm"], "cnn.window": [3, 8]}, {}, "oclstm: .*cnn"),
        (SPACE, {"queue": [{"cnn.depth": 1, "sebtcn.blocks": 1}]}, "no model of this study has"),
    ],
)
def test_invalid_file_names_its_cause(space, header, message):
    with pytest.raises(UserError, match=message):
        read_study(space, **header)


def test_enqueued_config_takes_the_best_variant_that_can_train_it():
    scheduler = make_scheduler(read_study().definition, Budget(9))
    best = {"model": "sebtcn", "inputs": "one_hot,esm", "sebtcn.blocks": 1}
    history = [make_trial(0, make_stage("sebtcn", 0, [70.0]), params=best)]
    for given, expected in (
        ({"sebtcn.blocks": 2}, best | {"sebtcn.blocks": 2}),
        ({"cnn.depth": 1}, {"model": "oclstm", "cnn.depth": 1}),
        ({"model": "conv_lstm"}, {"model": "conv_lstm", "inputs": "one_hot"}),
    ):
        assert scheduler.resolve_enqueued_params(history, given) == expected
    for given, message in (
        ({"model": "dcrnn"}, "unknown choice 'dcrnn'"),
        ({"model": "oclstm", "inputs": "one_hot"}, "no model of this study has"),
        (best, "trial 0 had this config"),
    ):
        with pytest.raises(UserError, match=message):
            scheduler.resolve_enqueued_params(history, given)
