"""Parsing of TOML files and `--set` values, with limits that bound the parser's time and memory."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from pssp_opt.utils.errors import UserError, prefix_errors

Table = dict[str, Any]
"""TOML values that are not yet validated, or that are about to be written."""

_MAX_DEPTH = 32
# tomllib's time and memory grow with the square of a key's parts.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")
_STRING_OR_DECIMAL = re.compile(
    r""" "(?:[^"\\]|\\.)*+" | '[^']*+' | (?<![\w.]) (?P<whole>\d*+) \. (?P<fraction>\d*+) """,
    re.VERBOSE,
)


def parse_toml_document(text: str) -> Table:
    try:
        return _parse_toml(text)
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"it is not valid TOML: {error}.") from None


def parse_overrides(assignments: Iterable[str], option: str = "--set ") -> Table:
    """Parse the `key=value` arguments of `--set`. Values are TOML, but strings need no quotes."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise UserError(f"{option}{assignment}: write key=value, such as blstm.epochs=5.")
        try:
            with prefix_errors(f"{option}{key}"):
                overrides[key] = _parse_toml(f"value = {_complete_decimals(text)}")["value"]
        except tomllib.TOMLDecodeError:
            overrides[key] = text
    return overrides


def _complete_decimals(text: str) -> str:
    """Add the zero that TOML requires on each side of a decimal point, as in `.1` and `1.e-3`."""

    def add_zeros(match: re.Match[str]) -> str:
        if match["whole"] is None or not (match["whole"] or match["fraction"]):
            return match[0]
        return f"{match['whole'] or 0}.{match['fraction'] or 0}"

    return _STRING_OR_DECIMAL.sub(add_zeros, text)


def _parse_toml(text: str) -> Table:
    if _DEEP_KEY.search(text):
        raise UserError(f"a key has over {_MAX_DEPTH} parts, the limit.")
    with report_parser_limits(tomllib.TOMLDecodeError):
        parsed = tomllib.loads(text)
    validate_value_limits(parsed)
    return parsed


@contextmanager
def report_parser_limits(syntax_error: type[Exception]) -> Iterator[None]:
    """Raise `UserError` if a parser exceeds Python's limits. `syntax_error` propagates."""
    try:
        yield
    except syntax_error:
        raise
    except ValueError:
        raise UserError("a number has thousands of digits. The limit is 2^63.") from None
    except RecursionError:
        raise UserError(f"values nest over {_MAX_DEPTH} deep, the limit.") from None


def validate_value_limits(value: object, depth: int = 0) -> None:
    """Raise `UserError` if `value` nests too deeply, or has a number too long to format."""
    if depth > _MAX_DEPTH:
        raise UserError(f"values nest over {_MAX_DEPTH} deep, the limit.")
    if isinstance(value, int) and abs(value) >= 10**100:
        raise UserError("a number has over 100 digits. The limit is 2^63.")
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            validate_value_limits(item, depth + 1)
