"""A study of release 0.1.0 resumes from its stored definition as it does from its file."""

from pathlib import Path

import pssp_opt
from pssp_opt.database.workspace import Workspace
from pssp_opt.workers.preparation import prepare_study
from tests.support.releases import parametrize_databases


@parametrize_databases("sqlite")
def test_stored_study_has_definition_and_data_of_its_file(project):
    from_file = prepare_study("stopped.toml", Workspace.locate())
    Path("stopped.toml").unlink()
    stored = prepare_study("stopped", Workspace.locate())
    assert not stored.definition.list_differences(from_file.definition)
    assert stored.data.digest == from_file.data.digest
    study = pssp_opt.load_study("dlbls-tiny")
    assert study.trials_dataframe().value.max() == study.best.value
    assert "Mean of seeds" in study.verdict._repr_html_()
    assert not study.verdict.scores_dataframe().empty
