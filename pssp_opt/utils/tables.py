"""Rows as aligned text, CSV, Markdown or LaTeX, with users' text escaped for each format."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from pssp_opt.utils.latex import escape_latex

Rows = Iterable[Sequence[object]]
"""A table's rows, of which the first is the header."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_NUMBERS = re.compile(r"[-<]?[\d.,]+(e[-+]\d+)?( \[-?[\d.]+, -?[\d.]+\])?|-")


def format_cell(value: object) -> str:
    """Format a table cell: a float with two decimals, and None as a dash."""
    if isinstance(value, float):
        return f"{value:.2f}"
    return "-" if value is None else str(value)


def format_with_interval(value: float | None, interval: Sequence[float] | None) -> str:
    return format_cell(value) + (f" [{interval[0]:.2f}, {interval[1]:.2f}]" if interval else "")


def to_single_line(text: str) -> str:
    """Replace line breaks and terminal escapes, which another host's error may hold, by spaces."""
    return "".join(character if character.isprintable() else " " for character in text)


def format_text_table(rows: Rows) -> str:
    cells = [[to_single_line(format_cell(value)) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def format_csv_table(rows: Rows) -> str:
    """Return CSV, with an apostrophe before any text that a spreadsheet would run as a formula."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{v}" if isinstance(v, str) and v.startswith(_FORMULA_STARTS) else v for v in row]
        for row in rows
    )
    return text.getvalue()


def escape_markdown(value: object) -> str:
    return re.sub(
        r"([\\`*<>|&#~$]|(?<=\])[(:]|\b_|_\b)", r"\\\1", to_single_line(format_cell(value))
    )


def format_markdown_table(rows: Rows) -> str:
    header, *body = ([escape_markdown(value) for value in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))


def format_latex_table(rows: Rows) -> str:
    """Return a `tabular` for the booktabs package, with numeric columns right-aligned."""
    header, *body = ([to_single_line(format_cell(value)) for value in row] for row in rows)
    are_numbers = [all(_NUMBERS.fullmatch(row[n]) for row in body) for n in range(len(header))]
    alignment = "".join("r" if is_number else "l" for is_number in are_numbers)

    def escape_cell(text: str, is_number: bool) -> str:
        literal = escape_latex(text)
        return re.sub(r"-(?=\d)", "$-$", literal) if is_number else literal

    return "\n".join(
        [
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            " & ".join(map(escape_latex, header)) + r" \\",
            r"\midrule",
            *(" & ".join(map(escape_cell, row, are_numbers)) + r" \\" for row in body),
            r"\bottomrule",
            r"\end{tabular}",
        ]
    )


TABLE_FORMATTERS: dict[str, Callable[[Rows], str]] = {
    "text": format_text_table,
    "csv": lambda rows: format_csv_table(rows).removesuffix("\n"),
    "markdown": format_markdown_table,
    "latex": format_latex_table,
}


def format_value(value: object) -> str:
    """Format a hyperparameter's value: a float with three significant digits."""
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def format_hyperparameters(params: Mapping[str, object]) -> str:
    return " ".join(f"{name}={format_value(value)}" for name, value in params.items())
