"""Reading study and config files as TOML, JSON or YAML. Each gives the values that TOML has."""

import json
from pathlib import Path
from typing import Any

from pssp_opt.config.toml_parsing import (
    Table,
    parse_toml_document,
    report_parser_limits,
    validate_value_limits,
)
from pssp_opt.utils.errors import UserError

CONFIG_FORMATS = ("toml", "json", "yaml")
COMMENT_KEY = "$comment"
"""The top-level key that holds a comment, since JSON has no syntax for one."""
MAX_FILE_BYTES = 1_000_000


def parse_config_file(path: Path) -> Table:
    """Parse a `.json`, `.yaml` or `.yml` file, or any other as TOML."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError("it is over 1 MB, the limit for a study or config file.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise UserError("it is not UTF-8 text. Save it as UTF-8.") from None
    if (suffix := path.suffix.lower()) == ".json":
        parsed = _parse_json(text)
    elif suffix in (".yaml", ".yml"):
        from pssp_opt.config.yaml_syntax import parse_yaml

        parsed = parse_yaml(text)
    else:
        return parse_toml_document(text)
    if not isinstance(parsed, dict):
        raise UserError("it must hold a mapping, with keys such as model and fixed.")
    validate_value_limits(parsed)
    parsed.pop(COMMENT_KEY, None)
    return {key: _to_toml_types(value) for key, value in parsed.items() if value is not None}


def _parse_json(text: str) -> Any:
    try:
        with report_parser_limits(json.JSONDecodeError):
            return json.loads(text, object_pairs_hook=_build_unique_mapping)
    except json.JSONDecodeError as error:
        raise UserError(f"it is not valid JSON: {error}.") from None


def _build_unique_mapping(pairs: list[tuple[str, Any]]) -> Table:
    mapping: Table = {}
    for key, value in pairs:
        if key in mapping:
            raise UserError(f"the key {key!r} is given twice.")
        mapping[key] = value
    return mapping


def _to_toml_types(value: Any) -> Any:
    """Replace each null by "none", and reject the strings that TOML cannot hold."""
    if isinstance(value, dict):
        return {_to_toml_types(key): _to_toml_types(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_to_toml_types, value))
    if isinstance(value, str) and value.encode(errors="replace").decode() != value:
        raise UserError(f"{value[:80]!r} has an escape that is not a Unicode character.")
    return "none" if value is None else value
