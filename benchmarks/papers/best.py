"""The steps that search for our configs on a subset of the data, and train the winners."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w
from safetensors.numpy import load_file

from benchmarks.papers.experiment import (
    CASP,
    SEQUENCE_ONLY,
    WITH_PROFILES,
    Experiment,
    HeldOutSets,
    Result,
    repeat_option,
)
from pssp_opt.config.documents import read_document
from pssp_opt.utils.files import get_builtin_study_path, write_text

ENSEMBLE = 2

_SUBSET_SOURCES = ("sample", "data/cullpdb25.parquet")

Config = dict[str, Any]
Step = Callable[[Experiment], Result]


def _get_filtered_path(source: str, inputs: str) -> str:
    return f"{Path(source).stem}-for-{inputs}.parquet"


def _build_data_options(*files: str) -> list[str]:
    return repeat_option("--data", files)


ALL_DATA = _build_data_options("data/pdb.parquet", "data/cullpdb25.parquet")
# ESM-2 650M would take a core seven hours to embed all the data.
EMBEDDING_DATASETS = _build_data_options(
    *(_get_filtered_path(source, "sequence") for source in _SUBSET_SOURCES)
)


class Search(NamedTuple):
    sets: HeldOutSets
    searched: Sequence[str]
    """The sources that it runs on, once they are filtered."""
    data: Sequence[str]
    """The options that name what its winner is trained on."""


SEARCHES = {
    "pssm": Search(WITH_PROFILES, _SUBSET_SOURCES, ALL_DATA),
    "sequence": Search(SEQUENCE_ONLY, _SUBSET_SOURCES[:1], EMBEDDING_DATASETS),
}


def build_winning_config(inputs: str, searched: Result) -> Config:
    params = {
        name: float(f"{value:.3g}") if isinstance(value, float) else value
        for name, value in searched["winner"]["params"].items()
    }
    # By its path, since a name would resolve to a copy in the working directory.
    study = read_document(get_builtin_study_path(f"search-{inputs}"))
    return study.header | {"ensemble": ENSEMBLE, "fixed": params | study.fixed}


def add_profiles(config: Config) -> Config:
    return config | {"inputs": ["pssm", *config["inputs"]]}


def _run_search(experiment: Experiment, inputs: str) -> Result:
    """Search and confirm on data without the test sets' relatives, scoring no test set."""
    against = SEARCHES[inputs].sets.against_options
    for source in _SUBSET_SOURCES:
        out = _get_filtered_path(source, inputs)
        experiment.run_command("data", "filter", source, *against, "--out", out, "--force")
    data = _build_data_options(
        *(_get_filtered_path(source, inputs) for source in SEARCHES[inputs].searched)
    )
    search = experiment.run_search(experiment.step, *data, *experiment.workers)
    finalists = ("--top", "3", "--seeds", "2", *experiment.workers)
    return {"search": search} | experiment.confirm(experiment.step, *finalists)


def _train(experiment: Experiment, config: Config, sets: HeldOutSets, *options: str) -> Result:
    """Train and score `config`. `options` give the data and the rule on homologues."""
    model = experiment.step
    write_text(experiment.directory / f"{model}.toml", tomli_w.dumps(config))
    trained = experiment.train(model, f"{model}.toml", *options)
    weights = load_file(experiment.directory / model / "weights.safetensors")
    size = {"config": config, "parameters": sum(weight.size for weight in weights.values())}
    return size | trained | experiment.evaluate(model, sets)


def _train_strict(experiment: Experiment, config: Config, search: Search) -> Result:
    return _train(experiment, config, search.sets, *search.data, *search.sets.strict_options)


def _load_winner(experiment: Experiment, inputs: str) -> Config:
    return build_winning_config(inputs, experiment.load_result(f"search-{inputs}"))


def _train_ensemble(experiment: Experiment, inputs: str) -> Result:
    return _train_strict(experiment, _load_winner(experiment, inputs), SEARCHES[inputs])


def _train_single(experiment: Experiment, inputs: str) -> Result:
    config = _load_winner(experiment, inputs) | {"ensemble": 1}
    return _train_strict(experiment, config, SEARCHES[inputs])


def _train_with_papers_rule(experiment: Experiment) -> Result:
    data = (*ALL_DATA, *_build_data_options("data/test_relatives.parquet"))
    return _train(experiment, _load_winner(experiment, "pssm"), WITH_PROFILES, *data)


def _train_best_esm(experiment: Experiment) -> Result:
    config = add_profiles(_load_winner(experiment, "sequence"))
    return _train_strict(experiment, config, SEARCHES["sequence"]._replace(sets=CASP))


def _build_steps(inputs: str) -> dict[str, Step]:
    steps = {"search": _run_search, "best": _train_ensemble, "single": _train_single}
    return {f"{name}-{inputs}": partial(step, inputs=inputs) for name, step in steps.items()}


GROUPS: dict[str, dict[str, Step]] = {
    "best": _build_steps("pssm") | {"pssm-papers-rule": _train_with_papers_rule},
    "sequence": _build_steps("sequence") | {"best-esm": _train_best_esm},
}
STEPS = GROUPS["best"] | GROUPS["sequence"]
