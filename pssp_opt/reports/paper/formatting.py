"""Format names, counts and ranges for publication."""

import re
from collections.abc import Iterable
from pathlib import PurePath

from pssp_opt.database.confirmation_result import ConfirmationResult
from pssp_opt.search.space.search_space import Dimension
from pssp_opt.utils.tables import to_single_line

_MAX_CHOICES_LISTED = 12


def sanitize_name(name: str) -> str:
    """Return `name` on one line, without its directories if it is an absolute path."""
    path = PurePath(name)
    return to_single_line(path.name if path.is_absolute() else name)


def sanitize_names(names: Iterable[str]) -> dict[str, str]:
    """Map each of `names` to its sanitized name, numbering those that would collide."""
    sanitized = {name: sanitize_name(name) for name in names}
    values = list(sanitized.values())
    return {
        name: f"{value} ({values[: index + 1].count(value)})" if values.count(value) > 1 else value
        for index, (name, value) in enumerate(sanitized.items())
    }


def sanitize_test_names(result: ConfirmationResult) -> ConfirmationResult:
    """Return `result` with sanitized test set names, which may be stored as absolute paths."""
    names = sanitize_names(result["test"])
    return {**result, "test": {names[name]: scores for name, scores in result["test"].items()}}


def format_list(items: Iterable[object], conjunction: str = "and") -> str:
    *others, final = map(str, items)
    return f"{', '.join(others)} {conjunction} {final}" if others else final


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_count_with_verb(count: int) -> str:
    """Return "1 was" or, for example, "2 were"."""
    return f"{count:,} {'was' if count == 1 else 'were'}"


def format_paper_value(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return re.sub(r"e([+-])0", r"e\1", f"{value:.6g}")
    return to_single_line(str(value))


def format_range(dimension: Dimension) -> str:
    """Format the values of `dimension`, followed by its condition if it has one."""
    clauses = [
        f"{parent} was {format_list(map(format_paper_value, values), 'or')}"
        for parent, values in dimension.when.items()
    ]
    return _format_values(dimension) + (f", when {format_list(clauses)}" if clauses else "")


def _format_values(dimension: Dimension) -> str:
    if choices := [format_paper_value(choice) for choice in dimension.choices]:
        if len(choices) > _MAX_CHOICES_LISTED:
            return f"one of {len(choices):,} listed values"
        return format_list(choices, "or")
    bounds = f"{format_paper_value(dimension.low)} to {format_paper_value(dimension.high)}"
    if dimension.log:
        return f"{bounds} on a log scale"
    return bounds if dimension.step in (None, 1) else f"{bounds} in steps of {dimension.step:g}"
