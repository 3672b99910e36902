"""Scores and paired tests as tables. In CSV, each number has its own cell."""

from collections.abc import Mapping, Sequence

from pssp_opt.metrics.score_types import Evaluation, FullScores, PairedTest, PredictorScores
from pssp_opt.metrics.scores import MEASURES
from pssp_opt.utils.latex import escape_latex
from pssp_opt.utils.tables import TABLE_FORMATTERS, format_with_interval

_Row = dict[str, object]
"""Cells by the heading of their column."""

_SIGNIFICANCE_LEVEL = 0.05


def format_scores(
    scores_by_name: Mapping[str, Evaluation | PredictorScores],
    style: str,
    *,
    confusion: bool = False,
    row_heading: str = "Data",
) -> str:
    """Format a row per dataset or model, and another for its unrelated chains, if any."""
    rows: dict[str, FullScores] = dict(scores_by_name)
    for name, all_chains in scores_by_name.items():
        if "related" in all_chains and all_chains["related"] and all_chains["unrelated"]:
            rows[f"{name}, unrelated"] = all_chains["unrelated"]
    if confusion:
        return _format_confusion(rows, style)
    table = [
        {row_heading: name, "Chains": values["chains"]}
        | ({} if style == "csv" else {"Families": values["families"]})
        | {"Residues": values["residues"]}
        | _build_measure_cells(values, style)
        | {f"Q{state}": recall for state, recall in (values["per_state3"] or {}).items()}
        for name, values in rows.items()
    ]
    for row, (name, values) in zip(table, rows.items(), strict=True):
        if style == "csv":
            row |= {f"Q8 {s}": (values["per_state8"] or {}).get(s) for s in "HGIEBTSC"}
        if any(scores.get("related") is not None for scores in scores_by_name.values()):
            row["Related"] = scores_by_name[name].get("related") if name in scores_by_name else 0
        if style == "csv":
            # Last, so that scripts can read the other columns by position.
            row["Families"] = values["families"]
    if style == "csv":
        return _format_table(table, style)
    note = "Brackets hold 95% intervals, by a bootstrap over families of related chains."
    return _format_table_with_note(table, style, note)


def _build_measure_cells(values: FullScores, style: str) -> _Row:
    cells: _Row = {}
    for name in MEASURES:
        cells |= _build_estimate_cells(
            name.upper(), values[name], values["intervals"].get(name), style
        )
    return cells


def _build_estimate_cells(
    heading: str, value: float | None, interval: Sequence[float] | None, style: str
) -> _Row:
    if style != "csv":
        return {heading: format_with_interval(value, interval)}
    low, high = interval or (None, None)
    return {heading: value, f"{heading} low": low, f"{heading} high": high}


def _format_table(rows: Sequence[Mapping[str, object]], style: str) -> str:
    return TABLE_FORMATTERS[style]([list(rows[0]), *(list(row.values()) for row in rows)])


def _format_table_with_note(rows: Sequence[Mapping[str, object]], style: str, note: str) -> str:
    return f"{_format_table(rows, style)}\n\n{escape_latex(note) if style == 'latex' else note}"


def _format_confusion(scores_by_name: Mapping[str, FullScores], style: str) -> str:
    rows = [
        {"Data": name, "States": state_count, "Observed": observed}
        | {f"As {letter}": counts.get(letter) for letter in "HGIEBTSC"}
        for name, values in scores_by_name.items()
        for state_count, matrix in ((3, values["confusion3"]), (8, values["confusion8"]))
        for observed, counts in (matrix or {}).items()
    ]
    return _format_table(rows, style)


def format_comparison(
    scores_by_name: Mapping[str, Evaluation], tests: Sequence[PairedTest], style: str
) -> str:
    """Format the models' scores and the paired tests. CSV holds only the tests."""

    def format_p_value(value: float) -> object:
        return value if style == "csv" else f"{value:.2g}" if value >= 1e-4 else "<0.0001"

    rows = [
        {"Measure": test["measure"].upper(), "First": test["first"], "Second": test["second"]}
        | _build_estimate_cells("Difference", test["difference"], test["interval"], style)
        | {
            "t-test p": format_p_value(test["t_test_p_holm"]),
            "Bootstrap p": format_p_value(test["bootstrap_p_holm"]),
            "Better": _select_better_model(test),
        }
        for test in tests
    ]
    if style == "csv":
        return _format_table(rows, style)
    note = (
        f"p-values are paired by family, and Holm-corrected over these {len(tests)} test(s). "
        "Each model is one training run, so another seed may move it further."
    )
    scores = format_scores(scores_by_name, style, row_heading="Model")
    return f"{scores}\n\n{_format_table_with_note(rows, style, note)}"


def _select_better_model(test: PairedTest) -> str:
    """Return the model that both tests find significantly better, if there is one."""
    has_same_sign = test["difference"] * test["mean_family_difference"] > 0
    if has_same_sign and max(test["t_test_p_holm"], test["bootstrap_p_holm"]) < _SIGNIFICANCE_LEVEL:
        return test["first"] if test["difference"] > 0 else test["second"]
    return "cannot tell"
