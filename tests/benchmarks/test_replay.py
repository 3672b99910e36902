import math
import statistics

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.search.peers import Peer, PlainScript
from benchmarks.search.simulation import SchedulerSimulation
from benchmarks.search.tables import GridTable, ProteinTable, PublicTable


@pytest.fixture(scope="module")
def table():
    return ProteinTable("dlbls-ss-tuning")


def test_scheduler_and_peer_are_charged_alike_for_the_same_config(table):
    prior = table.definition.prior
    *_, end = table.iter_points(prior)
    asha = SchedulerSimulation(table, 0, stop_score=0).run(1).results[0]
    peer = Peer(table, 0, stop_score=0, method="Hyperband", prior=prior).run(1).results[0]
    assert asha.score == peer.score == end.score
    assert end.seconds < peer.seconds < 1.2 * end.seconds
    assert end.seconds < asha.seconds < 1.2 * end.seconds


def test_busy_time_is_summed_over_workers(table):
    first = PlainScript(table, 0, stop_score=0).run(4).results[0]
    assert first.busy_seconds == pytest.approx(4 * first.seconds)


def test_public_table_returns_the_nearest_curve_up_to_its_divergence(tmp_path):
    losses = [[9.0, 3.0, 2.0, 1.0], [9.0, 4.0, math.nan, 0.5]]
    pq.write_table(pa.table({"l2": [1e-4, 1.0], "valid_loss": losses}), tmp_path / "task.parquet")
    table = PublicTable(tmp_path / "task.parquet")
    assert [point.score for point in table.iter_points({"task.l2": 5e-3})] == [-3, -2, -1]
    assert [point.score for point in table.iter_points({"task.l2": 2e-2})] == [-4, None]


def test_new_config_takes_the_nearest_row_that_its_run_has_not_used(tmp_path):
    losses = [[9.0, 3.0], [9.0, 4.0], [9.0, 5.0]]
    rows = pa.table({"l2": [1e-4, 1e-2, 1.0], "valid_loss": losses})
    pq.write_table(rows, tmp_path / "task.parquet")
    table = PublicTable(tmp_path / "task.parquet")
    for run in (table.copy_for_run(), table.copy_for_run()):
        curves = [run.get_training({"task.l2": l2}, 0).curve for l2 in (1e-4, 2e-4, 1e-4)]
        assert curves == [[-3], [-4], [-3]]


@pytest.mark.parametrize("name", ["dlbls-ss-fine", "oclstm-fine"])
def test_fine_table_has_positive_costs_and_few_configs_with_the_high_score(name):
    table = GridTable(name)
    assert len(table.definition.space) >= 6
    for params in table.definition.space.iter_grid():
        assert all(point.seconds > 0 for point in table.iter_points(params))
    fraction = statistics.fmean(score >= table.high_score for score in table.final_scores)
    assert 0.01 <= fraction < 0.05
