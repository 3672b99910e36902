"""Running a sweep to its result."""

import logging
from collections.abc import Callable

from pssp_opt.confirmation.confirm import StoppedRun, hold_scoring_lock
from pssp_opt.database.connection import Database
from pssp_opt.database.studies import open_study
from pssp_opt.database.sweep_scores import read_sweep_test_scores, write_sweep_test_scores
from pssp_opt.search.history import rank_complete_trials
from pssp_opt.sweeps.cost import estimate_sweep_cost, format_sweep_cost
from pssp_opt.sweeps.held_out_scores import score_test_sets
from pssp_opt.sweeps.preparation import PreparedSweep
from pssp_opt.sweeps.results import SweepResult, read_sweep_result
from pssp_opt.utils.errors import StudyFailed
from pssp_opt.workers.launcher import Launcher
from pssp_opt.workers.prepared_study import PreparedStudy

_log = logging.getLogger(__name__)


def run_sweep(prepare: Callable[[], PreparedSweep], launcher: Launcher) -> SweepResult | StoppedRun:
    """Run or resume the sweep that `prepare` returns, and score the requested test sets."""

    def prepare_and_log_cost() -> PreparedStudy:
        sweep = prepare()
        if not sweep.is_resumed:
            _log.info(format_sweep_cost(estimate_sweep_cost(sweep, launcher)))
        return sweep.study

    prepared, result = launcher.run(prepare_and_log_cost)
    if result.stopped_by:
        return {"stopped_by": result.stopped_by}
    if not rank_complete_trials(result.history):
        raise StudyFailed(f"every run failed. The last failure: {result.history[-1].reason}")
    cache = launcher.workspace.cache
    with Database(launcher.workspace.url) as database:
        stored = open_study(database, prepared.name)
        if prepared.metadata.added_tests:
            with hold_scoring_lock(cache, stored.uid, prepared.limits.grace):
                previous, device = read_sweep_test_scores(stored), launcher.open_first_device()
                tests = score_test_sets(prepared, result.history, previous, cache, device)
                write_sweep_test_scores(stored, tests)
        return read_sweep_result(stored, result.history)
