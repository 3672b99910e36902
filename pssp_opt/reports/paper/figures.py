"""The report's figures as vector files, at the width of a journal's column or page."""

from collections.abc import Sequence
from pathlib import Path

from plotly import graph_objects as go

from pssp_opt.reports.overview import Plot
from pssp_opt.utils.errors import UserError

FIGURE_FORMATS = ("pdf", "svg")
FIGURE_NAMES = (
    *("front", "finalists", "progress", "importances", "slices", "starts", "contours", "costs"),
    *("curves", "stages", "confusion", "chains", "variants"),
)
"""Every figure but the workers' timeline, which contains host names."""

# At 96 pixels to the inch: 89 mm and 178 mm, with a 7.5-point font.
_COLUMN_WIDTH, _PAGE_WIDTH, _FONT_SIZE = 336, 672, 10
_HEIGHT_SCALE, _MIN_HEIGHT = 0.75, 200
_SKIP_FIGURES_HINT = "Or leave the figures out, with --figures none."


def is_wide(plot: Plot) -> bool:
    """Return whether `plot` needs the page width, for its subplots or long labels."""
    assert plot.figure is not None
    return "xaxis2" in plot.figure.layout or plot.name in ("importances", "confusion")


def write_figures(plots: Sequence[Plot], output_directory: Path, figure_format: str) -> None:
    """Write each plot to `output_directory`/NAME.`figure_format`, with one headless browser."""
    try:
        import kaleido
        from choreographer.browsers import BrowserFailedError, ChromeNotFoundError, Chromium
    except ImportError:
        raise UserError(
            f"figures need kaleido. Run pip install 'pssp-opt[figures]'. {_SKIP_FIGURES_HINT}"
        ) from None

    class OfflineChromium(Chromium):  # type: ignore[misc]
        """Chromium without DNS resolution, so that it contacts no server at startup."""

        def get_cli(self) -> list[str]:
            return [*super().get_cli(), "--host-resolver-rules=MAP * ~NOTFOUND"]

    output_directory.mkdir()
    jobs = [
        {"fig": _apply_print_layout(p), "path": output_directory / f"{p.name}.{figure_format}"}
        for p in plots
    ]
    # MathJax would be fetched from the web, and would read users' dollar signs as formulas.
    options = {"mathjax": False, "browser_cls": OfflineChromium}
    try:
        kaleido.write_fig_from_object_sync(jobs, kopts=options, cancel_on_error=True)
    except (ChromeNotFoundError, BrowserFailedError):
        raise UserError(
            "figures need Chrome or Chromium, and none could be started. Install one, as "
            f"kaleido_get_chrome does, or set BROWSER_PATH to it. {_SKIP_FIGURES_HINT}"
        ) from None


def _apply_print_layout(plot: Plot) -> go.Figure:
    figure = go.Figure(plot.figure).update_annotations(font_size=_FONT_SIZE)
    figure.update_xaxes(title={"font_size": _FONT_SIZE, "standoff": 6}, automargin=True)
    figure.update_yaxes(title={"font_size": _FONT_SIZE, "standoff": 6}, automargin=True)
    return figure.update_layout(
        width=_PAGE_WIDTH if is_wide(plot) else _COLUMN_WIDTH,
        height=max(_MIN_HEIGHT, round(_HEIGHT_SCALE * figure.layout.height)),
        margin={"l": 45, "r": 10, "t": 20, "b": 50},
        font={"family": "Arial, Helvetica, sans-serif", "size": _FONT_SIZE, "color": "black"},
    )
