import subprocess
import sys

import pytest

SCRIPT = """
import logging, warnings
filters = list(warnings.filters)
import pssp_opt
assert warnings.filters == filters
from pssp_opt import describe_data
logger = logging.getLogger("pssp_opt")
assert (logger.handlers, logger.level) == ([], logging.NOTSET)
{setup}
describe_data("sample:valid")
describe_data("sample:valid")
logger.info("message")
"""


@pytest.mark.parametrize(
    ("setup", "expected_stderr"),
    [
        ("", "message\n"),
        ("logger.setLevel(logging.WARNING)", ""),
        ("logging.basicConfig()", "INFO:pssp_opt:message\n"),
    ],
)
def test_first_call_enables_default_logging_and_import_does_not(setup, expected_stderr):
    command = [sys.executable, "-c", SCRIPT.format(setup=setup)]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, expected_stderr)
