"""A stored budget is lowered only by an explicit option."""

from pathlib import Path

import pytest

from pssp_opt import create_study, load_study, run_study
from pssp_opt.database.workspace import Workspace
from pssp_opt.workers.launcher import Launcher
from pssp_opt.workers.preparation import prepare_study
from tests.support.commands import read_snapshot
from tests.support.inputs import write_study

STUDY = Path("study.toml")


def test_file_resumes_study_to_extended_budget(tiny_file):
    create_study(write_study(STUDY, tiny_file, trials=1), trials=2)
    assert len(run_study(STUDY).history) == read_snapshot().budget.trials == 2


@pytest.mark.parametrize(
    ("file_values", "changes", "expected"),
    [
        ({"trials": 3, "train_time": 60}, {}, (30, 600)),
        ({"trials": 50, "train_time": 900}, {}, (50, 900)),
        ({"trials": 3}, {}, (30, None)),
        ({"trials": 3, "train_time": 60}, {"search.trials": 5}, (5, 600)),
        ({"trials": 3, "train_time": 60}, {"search.train_time": 90}, (30, 90)),
    ],
)
def test_only_option_lowers_stored_budget(tiny_file, file_values, changes, expected):
    create_study(write_study(STUDY, tiny_file, trials=30, train_time=600))
    write_study(STUDY, tiny_file, **file_values)
    assert prepare_study(STUDY, Workspace.locate(), changes=changes).limits.budget == expected


def test_repeated_create_study_keeps_extended_budget(tiny_file):
    write_study(STUDY, tiny_file)
    for trials in (3, 30, 3):
        create_study(STUDY, trials=trials)
    assert read_snapshot().budget.trials == 30


@pytest.mark.parametrize(
    ("study", "trials", "expected"), [(STUDY, None, 2), (None, None, 2), (None, 1, 1)]
)
def test_budget_raised_while_another_run_prepares_is_kept(tiny_file, study, trials, expected):
    create_study(write_study(STUDY, tiny_file, trials=1))
    workspace = Workspace.locate()
    stale = prepare_study(study, workspace, "study", trials=trials)
    create_study(STUDY, trials=2)
    # The launcher stores its limits, then sees this stop request and starts no worker.
    load_study("study").stop()
    prepared, _ = Launcher(workspace).run(lambda: stale)
    assert (read_snapshot().budget.trials, prepared.limits.trials) == (expected, expected)
