"""Running the examples of a documentation page."""

import re
import runpy
import shlex
from pathlib import Path

from tests.support.commands import run_command


def write_example_files(page_name, replacements):
    """Write each file that the page introduces by name, and return the page's shell commands."""
    page = (Path(__file__).parents[2] / "docs" / page_name).read_text()
    for old, new in replacements.items():
        page = page.replace(old, str(new))
    for name, text in re.findall(r"`([\w./-]+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL):
        Path(name).write_text(text)
    return "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines()


def run_example_command(line):
    """Run a `pssp-opt` command and return its output, or run a script in this process."""
    program, *arguments = shlex.split(line, comments=True)
    if program == "python":
        runpy.run_path(arguments[0])
        return ""
    return run_command(*arguments).stdout
