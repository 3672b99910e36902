"""The plots of a study's sweeps, with their names and captions."""

import re
from collections.abc import Iterable, Iterator, Sequence

from pssp_opt.reports.figures.sweeps import plot_sweep_curves, plot_sweep_grid
from pssp_opt.reports.overview import Plot
from pssp_opt.reports.paper.formatting import format_list
from pssp_opt.reports.sweep_text import format_center, iter_curves
from pssp_opt.sweeps.results import SweepResult

SWEEP_PLOT_NAME = "sweep"

_CURVE_CAPTION = (
    "Means with 95% intervals over seeds. A seed shifts all values together, so intervals may "
    "overlap where the paired test finds a difference. An open circle is significantly below the "
    "best value."
)


def generate_sweep_plots(sweeps: Sequence[SweepResult]) -> Iterator[Plot]:
    """Yield one plot of the objective against every hyperparameter, and one for each grid."""
    curves = [(name, curve) for name, curve in iter_curves(sweeps) if curve["validation"]]
    if curves:
        objective = sweeps[0]["objective"]
        figure = plot_sweep_curves([(*entry, objective) for entry in curves], objective)
        title = "Score against each hyperparameter"
        yield Plot(SWEEP_PLOT_NAME, title, _format_caption(sweeps[0]), figure)
    yield from _generate_grid_plots(sweeps, is_objective_only=True)


def generate_paper_sweep_plots(sweeps: Sequence[SweepResult]) -> Iterator[Plot]:
    """Yield a plot for each hyperparameter and each grid, with Q3 and Q8 side by side."""
    for sweep in sweeps:
        for name, curve in sweep["hyperparameters"].items():
            if panels := [(name, curve, metric) for metric in curve["validation"]]:
                other = curve["averaged_over"]
                caption = f"Averaged over {other}. " * bool(other) + _format_caption(sweep)
                figure = plot_sweep_curves(panels, sweep["objective"])
                yield Plot(_format_plot_name([name]), f"Accuracy against {name}", caption, figure)
    yield from _generate_grid_plots(sweeps, is_objective_only=False)


def _generate_grid_plots(
    sweeps: Sequence[SweepResult], *, is_objective_only: bool
) -> Iterator[Plot]:
    for sweep in sweeps:
        for grid in (grid for grid in sweep["grids"] if grid["validation"]):
            metrics = [sweep["objective"]] if is_objective_only else list(grid["validation"])
            yield Plot(
                _format_plot_name(grid["values"]),
                f"Accuracy against {format_list(grid['values'])}",
                "Means over seeds. A blank cell is invalid, or has a failed run.",
                plot_sweep_grid(grid, metrics),
            )


def list_sweep_plot_names(sweeps: Sequence[SweepResult]) -> list[str]:
    """Return the names of the plots that `generate_paper_sweep_plots` may yield."""
    grids = [grid["values"] for sweep in sweeps for grid in sweep["grids"]]
    return [_format_plot_name(names) for names in (*([k] for k, _ in iter_curves(sweeps)), *grids)]


def _format_caption(sweep: SweepResult) -> str:
    return f"The other hyperparameters are as in {format_center(sweep)}. {_CURVE_CAPTION}"


def _format_plot_name(hyperparameters: Iterable[str]) -> str:
    return re.sub(r"[\W_]+", "-", "-".join([SWEEP_PLOT_NAME, *hyperparameters]))
