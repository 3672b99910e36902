"""Contour plots of the score over pairs of hyperparameters, with the others fixed."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from plotly import graph_objects as go

from pssp_opt.reports.advice.findings import find_extrapolated_hyperparameters
from pssp_opt.reports.analysis.design_matrix import MAX_LEVELS, normalize_values
from pssp_opt.reports.analysis.effects import Effects
from pssp_opt.reports.analysis.mixed_model import Floats
from pssp_opt.reports.figures.hyperparameters import build_hyperparameter_axis
from pssp_opt.reports.figures.style import ORANGE, SubplotGrid, format_hover_text
from pssp_opt.reports.study_view import StudyView
from pssp_opt.search.history import Trial

Pair = tuple[str, str]

MIN_CONTOUR_CONFIGS = 8
_MAX_CONTOURS = 3
_BAND_COUNT = 10
_HULL_DIRECTION_COUNT = 360


def has_enough_configs(view: StudyView) -> bool:
    """Return whether the search supports a surface, which shows no uncertainty."""
    return bool(view.ranked_trials) and len(view.evaluated_trials) >= MIN_CONTOUR_CONFIGS


def plot_contours(view: StudyView) -> go.Figure | None:
    if not has_enough_configs(view):
        return None
    if view.effects is None or not (pairs := _select_pairs(view, view.effects)):
        return None
    if all(row.is_imputed for row in view.effects.observations):
        return None
    effects, space, grid = view.effects, view.definition.space, SubplotGrid(len(pairs))
    surfaces = [
        np.where(
            _find_supported_cells(view, effects, pair),
            _compute_surface(view, effects, pair),
            np.nan,
        )
        for pair in pairs
    ]
    low, high, band = _compute_colour_scale(surfaces, effects.seed_std)
    for index, ((x_name, y_name), surface) in enumerate(zip(pairs, surfaces, strict=True)):
        contour = go.Contour(
            x=list(effects.by_hyperparameter[x_name].levels),
            y=list(effects.by_hyperparameter[y_name].levels),
            z=[[None if math.isnan(z) else z for z in row] for row in surface.round(4).tolist()],
            connectgaps=False,
            # Automatic levels would differ between subplots, which share one colour bar.
            autocontour=False,
            contours={"start": low + band, "end": high - band / 2, "size": band},
            zmin=low,
            zmax=high,
            colorscale="Viridis",
            colorbar={"title": view.objective, "thickness": 14},
            showscale=not index,
            line_width=0,
            hoverinfo="skip",
        )
        axes = (build_hyperparameter_axis(name, space[name]) for name in (x_name, y_name))
        grid.add_subplot(index, [contour, _build_trial_markers(view, (x_name, y_name))], *axes)
    return grid.finalize_figure(showlegend=False)


def _select_pairs(view: StudyView, effects: Effects) -> list[Pair]:
    """Return the pairs to plot: those within one stage first, then by descending effect size.

    Hyperparameters known mainly from early scores are excluded, as their slope would be misread as
    that of the final score. So are those that are inactive in a complete trial.
    """
    extrapolated = find_extrapolated_hyperparameters(view)
    sizes = {
        name: effect.size
        for name, effect in effects.by_hyperparameter.items()
        if not effect.dimension.choices
        and name not in extrapolated
        and all(name in trial.params for trial in view.ranked_trials)
        and len({trial.params[name] for trial in view.ranked_trials}) > 1
    }
    return sorted(
        itertools.combinations(sizes, 2),
        key=lambda pair: (len(_get_stages(pair)), -sum(sizes[name] for name in pair)),
    )[:_MAX_CONTOURS]


def _get_stages(pair: Pair) -> set[str]:
    return {name.partition(".")[0] for name in pair}


def _compute_surface(view: StudyView, effects: Effects, pair: Pair) -> Floats:
    """Return the [y, x] scores: the two fitted curves plus the mean residual in each cell.

    Each trial is first adjusted to the winner's other hyperparameters, and to the winner's seed
    noise in the other stages.
    """
    assert view.winner
    scored = [index for index, row in enumerate(effects.observations) if not row.is_imputed]
    configs = [effects.observations[index].params for index in scored]
    residuals = np.array([row.score for row in effects.observations])
    for stage in effects.seed_noise.keys() - _get_stages(pair):
        noise = effects.seed_noise[stage]
        winner_indices = _find_observations_sharing_stage(view, effects, stage) or scored
        residuals -= noise - noise[winner_indices].mean()
    residuals = residuals[scored] - effects.predict(configs).mean(axis=0)
    x_effect, y_effect = (effects.by_hyperparameter[name] for name in pair)
    other_effects = sum(
        float(effect.predict([view.winner.params.get(name)]).mean())
        for name, effect in effects.by_hyperparameter.items()
        if name not in pair
    )
    cells = tuple(
        np.abs(
            np.subtract.outer(
                normalize_values(effect.dimension, [params[name] for params in configs]),
                normalize_values(effect.dimension, effect.levels),
            )
        ).argmin(axis=1)
        for name, effect in ((pair[1], y_effect), (pair[0], x_effect))
    )
    totals, counts = np.zeros((2, len(y_effect.levels), len(x_effect.levels)))
    np.add.at(totals, cells, residuals - residuals.mean())
    np.add.at(counts, cells, 1)
    fitted = (
        np.add.outer(y_effect.mean_curve, x_effect.mean_curve) + other_effects + residuals.mean()
    )
    return np.asarray(fitted + totals / np.maximum(1, counts))


def _find_supported_cells(view: StudyView, effects: Effects, pair: Pair) -> NDArray[np.bool_]:
    """Return the [y, x] mask of the grid points that final scores support.

    Those are the points whose cells touch the convex hull of the complete trials. Where an axis
    lists every possible value, a complete trial must also have the point's value.
    """
    grids, positions, margins, allowed = [], [], [], []
    for name in reversed(pair):
        dimension = effects.by_hyperparameter[name].dimension
        grid = normalize_values(dimension, effects.by_hyperparameter[name].levels)
        scored = normalize_values(dimension, [trial.params[name] for trial in view.ranked_trials])
        is_enumerated = dimension.size <= MAX_LEVELS
        grids.append(grid)
        positions.append(scored)
        margins.append(0.0 if is_enumerated else np.diff(grid).max() / 2)
        allowed.append(np.isclose(grid[:, None], scored).any(axis=1) | (not is_enumerated))
    # A point is in the hull if no direction takes it beyond every trial. Unlike a triangulation,
    # this also works for two trials, or for collinear ones.
    angles = np.linspace(0, 2 * np.pi, _HULL_DIRECTION_COUNT, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles)])
    limits = (np.column_stack(positions) @ directions).max(axis=0)
    limits += np.array(margins) @ np.abs(directions)
    points = np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1)
    is_supported = (points @ directions <= limits + 1e-9).all(axis=-1)
    return np.asarray(is_supported & np.outer(allowed[0], allowed[1]))


def _find_observations_sharing_stage(view: StudyView, effects: Effects, stage: str) -> list[int]:
    """Return the indices of the observations that share the winner's training run of `stage`."""
    assert view.winner
    get_key, index = view.definition.get_prefix_key, view.definition.stages.index(stage)
    winner_key = get_key(view.winner.params, index)
    return [
        n for n, row in enumerate(effects.observations) if get_key(row.params, index) == winner_key
    ]


def _compute_colour_scale(
    surfaces: Sequence[Floats], seed_std: float
) -> tuple[float, float, float]:
    """Return the minimum, maximum and band width of a scale that spans at least 2 * `seed_std`."""
    highest = max(float(np.nanmax(surface)) for surface in surfaces)
    lowest = min(highest - 2 * seed_std, *(float(np.nanmin(surface)) for surface in surfaces))
    power = 10.0 ** math.floor(math.log10((highest - lowest) / _BAND_COUNT))
    band = next(n * power for n in (1, 2, 5, 10) if n * power * _BAND_COUNT >= highest - lowest)
    return math.floor(lowest / band) * band, math.ceil(highest / band) * band, band


def _build_trial_markers(view: StudyView, pair: Pair) -> go.Scatter:
    """Return one marker per distinct point, so that hovering shows the point's best trial."""
    by_point: dict[tuple[float, ...], list[Trial]] = {}
    for trial in sorted(view.ranked_trials, key=lambda trial: trial is not view.winner):
        by_point.setdefault(tuple(trial.params[name] for name in pair), []).append(trial)
    # The best are drawn last, on top of their neighbours.
    points = list(by_point)[::-1]
    is_winner = [by_point[point][0] is view.winner for point in points]
    return go.Scatter(
        x=[x for x, _ in points],
        y=[y for _, y in points],
        text=[_format_marker_text(view, by_point[point]) for point in points],
        hoverinfo="text",
        mode="markers",
        marker={
            "symbol": ["star" if flag else "circle" for flag in is_winner],
            "color": [ORANGE if flag else "white" for flag in is_winner],
            "size": [14 if flag else 6 for flag in is_winner],
            "opacity": 1,
            "line": {"color": "black", "width": 1},
        },
        cliponaxis=False,
    )


def _format_marker_text(view: StudyView, trials: Sequence[Trial]) -> str:
    first = trials[0]
    label = view.winner_label if first is view.winner else f"the best of {len(trials)} here"
    return f"{first.value:.2f}, {label}<br>{format_hover_text(first)}"
