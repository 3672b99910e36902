"""Commands that show a study's results as pages, or write them for a paper."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pssp_opt.cli import options

WithSequences = Annotated[
    bool,
    Option("--with-sequences", help="Also show three of your chains, with their ids and labels."),
]


def write_html_report(
    names: Annotated[
        list[str], Argument(metavar="NAME...", help="Several are shown side by side.")
    ],
    out: Annotated[Path, Option(metavar="FILE.html", help="The page to write.")],
    with_sequences: WithSequences = False,
    force: options.Force = False,
    state_directory: options.StateDirectory = None,
    storage: options.Storage = None,
) -> None:
    """Write studies as one page that opens offline."""
    from pssp_opt.api.reports import write_report

    write_report(
        names,
        out,
        with_sequences=with_sequences,
        force=force,
        folder=state_directory,
        storage=storage,
    )
    print(f"Wrote {out}")


def write_paper_parts(
    name: options.StudyName,
    out: Annotated[Path, Option(metavar="DIR", help="The output directory.")],
    figures: Annotated[str, Option(help="Figures as pdf or svg, or none.")] = "pdf",
    with_sequences: WithSequences = False,
    force: options.Force = False,
    state_directory: options.StateDirectory = None,
    storage: options.Storage = None,
) -> None:
    """Write a study's methods paragraph, BibTeX, LaTeX tables and figures."""
    from pssp_opt.api.reports import write_paper

    write_paper(
        name,
        out,
        figures=figures,
        with_sequences=with_sequences,
        force=force,
        folder=state_directory,
        storage=storage,
    )
    print(f"Wrote {out}. Its preview.tex shows how the parts go into a paper.")


def start_dashboard(
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8080,
    state_directory: options.StateDirectory = None,
    storage: options.Storage = None,
) -> None:
    """Serve optuna-dashboard, read-only and on loopback."""
    from pssp_opt.api.dashboard import serve_dashboard

    serve_dashboard(port, state_directory, storage, lambda message: print(message, flush=True))


COMMANDS = {"report": write_html_report, "paper": write_paper_parts, "dashboard": start_dashboard}
