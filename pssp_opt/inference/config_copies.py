"""Copies of an export's TOML configs as JSON or YAML, for other tools."""

import json
import tomllib
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from pssp_opt.config.documents import WRITTEN_IN
from pssp_opt.config.file_formats import COMMENT_KEY, parse_config_file
from pssp_opt.config.toml_parsing import Table
from pssp_opt.inference.member_list import MEMBERS_KEY
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import write_text


def _format_json(table: Table, comment_lines: list[str]) -> str:
    comment = " ".join(line.removeprefix("# ") for line in comment_lines)
    return json.dumps(({COMMENT_KEY: comment} if comment else {}) | table, indent=2) + "\n"


def _format_yaml(table: Table, comment_lines: list[str]) -> str:
    from pssp_opt.config.yaml_syntax import format_yaml

    return "\n".join([*comment_lines, format_yaml(table)])


_FORMATTERS = {"json": _format_json, "yaml": _format_yaml}


def write_config_copies(directory: Path, formats: Collection[str]) -> None:
    """Copy each TOML file under `directory` into `formats`, with its leading comment."""
    for name in _FORMATTERS.keys() & formats:
        for path in directory.rglob("*.toml"):
            text = path.read_text(encoding="utf-8")
            table = tomllib.loads(text)
            for member in table.get(MEMBERS_KEY, ()):
                member["config"] = f"{Path(member['config']).stem}.{name}"
            comment_lines = list(takewhile(lambda line: line.startswith("#"), text.splitlines()))
            write_text(path.with_suffix(f".{name}"), _FORMATTERS[name](table, comment_lines))


def list_config_copies(paths: Iterable[Path]) -> list[Path]:
    """List the copies of the TOML files among `paths`. A user's `config.json` is not one."""
    copies = []
    for path in (path for path in paths if path.suffix == ".toml"):
        for copy in (path.with_suffix(f".{name}") for name in _FORMATTERS):
            with suppress(OSError, UserError):
                if parse_config_file(copy).keys() & {WRITTEN_IN, MEMBERS_KEY}:
                    copies.append(copy)
    return copies
