"""A study's tables as LaTeX floats, each with its caption."""

from typing import NamedTuple

from pssp_opt.metrics.family_messages import format_interval_note
from pssp_opt.reports import confirmation_text, sweep_text
from pssp_opt.reports.paper.formatting import format_paper_value, format_range, sanitize_test_names
from pssp_opt.reports.pareto_front import build_pareto_front_rows
from pssp_opt.reports.study_view import StudyView
from pssp_opt.reports.variants import build_variant_rows, summarize_variants
from pssp_opt.utils.files import sanitize_file_name
from pssp_opt.utils.latex import escape_latex
from pssp_opt.utils.tables import format_latex_table

TABLE_NAMES = ("space", "fixed", "variants", "front", "finalists", "tests", "sweep", "effects")

# The \resizebox shrinks only a table that is wider than the page.
_FLOAT = r"""\begin{{table*}}
\centering\small
\caption{{{caption}}}
\label{{{label}}}
\smallskip
\resizebox{{\ifdim\width>\linewidth\linewidth\else\width\fi}}{{!}}{{%
{tabular}}}
\end{{table*}}
"""


class _Table(NamedTuple):
    caption: str
    rows: list[tuple[object, ...]]


def render_latex_tables(view: StudyView) -> dict[str, str]:
    """Return the non-empty tables by name. They need the packages booktabs and graphicx."""
    return {
        name: _FLOAT.format(
            caption=escape_latex(table.caption),
            label=f"tab:{sanitize_file_name(view.name)}-{name}",
            tabular=format_latex_table(table.rows),
        )
        for name, table in (_build_search_tables(view) | _build_sweep_tables(view)).items()
        if table.rows[1:]
    }


def _build_sweep_tables(view: StudyView) -> dict[str, _Table]:
    omissions = [text for sweep in view.sweeps for text in sweep_text.describe_omissions(sweep)]
    return {
        "sweep": _Table(
            "Accuracy in percent against each hyperparameter: the mean over seeds, with its 95% "
            f"interval. {' '.join(omissions)}",
            sweep_text.build_curve_rows(view.sweeps),
        ),
        "effects": _Table(
            f"Each hyperparameter's effect on validation {view.objective}. "
            + sweep_text.EFFECT_NOTE,
            sweep_text.build_effect_rows(view.sweeps),
        ),
    }


def _build_search_tables(view: StudyView) -> dict[str, _Table]:
    if view.winner is None:
        return {}
    searched = [
        (
            name,
            format_range(dimension),
            format_paper_value(view.winner.params.get(name, "inactive")),
        )
        for name, dimension in view.definition.space.items()
    ]
    fixed = [
        (name, format_paper_value(value))
        for name, value in view.winner_view.definition.fixed.items()
    ]
    variant_suffix = f" of {view.winner_variant}" if view.winner_variant else ""
    tables = {
        "space": _Table(
            f"The searched hyperparameters, and their values in {view.winner_label}.",
            [("Hyperparameter", "Range", "Selected"), *searched],
        ),
        "fixed": _Table(
            f"The fixed hyperparameters{variant_suffix}.", [("Hyperparameter", "Value"), *fixed]
        ),
        "variants": _Table(
            "The compared models and inputs: the cost of each one's search, its best validation "
            "score, and its best within the cost that all reached. Each score is from one seed.",
            build_variant_rows(summarize_variants(view.definition, view.history), view.objective),
        ),
        "front": _Table(
            "The Pareto front: trials that no other dominates in validation score and cost. Each "
            "score is from one seed.",
            [row[:-1] for row in build_pareto_front_rows(view.definition, view.history)],
        ),
    }
    if result := view.confirmation_result:
        kind = f"{result['folds']}-fold cross-validated" if result["folds"] else "validation"
        tables["finalists"] = _Table(
            f"The finalists' validation {view.objective} in the search, and their {kind} "
            f"{view.objective} over fresh seeds (mean and 95% interval).",
            # Drop the hyperparameters, which would overflow the page.
            [row[:-1] for row in confirmation_text.build_finalist_rows(result)],
        )
        sanitized = sanitize_test_names(result)
        tables["tests"] = _Table(
            "Test scores in percent, with 95% intervals, of models trained on the training chains "
            "alone. Related chains have a duplicate or "
            "homologue in the training or validation data. Exported is the model of one seed, and "
            "Ensemble averages the seeds' probabilities. Mean of seeds has its interval over "
            f"seeds. {format_interval_note(confirmation_text.get_scores_by_row(sanitized))}",
            confirmation_text.build_test_rows(sanitized),
        )
    return tables
