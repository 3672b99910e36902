"""Copying a built-in study."""

import re
import shlex
from pathlib import Path

from pssp_opt.utils.files import check_output_file, get_builtin_study_path, write_text
from pssp_opt.utils.tables import to_single_line


def copy_builtin_study(name: str, out: Path | None, *, force: bool) -> Path:
    """Write an editable copy of the built-in study `name`, and return its path."""
    source = get_builtin_study_path(name)
    out = out or Path(source.name)
    if out.is_dir():
        out /= source.name
    check_output_file(out, force=force)
    # Rewrite the example commands in its comments, so that they run the copy.
    command = re.compile(rf"^(#.*pssp-opt \w+ ){re.escape(name)}(?= |$)", re.MULTILINE)
    quoted_path = shlex.quote(to_single_line(str(out)))
    text = source.read_text(encoding="utf-8")
    write_text(out, command.sub(lambda match: match[1] + quoted_path, text))
    return out
