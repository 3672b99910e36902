"""Write the files of a study's paper directory."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pssp_opt.reports.overview import Plot
from pssp_opt.reports.paper.citations import Methods
from pssp_opt.reports.paper.figures import FIGURE_FORMATS, FIGURE_NAMES, is_wide, write_figures
from pssp_opt.reports.paper.formatting import sanitize_names
from pssp_opt.reports.paper.tables import TABLE_NAMES, render_latex_tables
from pssp_opt.reports.study_view import StudyView
from pssp_opt.reports.sweep_plots import generate_paper_sweep_plots, list_sweep_plot_names
from pssp_opt.utils.files import write_text
from pssp_opt.utils.latex import escape_latex

PREVIEW_FILE = "preview.tex"

_PREVIEW = r"""% To see it all: pdflatex preview; bibtex preview; pdflatex preview; pdflatex preview
\documentclass[a4paper,twocolumn]{{article}}
\usepackage[textwidth=184mm,textheight=250mm,columnsep=5mm]{{geometry}}
\usepackage{{booktabs,graphicx}}
\sloppy
\begin{{document}}
\section*{{Methods}}
\input{{methods}}
\bibliographystyle{{unsrt}}
\bibliography{{references}}
\clearpage
{floats}
\end{{document}}
"""


def list_optional_files(view: StudyView) -> list[str]:
    """Return the files that a rewrite deletes first, so that no stale one remains."""
    sweeps = [sweep for source in (view, *view.sweep_views) for sweep in source.sweeps]
    figure_names = dict.fromkeys([*FIGURE_NAMES, *list_sweep_plot_names(sweeps)])
    return [
        *(f"tables/{name}.tex" for name in TABLE_NAMES),
        *(f"figures/{name}.{kind}" for name in figure_names for kind in FIGURE_FORMATS),
    ]


def write_paper_files(
    output_directory: Path,
    view: StudyView,
    methods: Methods,
    plots: Sequence[Plot],
    figure_format: str,
) -> None:
    """Write the methods paragraph, references, tables, figures and LaTeX preview."""
    exported = [plot for plot in plots if plot.figure is not None and plot.name in FIGURE_NAMES]
    if plots:
        exported = [*generate_paper_sweep_plots(view.sweeps), *exported]
    if exported:
        write_figures(exported, output_directory / "figures", figure_format)
    tables = render_latex_tables(view)
    texts = {
        "methods.txt": methods.text + "\n",
        "methods.tex": methods.latex,
        "references.bib": methods.bibtex,
        **{f"tables/{name}.tex": text for name, text in tables.items()},
        # pdfLaTeX cannot include SVG.
        PREVIEW_FILE: _render_preview(view, tables, exported if figure_format == "pdf" else []),
    }
    for name, text in texts.items():
        write_text(output_directory / name, text)


def _render_preview(view: StudyView, tables: Iterable[str], plots: Sequence[Plot]) -> str:
    floats = [rf"\input{{tables/{name}}}" for name in tables]
    result = view.confirmation_result
    test_names = sanitize_names(result["test"] if result else ())
    for plot in plots:
        environment = "figure*" if is_wide(plot) else "figure"
        caption = f"{plot.title}. {plot.caption}"
        for name, sanitized in test_names.items():
            caption = caption.replace(name, sanitized)
        floats += [
            rf"\begin{{{environment}}}\centering\includegraphics{{figures/{plot.name}}}",
            rf"\caption{{{escape_latex(caption)}}}\end{{{environment}}}",
        ]
    return _PREVIEW.format(floats="\n".join(floats))
