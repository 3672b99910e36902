from pathlib import Path

import pytest

from pssp_opt.config.documents import read_document
from pssp_opt.config.toml_parsing import parse_overrides
from pssp_opt.planning.study_file import check_study
from pssp_opt.utils.errors import UserError

HEADER = 'model = "oclstm"\n'
DEPTH = '[space]\n"cnn.depth" = { low = 1, high = 3 }\n'


def read_study(text, *changes, stored=None):
    Path("study.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return check_study(read_document("study.toml", changes=parse_overrides(changes)), stored=stored)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (DEPTH, "names no model"),
        ('model = "oclstn"\n' + DEPTH, "Did you mean 'oclstm'"),
        (HEADER + "sead = 1\n" + DEPTH, "Did you mean 'seed'"),
        (HEADER + "states = 4\n" + DEPTH, "one of 3, 8"),
        (HEADER + 'states = 3\nobjective = "q8"\n' + DEPTH, "objective for 3 states"),
        (HEADER + "[space]", "no hyperparameter of cnn, bilstm is searched"),
        (HEADER + 'inputs = ["one_hot"]\n' + DEPTH, "oclstm has its own"),
        ('model = "dcrnn"\ninputs = ["psm"]', "Did you mean 'pssm'"),
        (HEADER + DEPTH + "seed = 1", "move seed to the top"),
        (HEADER + DEPTH + "[search]\ntrails = 3", "Did you mean 'trials'"),
        (HEADER + DEPTH + "[search]\ntrials = 0", "at least 1"),
        (HEADER + DEPTH + '[search]\ntrial_timeout = "soon"', "not a positive duration"),
        (HEADER + DEPTH + '[fixed]\n"cnn.momentun" = 0.5', "Did you mean 'cnn.momentum'"),
        (HEADER + DEPTH + '[fixed]\n"cnn.momentum" = nan', "finite"),
        (HEADER + DEPTH + '[fixed]\n"cnn.depth" = 2', "Search it or fix it"),
        (HEADER + DEPTH + '[[queue]]\n"cnn.depth" = 4', r"4 is not in \[space\]"),
        (HEADER + "[space]\ncnn.depth = { low = 3, high = 1 }", "reversed"),
        (HEADER + "[space]\ncnn.depth = { low = 3, high = 3 }", "empty"),
        (HEADER + "[space]\ncnn.depth = { choices = [] }", "at least one"),
        (HEADER + "[space]\ncnn.depth = { low = 0, high = 3 }", "at least 1"),
        (HEADER + "[space]\ncnn.depth = { low = 1, hihg = 3 }", "Did you mean 'high'"),
        (HEADER + "[space]\ncnn.depth = { low = 1, high = 4, step = 2 }", "do not reach 4"),
        (
            HEADER + "[space]\ncnn.batch_residues = { low = 1, high = 1000000000 }",
            "over 100,000 steps",
        ),
        (HEADER + "[space]\ncnn.l2 = { low = 0, high = 1, log = true }", "cannot include zero"),
        (HEADER + "[space]\ncnn.window = { low = 13, high = 19 }", "cnn.window = 14.*odd"),
        (HEADER + '[search]\nsampler = "grid"\n[space]\ncnn.l2 = { low = 0, high = 1 }', "a step"),
        (HEADER + "[space", "not valid TOML"),
        ((HEADER + DEPTH).encode("utf-16"), "Save it as UTF-8"),
        pytest.param("#" * 1_000_001, "over 1 MB", id="huge"),
    ],
)
def test_invalid_study_file_raises_user_error(text, cause):
    with pytest.raises(UserError, match=cause):
        read_study(text)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + (HEADER + DEPTH).replace("\n", "\r\n"),
        HEADER + "[space]\ncnn.depth = { high = 3.0, low = 1, step = 1 }",
        HEADER + "[space.cnn.depth]\nlow = 1\nhigh = 3",
        HEADER + "states = 8\n" + DEPTH + '[fixed]\ncnn.window = 19\n[search]\nsampler = "GP"',
        HEADER + DEPTH + '[search]\ntrials = 7\nworkers = 3\ntrial_timeout = "1h30m"',
    ],
)
def test_equivalent_study_files_give_the_same_definition(text):
    assert read_study(text).definition == read_study(HEADER + DEPTH).definition


def test_overrides_change_fixed_values_space_and_limits():
    changes = ["cnn.depth=2", "space.cnn.pooling=['max', 'average']", "search.trials=7", "seed=3"]
    study = read_study(HEADER + DEPTH, *changes, "cnn.form=chain", "search.objective=sov3")
    definition = study.definition
    assert list(definition.space) == ["cnn.pooling"]
    assert (definition.fixed["cnn.depth"], definition.fixed["cnn.form"]) == (2, "chain")
    assert (study.limits.trials, definition.task.seed, definition.task.objective) == (
        7,
        3,
        "sov3",
    )


@pytest.mark.parametrize(
    "name",
    [
        "quickstart",
        "oclstm-quick",
        "oclstm",
        "oclstm-bilstm",
        "dlbls-ss",
        "conv-lstm",
        "search-pssm",
    ],
)
def test_built_in_studies_are_valid_and_only_quick_ones_name_data(name):
    document = read_document(name)
    assert check_study(document).definition.sampler == "gp"
    assert bool(document.sources.train) == ("quick" in name)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("rung=[0.5]", "unknown key 'rung'. Did you mean 'rungs'"),
        ("rungs=0.5", r"rungs: must be a list of 1 to 10 fractions.*not 0\.5"),
        ("rungs=[]", "rungs: must be a list of 1 to 10"),
        (f"rungs={[n / 12 for n in range(1, 12)]}", "rungs: must be a list of 1 to 10"),
        ("rungs=[1, 4]", "rungs: must be above 0 and below 1, not 1"),
        ("rungs=[0, 0.5]", "rungs: must be above 0 and below 1, not 0"),
        ("rungs=['1/4']", "rungs: must be a number, not '1/4'"),
        ("rungs=[0.5, 0.5]", r"rungs: must be strictly increasing, not \[0.5, 0.5\]"),
        ("rungs=[0.01]", "rungs: the last must be at least 0.0625, not 0.01"),
        ("reduction_factor=1", "reduction_factor: must be at least 2 and at most 100, not 1"),
        ("reduction_factor=2.5", "reduction_factor: must be .*, not 2.5"),
    ],
)
def test_invalid_asha_option_raises_user_error(option, cause):
    with pytest.raises(UserError, match=f"pruner_options: {cause}"):
        read_study(HEADER + DEPTH, f"search.pruner_options.{option}")


def test_default_asha_options_do_not_change_the_identity():
    options = "{rungs=[0.015625, 0.0625, 0.25], reduction_factor=3}"
    definition = read_study(HEADER + DEPTH, f"search.pruner_options={options}").definition
    assert definition == read_study(HEADER + DEPTH).definition
    assert definition.pruner_options == {}


def test_stored_study_keeps_its_asha_options_and_differs_from_others():
    stored = read_study(HEADER + DEPTH, "search.pruner_options={rungs=[0.5]}").definition
    assert stored.pruner_options == {"rungs": [0.5]}
    assert read_study(HEADER + DEPTH, stored=stored).definition == stored
    changed = read_study(HEADER + DEPTH, "search.pruner_options.reduction_factor=2", stored=stored)
    assert changed.definition.list_differences(stored) == [
        'pruner_options is {"rungs": [0.5], "reduction_factor": 2} here, '
        'and {"rungs": [0.5]} in the study'
    ]
