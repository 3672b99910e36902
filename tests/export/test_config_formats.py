"""Configs and studies as JSON and YAML, and the examples of docs/other-tools.md."""

import json
import tomllib
from pathlib import Path

import pytest
import yaml

import pssp_opt
from pssp_opt import UserError
from pssp_opt.config.file_formats import parse_config_file
from pssp_opt.config.yaml_syntax import format_yaml
from pssp_opt.inference.config_copies import write_config_copies
from pssp_opt.inference.member_list import format_member_list, read_member_list
from tests.support.commands import invoke_command
from tests.support.documentation import run_example_command, write_example_files
from tests.support.files import read_directory_contents, write_file
from tests.support.inputs import TINY, sample_rows, write_rows

STUDY = """\ufeff
model: conv_lstm
data: {{train: {data}}}
search: {{sampler: random, pruner: none, trials: 2}}
space:
  conv_lstm.learning_rate: {{low: 1e-2, high: 2e-2, log: yes}}
fixed:
  conv_lstm: {{units: 6, blocks: 1, epochs: 3, batch_residues: 200}}
  conv_lstm.average_weights: no
  conv_lstm.gradient_clip: null
"""
ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)
)


@pytest.fixture(scope="module")
def state_directory(tmp_path_factory, tiny_file):
    directory = tmp_path_factory.mktemp("formats")
    path = write_file(directory / "small.yml", STUDY.format(data=tiny_file))
    study = pssp_opt.create_study(path, folder=directory / "pssp-runs")
    study.run(progress=False)
    study.confirm(top=1, seeds=2, progress=False)
    return directory / "pssp-runs"


@pytest.fixture
def study(state_directory, monkeypatch):
    monkeypatch.setenv("PSSP_OPT_DIR", str(state_directory))
    return pssp_opt.load_study("small")


@pytest.mark.parametrize(
    "options", [{"ensemble": True}, {"refit": True}, {"top": 2}, {"config_only": True}], ids=str
)
def test_copies_equal_the_toml_and_are_replaced_with_it(study, options):
    options |= {"allow_collapsed": True, "force": True}
    out = study.export(
        "out", formats=["json", "YAML"], onnx="config_only" not in options, **options
    )
    paths = list(out.rglob("config.toml"))
    assert len(paths) == options.get("top", 1)
    for path in paths:
        expected, stored = tomllib.loads(path.read_text()), path.with_suffix(".json").read_text()
        as_json, as_yaml = json.loads(stored), path.with_suffix(".yaml").read_text()
        assert ("--refit" in as_json.pop("$comment", "") and "--refit" in as_yaml) == (
            "refit" in options
        )
        assert as_json == yaml.safe_load(as_yaml) == expected
        assert parse_config_file(path.with_suffix(".json")) == expected
        assert expected["fixed"]["conv_lstm.average_weights"] is False
        assert path.with_name("model.onnx").exists() != ("config_only" in options)
    study.export("out", **options)
    assert not [*out.rglob("config.json"), *out.rglob("*.yaml"), *out.rglob("*.onnx")]


def test_users_own_json_survives_replacement(study):
    own_path = write_file("out/config.json", '{"model": "mine"}')
    study.export("out", force=True, allow_collapsed=True)
    assert own_path.read_text() == '{"model": "mine"}'


def test_documented_examples_run_and_retrain_equal_weights(study, capsys):
    write_rows("new.parquet", sample_rows(2, 0, 0))
    for line in write_example_files("other-tools.md", {"profiles/": "new.parquet"}):
        invoke_command(*line.split()[1:]) if "pssp-opt" in line else run_example_command(line)
    assert "ConvLstm" in capsys.readouterr().out
    assert Path("predictions/predictions.html").exists() and Path("chain.html").exists()
    assert Path("again/model.onnx").exists()
    pssp_opt.train("model/config.json", "from-json", progress=False)
    first, *others = (read_directory_contents(name) for name in ("model", "again", "from-json"))
    assert all(other["weights.safetensors"] == first["weights.safetensors"] for other in others)


@pytest.mark.parametrize("name", ["json", "yaml"])
def test_member_list_names_the_members_copies(name):
    write_file("config.toml", format_member_list([2, 1]))
    for number in (1, 2):
        write_file(f"member-{number}.toml", f"seed = {number}")
    write_config_copies(Path(), [name])
    members = read_member_list(f"config.{name}")
    assert [(path.suffix, parse_config_file(path), weight) for path, weight in members] == [
        (f".{name}", {"seed": 1}, 2),
        (f".{name}", {"seed": 2}, 1),
    ]


def test_yaml_scalars_have_the_types_that_users_expect():
    text = "a: &a {x: [1e-3, 010, 1:30, 2027-01-01, no, 'no', ~], on: 1_000}\nb: {<<: *a}\nc:"
    expected = {"x": [0.001, 10, "1:30", "2027-01-01", False, "no", "none"], "on": 1000}
    assert parse_config_file(write_file("a.yaml", text)) == {"a": expected, "b": expected}
    table = {"a": ["12e345", "no", "089", "null", 1e-5, *TINY["conv_lstm"].values()]}
    assert parse_config_file(write_file("b.yaml", format_yaml(table))) == table
    assert parse_config_file(write_file("c.JSON", '\ufeff{"a": 1e-3}')) == {"a": 0.001}


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("yaml", "a: !!python/object/apply:os.getcwd []", "remove the YAML tag"),
        ("yaml", "a: !!bool maybe", "remove the YAML tag"),
        ("yaml", ALIAS_BOMB, "aliases expanded"),
        ("yaml", "a: &a [*a]", "aliases expanded"),
        ("yaml", "a: 1\na: 2", "line 2.*given twice"),
        ("yaml", "a:\n\tb: 1", r"not valid YAML.*\(line 2\)"),
        ("yaml", "a: \0", "not valid YAML"),
        ("yaml", "[a]: 1", "key must be text"),
        ("yaml", "", "must hold a mapping"),
        ("yaml", "a: " + "[" * 600, "nest over"),
        ("json", "[" * 100_000, "nest over"),
        ("json", '{"a": 1, "a": 2}', "given twice"),
        ("json", '{"a": 1,}', "not valid JSON"),
        ("json", '{"model": "\\ud800"}', "not a Unicode character"),
        ("json", " " * 1_000_001, "over 1 MB"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_invalid_file_gives_one_short_message(suffix, text, message):
    with pytest.raises(UserError, match=message) as error:
        pssp_opt.train(write_file(f"a.{suffix}", text))
    assert len(str(error.value)) < 200 and "\n" not in str(error.value)


def test_invalid_options_are_rejected_before_the_study_is_opened():
    for options, message in (("--format=xml", "unknown format"), ("--onnx", "--config-only")):
        with pytest.raises(UserError, match=message):
            invoke_command("export", "missing", "--out=out", "--config-only", options)
