"""The launcher's thread that reads the study and pins its cache entries."""

from pssp_opt.database.workspace import Workspace
from pssp_opt.search.schedulers.search import SearchScheduler
from pssp_opt.workers import watcher as watcher_module
from tests.support.commands import wait_until
from tests.support.histories import make_definition, store_study


def test_remaining_configs_are_counted_only_when_the_run_ends(monkeypatch):
    calls = []
    monkeypatch.setattr(
        SearchScheduler, "count_remaining_configs", lambda _, history: calls.append(history) or 1
    )
    monkeypatch.setattr(watcher_module, "_POLL_SECONDS", 0.01)
    workspace = Workspace.locate()
    with workspace.open_writable_database() as database:
        study = store_study(database, "study", make_definition(), [])
        watcher = watcher_module.StudyWatcher(
            study, study.read_snapshot(), workspace.cache, 10**9, 60
        )
        watcher.start()
        try:
            wait_until(lambda: len(list(workspace.cache.root.glob("pins/*.json"))) == 2)
            assert not calls
        finally:
            watcher.stop(60)
    assert calls
