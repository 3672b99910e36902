"""Store a finished confirmation, with no training."""

from benchmarks.simulated_studies import build_confirmation_result
from tests.support.histories import store_study


def store_confirmation_runs(study, confirmation, runs):
    name = f"{study.name}.confirm-1"
    stored = store_study(study.database, name, confirmation, runs, confirms=study.uid)
    stored.write_confirmation_result(
        build_confirmation_result(confirmation, runs) | {"confirmation": name}
    )
    study.record_confirmation(name, stored.metadata)
