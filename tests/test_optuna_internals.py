"""If one of these fails after an upgrade, Optuna has moved something that we rely on."""

import re
from pathlib import Path

import numpy as np
import optuna
import pytest
from sqlalchemy import inspect

import pssp_opt
from pssp_opt.database import optuna_internals as internals
from pssp_opt.search.optuna_internals import CandidateGPSampler

FIX_HINT = "Update optuna_internals.py in pssp_opt/database or pssp_opt/search."
TABLES = {
    "studies": {"study_id", "study_name"},
    "study_system_attributes": {"study_id", "key"},
    "trials": {"trial_id", "study_id", "number", "state", "datetime_start", "datetime_complete"},
    "trial_params": {"trial_id", "param_name", "param_value", "distribution_json"},
    "trial_values": {"trial_id", "value"},
    "trial_system_attributes": {"trial_id", "key", "value_json"},
    "trial_user_attributes": {"trial_id", "key", "value_json"},
}


@pytest.fixture
def rdb():
    return optuna.storages.RDBStorage("sqlite:///optuna.db")


def test_gp_sampler_selects_among_candidates():
    space, candidates = (
        {"x": optuna.distributions.FloatDistribution(0, 1)},
        [{"x": 0.1}, {"x": 0.9}],
    )
    for penalties, expected in (([0, 0], candidates[1]), ([0, 1e9], candidates[0])):
        sampler = CandidateGPSampler(candidates, np.array(penalties), seed=0)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for x in (0.0, 0.2, 0.4, 0.6):
            study.add_trial(optuna.create_trial(value=x, params={"x": x}, distributions=space))
        study.ask(space)
        assert sampler.chosen == expected, f"GPSampler._optimize_acqf has changed. {FIX_HINT}"


def test_optuna_calls_join_outer_transaction(rdb):
    assert hasattr(rdb, "engine"), f"RDBStorage.engine has moved. {FIX_HINT}"
    assert hasattr(rdb, "scoped_session"), f"RDBStorage.scoped_session has moved. {FIX_HINT}"
    with internals.get_engine(rdb).connect() as connection:
        connection.exec_driver_sql("BEGIN")
        with internals.join_transaction(rdb, connection):
            rdb.create_new_study([optuna.study.StudyDirection.MAXIMIZE], "undone")
            assert len(rdb.get_all_studies()) == 1
        connection.rollback()
    assert not rdb.get_all_studies(), f"RDBStorage now commits by itself. {FIX_HINT}"


def test_cached_storage_exists(rdb):
    assert hasattr(optuna.storages, "_CachedStorage"), f"_CachedStorage has moved. {FIX_HINT}"
    optuna.create_study(storage=rdb, study_name="one")
    assert [s.study_name for s in internals.add_trial_cache(rdb).get_all_studies()] == ["one"]


def test_metric_names_are_read_from_system_attribute(rdb):
    study = optuna.create_study(storage=rdb, study_name="one")
    rdb.set_study_system_attr(rdb.get_study_id_from_name("one"), internals.METRIC_NAMES, ["q8"])
    assert study.metric_names == ["q8"], f"The metric's name is kept elsewhere. {FIX_HINT}"


@pytest.mark.parametrize("table", TABLES)
def test_directly_read_columns_exist(rdb, table):
    columns = {column["name"] for column in inspect(internals.get_engine(rdb)).get_columns(table)}
    assert TABLES[table] <= columns, "Update pssp_opt/database/ and storage/views.sql."


def test_only_internals_modules_use_private_optuna_names():
    private = re.compile(
        r"optuna\w*(\.\w+)*\._|from optuna\S* import .*\b_|storage\.(_|engine|scoped_session)"
    )
    sources = Path(pssp_opt.__file__).parent.rglob("*.py")
    names = {path.name for path in sources if private.search(path.read_text())}
    assert names == {"optuna_internals.py"}
