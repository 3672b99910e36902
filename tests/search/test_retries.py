from dataclasses import replace

from pssp_opt.search.history import Cause, Outcome
from pssp_opt.search.retries import (
    apply_retry_limit,
    compute_micro_batch_count,
    find_repeated_failure,
    should_run_exclusively,
)
from tests.support.histories import make_stage, make_trial


def make_attempts(causes, epochs=None):
    history = []
    for number, cause in enumerate(causes):
        record = make_stage("first", 0, [1.0] * (epochs[number] if epochs else 0), 99)
        attempt = make_trial(
            number, record, outcome=Outcome.INTERRUPTED, params={"x": 1}, cause=cause
        )
        history.append(apply_retry_limit(history, attempt))
    return history


def count_attempts_until_failure(*arguments):
    failed = [a.number for a in make_attempts(*arguments) if a.outcome == Outcome.FAILED]
    return failed[0] + 1 if failed else None


def test_crashes_are_retried_five_times_unless_there_is_progress_or_a_stop():
    assert count_attempts_until_failure([Cause.CRASHED, Cause.LOST] * 5) == 6
    assert count_attempts_until_failure([Cause.LOST] * 20, range(20)) is None
    assert count_attempts_until_failure([Cause.STOPPED] * 20) is None


def test_each_out_of_memory_kill_multiplies_the_micro_batch_count():
    history = make_attempts([Cause.MEMORY] * 4)
    assert [compute_micro_batch_count(history[:n]) for n in range(4)] == [1, 4, 16, 64]
    assert count_attempts_until_failure([Cause.MEMORY] * 9) == 4


def test_repeated_failure_is_reported_only_while_nothing_completes():
    def make_failures(cause, numbers):
        return [make_trial(n, outcome=Outcome.FAILED, cause=cause, reason="why") for n in numbers]

    complete = [make_trial(0, make_stage("second", 0, [1.0]))]
    assert find_repeated_failure(make_failures(Cause.ERROR, range(5)), first_number=0).endswith(
        "why"
    )
    assert find_repeated_failure(make_failures(Cause.ERROR, range(5)), first_number=5) is None
    assert (
        find_repeated_failure(complete + make_failures(Cause.ERROR, range(1, 9)), first_number=0)
        is None
    )
    assert find_repeated_failure(complete + make_failures(Cause.ERROR, range(1, 9)), first_number=1)
    assert (
        find_repeated_failure(complete + make_failures(Cause.MEMORY, range(1, 30)), first_number=1)
        is None
    )


def test_error_fails_a_config_only_if_it_recurs_on_an_exclusive_gpu():
    (error,) = make_attempts([Cause.ERROR])
    paused = make_trial(1, outcome=Outcome.PAUSED, params=error.params)
    later_error = replace(error, number=2)
    assert should_run_exclusively([error])
    assert apply_retry_limit([error], later_error).outcome == Outcome.FAILED
    assert not should_run_exclusively([error, paused])
    assert apply_retry_limit([error, paused], later_error).outcome == Outcome.INTERRUPTED
