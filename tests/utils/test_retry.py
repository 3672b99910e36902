import pytest

from pssp_opt.utils.retry import retry_with_backoff


def make_operation(*errors):
    pending = list(errors)

    def run_operation():
        if pending:
            raise pending.pop(0)
        return "result"

    return run_operation


def test_delay_grows_to_its_limit_and_each_new_message_is_reported_once():
    delays, errors = [], []
    operation = make_operation(*[OSError("locked")] * 9, OSError("down"))
    result = retry_with_backoff(operation, OSError, on_error=errors.append, sleep=delays.append)
    assert result == "result"
    assert list(map(str, errors)) == ["locked", "down"]
    assert len(delays) == 10
    assert delays[0] < 0.1 < 0.5 <= delays[-1] <= 1.5


def test_error_is_raised_after_timeout():
    with pytest.raises(OSError, match="locked"):
        retry_with_backoff(make_operation(*[OSError("locked")] * 3), OSError, timeout_seconds=0.01)


def test_other_error_type_is_not_retried():
    with pytest.raises(ValueError, match="invalid"):
        retry_with_backoff(make_operation(ValueError("invalid")), OSError)
