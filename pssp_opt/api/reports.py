"""Writing a study's HTML report, its figures and the parts of a paper."""

from collections.abc import Sequence
from pathlib import Path

from plotly import graph_objects as go

from pssp_opt.database.study_access import connect_to_study, reject_confirmation
from pssp_opt.database.workspace import Workspace
from pssp_opt.reports.advice.commands import build_location_options
from pssp_opt.reports.html_report import build_report_plots, render_report
from pssp_opt.reports.paper.citations import Methods
from pssp_opt.reports.paper.figures import FIGURE_FORMATS
from pssp_opt.reports.paper.methods import build_methods
from pssp_opt.reports.paper.writer import PREVIEW_FILE, list_optional_files, write_paper_files
from pssp_opt.reports.study_view import StudyView
from pssp_opt.utils.errors import UserError, validate_names
from pssp_opt.utils.files import check_output_file, reject_existing_file, write_text
from pssp_opt.utils.output_directory import lock_output_directory, replace_files


def write_report(
    names: str | Sequence[str],
    out: str | Path,
    *,
    with_sequences: bool = False,
    force: bool = False,
    folder: str | Path | None = None,
    storage: str | None = None,
    artifacts: str | Path | None = None,
) -> Path:
    """Write one or more studies as a self-contained HTML page, and return its path.

    With `with_sequences`, it shows the ids, sequences and labels of three chains of each study.
    """
    out = Path(out).expanduser()
    check_output_file(out, force=force)
    unique_names = dict.fromkeys([names] if isinstance(names, str) else names)
    if not unique_names:
        raise UserError("a report needs the name of at least one study.")
    views = [_read_study_view(name, folder, storage) for name in unique_names]
    page = render_report(
        views, Workspace.locate(folder, storage, artifacts).cache, with_sequences=with_sequences
    )
    # Another command may have written it meanwhile.
    reject_existing_file(out, force=force)
    write_text(out, page)
    return out


def build_study_figures(
    name: str,
    *,
    folder: str | Path | None = None,
    storage: str | None = None,
    artifacts: str | Path | None = None,
) -> dict[str, go.Figure]:
    """Return the report's figures by name, omitting those that have no data yet.

    The figure `chains` holds the sequences and labels of three chains.
    """
    view, cache = (
        _read_study_view(name, folder, storage),
        Workspace.locate(folder, storage, artifacts).cache,
    )
    plots = build_report_plots(view, cache, with_sequences=True)
    return {plot.name: plot.figure for plot in plots if plot.figure is not None}


def build_study_methods(
    name: str, *, folder: str | Path | None = None, storage: str | None = None
) -> Methods:
    """Return the methods paragraph as text and as LaTeX, with its BibTeX references."""
    return build_methods(_read_study_view(name, folder, storage))


def write_paper(
    name: str,
    out: str | Path,
    *,
    figures: str = "pdf",
    with_sequences: bool = False,
    force: bool = False,
    folder: str | Path | None = None,
    storage: str | None = None,
    artifacts: str | Path | None = None,
) -> Path:
    """Write the methods paragraph, BibTeX, tables and figures into `out`, and return that path.

    `figures` is "pdf", "svg" or "none". With `with_sequences`, one figure shows the ids and labels
    of three chains.
    """
    validate_names("format of figures", [figures], (*FIGURE_FORMATS, "none"))
    out, view = Path(out).expanduser(), _read_study_view(name, folder, storage)
    paragraph, cache = build_methods(view), Workspace.locate(folder, storage, artifacts).cache
    old_paths = [out / name for name in list_optional_files(view)]
    with (
        lock_output_directory(out, force=force),
        replace_files(out, old_paths, PREVIEW_FILE) as scratch,
    ):
        plots = (
            []
            if figures == "none"
            else build_report_plots(view, cache, with_sequences=with_sequences)
        )
        write_paper_files(scratch, view, paragraph, plots, figures)
    return out


def _read_study_view(name: str, folder: str | Path | None, storage: str | None) -> StudyView:
    with connect_to_study(name, Workspace.locate(folder, storage), allow_any_kind=True) as study:
        reject_confirmation(study)
        return StudyView.read_with_confirmation(study, build_location_options(folder, storage))
