"""The methods paragraph describes exactly what each kind of study did."""

import re
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pytest

from benchmarks.simulated_studies import (
    build_confirmation_result,
    make_fake_metadata,
    propose_next_run,
)
from pssp_opt import read_data
from pssp_opt.api.reports import build_study_methods
from pssp_opt.config.task import LanguageModelId
from pssp_opt.data.frames import as_files
from pssp_opt.database.connection import Database
from pssp_opt.database.refits import RefitRecord, record_refit
from pssp_opt.database.study_metadata import Environment
from pssp_opt.database.workspace import Workspace
from pssp_opt.models.registry import BUILT_IN, get_model
from pssp_opt.reports import paper
from pssp_opt.reports.paper.methods import build_methods
from pssp_opt.reports.study_view import StudyView
from pssp_opt.search.budget import Budget
from pssp_opt.search.confirmation import Confirmation
from pssp_opt.search.history import Machine, Outcome, rank_complete_trials
from pssp_opt.utils.errors import UserError
from tests.support.histories import make_definition, make_stage, make_trial, store_study

OLD = Environment("node1", "Xeon", {"Optuna": "5.1.0", "PyTorch": "2.9.0"})
NEW = replace(OLD, versions=OLD.versions | {"PyTorch": "2.10.0"})
FIXED = {"first.optimizer": "adam", "first.epochs": 2, "first.average_weights": False}


def make_scored_trial(number, score=None, proposed_by="random", machine=("node1", "cpu"), **fields):
    stages = (
        make_stage(name, (number, score), [score or 60 + number]) for name in ("first", "second")
    )
    return make_trial(number, *stages, proposed_by=proposed_by, machine=Machine(*machine), **fields)


def make_view(history=None, metadata=None, task=None, budget=None, **definition):
    default = make_definition()
    definition = {"fixed": FIXED, "task": replace(default.task, **task or {}), **definition}
    history = [make_scored_trial(0), make_scored_trial(1)] if history is None else history
    metadata = replace(make_fake_metadata(2), **{"environments": [OLD], **(metadata or {})})
    budget = budget or Budget(len(history))
    return StudyView("study", replace(default, **definition), metadata, history, budget, {}, None)


def confirm_view(view, folds=()):
    finalists, runs = rank_complete_trials(view.history), []
    definition = Confirmation.from_study(view.definition, finalists, 3, folds)
    while params := propose_next_run(definition, runs):
        score = 70 + params["trial"] / 100 + (params["seed"] + params["trial"]) % 3 / 10
        runs.append(
            make_scored_trial(len(runs), score, machine=("node2", "H100 (GPU 0)"), params=params)
        )
    metadata = replace(view.metadata, environments=[replace(NEW, host="node2")])
    retraining = replace(view, definition=definition, history=runs, metadata=metadata)
    return replace(
        view,
        confirmation_result=build_confirmation_result(definition, runs),
        confirmation_view=retraining,
    )


def get_citation_keys(methods):
    """Return the BibTeX keys, after asserting that they equal those that the LaTeX cites."""
    entries = re.findall(r"^@\w+\{(\w+),", methods.bibtex, re.MULTILINE)
    assert entries == ",".join(re.findall(r"\\cite\{(.*?)\}", methods.latex)).split(",")
    return {re.match(r"\D+\d+", key)[0] for key in entries}


def test_basic_study_describes_and_cites_only_methods_used():
    methods = build_methods(make_view(pruner="none", sampler="gp"))
    assert get_citation_keys(methods) == {
        *("studer2021", "steinegger2017", "kabsch1983", "akiba2019", "kingma2015", "paszke2019")
    }
    for phrase in (
        "30 protein chains (3,000 residues) for training and 10 (1,000 residues) for validation",
        "The predictor was the model stub.",
        "first.dropout (0 to 0.5)",
        "2 configurations, chosen at random.",
        "validation Q3 of 61.00. It was not retrained",
        "first was trained with Adam (Kingma and Ba 2015) for 2 epochs.",
        "scored no test set",
        "on the CPU Xeon. It used Optuna 5.1.0 and PyTorch 2.9.0 (Paszke et al. 2019).",
    ):
        assert phrase in methods.text


def test_asha_study_counts_each_config_once():
    resumed = {"params": {"first.dropout": 0.0}, "proposed_by": "prior"}
    history = [
        make_scored_trial(0, outcome=Outcome.PAUSED, **resumed),
        make_scored_trial(1, proposed_by="queue"),
        make_scored_trial(2, proposed_by="tpe", outcome=Outcome.PAUSED),
        make_scored_trial(3, proposed_by="near tpe", outcome=Outcome.FAILED),
        make_scored_trial(4, proposed_by="gp", outcome=Outcome.INTERRUPTED),
        make_scored_trial(5, **resumed),
    ]
    methods = build_methods(
        make_view(history, pruner="race", scheduler="race", budget=Budget(9, 7200))
    )
    assert {"li2020", "bergstra2011", "ament2023"} < get_citation_keys(methods)
    for phrase in (
        "5 configurations: 1 was chosen as pssp-opt's prior guess at the best, 1 manually, 1 by",
        "2 were trained to the end, 1 was left paused, 1 was lost to a failure and 1 was unf",
        "took 12 s of training, summed over workers, against a budget of 9 configurations or 2.0 h",
    ):
        assert phrase in methods.text
    assert "budget" not in build_methods(make_view(history, budget=Budget(2))).text


@pytest.mark.parametrize("folds", [(), ("a", "b")])
def test_confirmation_states_seeds_folds_and_hardware(folds):
    view = confirm_view(make_view(), folds)
    text, winner = build_methods(view).text, view.confirmation_result["winner"]
    assert "2 finalists were retrained with 3 fresh seeds (1 to 3)" in text
    assert ("2-fold cross-validation" in text) == ("mean cross-validated Q3" in text) == bool(folds)
    assert "Q3, 70.11 (95% interval over seeds {:.2f} to {:.2f}".format(*winner["interval"]) in text
    assert "could not distinguish it from 1 other." in text
    assert "The search ran on the CPU Xeon, and the retraining on the GPU H100." in text
    assert "PyTorch 2.9.0/2.10.0" in text
    assert "optimistic" not in text


def test_asha_sentence_states_rungs_and_always_promoted_configs():
    def build_text(*limits, **first):
        history = [
            make_scored_trial(0, proposed_by="prior", **first),
            make_scored_trial(1, proposed_by="queue"),
        ]
        for record, limit in zip(history[1].stages, limits, strict=True):
            record.max_epochs, record.early_scores = limit, [(1, 60)]
        return build_methods(make_view(history, pruner="race", scheduler="race")).text

    assert "(Li et al. 2020), or ASHA, with promotion" in build_text(None, None)
    assert "compared after 1/16 and 1/4 of their steps, about" in build_text(None, None)
    assert "compared after 1/16 and 1/4 of 9 epochs, about" in build_text(9, 9)
    assert "their steps or, with early stopping, of 9 epochs" in build_text(None, 9)
    assert "not apply to manually chosen configurations or the prior guess." in build_text(9, 9)
    assert "not apply to manually chosen configurations." in build_text(
        9, 9, outcome=Outcome.PAUSED
    )
    assert (
        "not apply"
        not in build_methods(make_view([make_scored_trial(0, proposed_by="queue")])).text
    )


def test_asha_sentence_states_the_options_of_the_study():
    options = {"rungs": [0.01, 0.02, 0.125, 0.3], "reduction_factor": 4}
    view = make_view(pruner="race", scheduler="race", pruner_options=options)
    record = view.history[0].stages[0]
    record.early_scores = [(0.02 * record.epochs, 60)]
    assert (
        "a reduction factor of 4: training runs were compared after 1/50, 1/8 and 30% of their "
        "steps, about the best 1/4 by"
    ) in build_methods(view).text


def test_diverged_winner_is_reported_as_stopped_sooner():
    view = make_view()
    assert "diverged" not in build_methods(view).text
    view.winner.stages[0].diverged = True
    assert "first diverged and so stopped sooner." in build_methods(view).text


def test_dataframe_source_is_not_named_after_its_copy(tiny_file):
    files = as_files([read_data(tiny_file), tiny_file], "data", Path("runs").resolve())
    assert (
        "for validation. " in build_methods(make_view(metadata={"sources": {"train": files}})).text
    )


def test_optuna_components_are_cited_and_plugin_string_options_redacted():
    history = [
        make_scored_trial(0, proposed_by="CmaEsSampler"),
        make_scored_trial(1, proposed_by="near CmaEsSampler"),
    ]
    sampler = {"sampler": "CmaEsSampler", "sampler_options": {"popsize": 8}}
    methods = build_methods(make_view(history, pruner="HyperbandPruner", **sampler))
    assert (
        "1 was chosen by Optuna's CmaEsSampler (popsize = 8) (Hansen 2016) and 1 near"
        in methods.text
    )
    assert get_citation_keys(methods) & {"li2018", "li2020"} == {"li2018"}
    methods = build_methods(
        make_view(pruner="mine", pruner_options={"token": "hunter2", "warm_up": 2})
    )
    assert "the pruner mine (token = ..., warm_up = 2) decided" in methods.text


def test_epochs_are_stated_as_maximum_with_patience():
    fixed = FIXED | {"first.patience": 1, "first.schedule": "constant"}
    assert (
        "at most 2 epochs, ending early after 1 epoch with"
        in build_methods(make_view(fixed=fixed)).text
    )


def test_methods_omit_host_directory_and_gpu_uuid():
    embedder = LanguageModelId("/home/ada/esm2_t6", "digest", 320, 8)
    view = make_view(
        [make_scored_trial(0, machine=("node1", "A100 (GPU GPU-5ecre7)", "/home/ada/cache"))],
        metadata={"sources": {"train": ["/home/ada/my_set.parquet:train"]}},
        task={"inputs": ("esm",), "language_model": embedder, "model": "conv_lstm"},
    )
    methods = build_methods(view)
    assert not re.search("home|ada/|node1|5ecre7", methods.text + methods.latex)
    assert "from my_set.parquet." in methods.text
    assert (
        "It read embeddings from the frozen ESM-2 (Lin et al. 2023) model esm2_t6" in methods.text
    )
    assert "phmmer (Eddy 2011; Larralde and Zeller 2023) hit at E ≤ 0.001" in methods.text
    assert "studer2021" not in get_citation_keys(methods)


@pytest.mark.parametrize("model", [*BUILT_IN, "not_installed_here"])
def test_published_model_is_cited(model):
    stages = [s.name for s in get_model(model).stages] if model in BUILT_IN else ["first"]
    methods = build_methods(
        make_view(task={"model": model}, stage_versions=dict.fromkeys(stages, 1))
    )
    (sentence,) = (line for line in methods.latex.splitlines() if "The predictor" in line)
    assert ("\\cite" in sentence) == (model not in ("conv_lstm", "not_installed_here"))
    assert ("one-hot" in methods.text) == (model not in ("oclstm", "not_installed_here"))


def test_citation_keys_match_bibtex_entries():
    directory = Path(paper.__file__).parent
    code = "".join(path.read_text() for path in directory.glob("*.py"))
    entries = re.findall(r"^% .*\n@\w+\{(\w+),", (directory / "references.bib").read_text(), re.M)
    assert set(re.findall(r"""['"]([a-z]+\d{4}\w+)['"]""", code)) == set(entries)


def test_versions_come_from_runs_that_trained_trials():
    def merge_run(metadata, environment, trial_count):
        return metadata.merge_run(replace(metadata, environments=[environment]), trial_count)

    metadata = merge_run(merge_run(make_view().metadata, OLD, 1), replace(NEW, host="login"), 1)
    metadata = merge_run(merge_run(metadata, NEW, 2), NEW, 3)
    assert [environment.first_trial for environment in metadata.environments] == [0, 1, 2]
    assert "PyTorch 2.9.0 (" in build_methods(replace(make_view(), metadata=metadata)).text
    longer = make_view([make_scored_trial(n) for n in range(3)])
    assert "PyTorch 2.9.0/2.10.0 (" in build_methods(replace(longer, metadata=metadata)).text
    (current,) = metadata.record_environment(Path()).environments
    assert current.versions["Optuna"] == version("optuna")


def test_metadata_missing_from_release_0_1_0_is_reported_as_not_recorded():
    old = {"edition": 1, "sources": {"train": ["/data/a.parquet"]}}
    text = build_methods(make_view(metadata=old | {"environments": []})).text
    assert (
        "on a CPU. It used PyTorch (Paszke et al. 2019); the software's versions were not" in text
    )
    assert "within a file that named each chain's family, shared one; elsewhere a phmmer" in text
    assert build_methods(make_view(metadata=old)).text.endswith(
        "earlier runs recorded no versions."
    )


def test_study_without_complete_trial_raises_user_error():
    with pytest.raises(UserError, match="no complete trial yet"):
        build_methods(make_view([]))


def test_search_time_excludes_stages_that_another_study_cached():
    history = [make_scored_trial(0), make_scored_trial(1), make_scored_trial(2)]
    history[0].stages[0].cached, history[0].stages[0].seconds = True, 30
    # Trial 2 reuses the first stage that trial 1 of this search trained.
    history[2].stages[0].key, history[2].stages[0].cached = history[1].stages[0].key, True
    text = build_methods(make_view(history, budget=Budget(3, 7200))).text
    assert "The search took 4 s of training" in text
    assert "stages that earlier runs had trained in 30 s, which counted towards that budget" in text
    history[0].stages[0].cached = False
    assert "earlier runs" not in build_methods(make_view(history)).text


def test_stage_solved_within_this_search_is_not_credited_to_earlier_runs():
    history = [make_scored_trial(0), make_scored_trial(1)]
    wide, narrow = (trial.stages[-1] for trial in history)
    narrow.cached, narrow.solved_with = True, wide.key
    assert "earlier runs" not in build_methods(make_view(history)).text
    narrow.solved_with = "another study's key"
    assert "earlier runs" in build_methods(make_view(history)).text


def test_stored_refits_are_described_once_each(storage):
    view = make_view()
    with Database(Workspace.locate().url, create=True) as database:
        study = store_study(database, "study", view.definition, view.history)
        assert "refit" not in build_methods(StudyView.read(study)).text
        record_refit(study, RefitRecord(1, [1, 2], []))
        record_refit(study, RefitRecord(1, [1, 2], ["/home/ada/cb513.parquet"]))
        record_refit(study, RefitRecord(0, [0], []))
    text = build_study_methods("study").text
    assert text.count("refitted") == 2
    assert (
        "selected configuration was then refitted as an ensemble of seeds 1 and 2 on all 40" in text
    )
    assert "no validation score, and was scored separately on cb513.parquet." in text
    assert "trial 0, which was not selected, was then refitted with seed 0" in text
