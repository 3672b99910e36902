"""The design matrix of the effects model: hyperparameter, seed noise and residual features."""

import statistics
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from pssp_opt.config.task import Params
from pssp_opt.reports.analysis.mixed_model import Floats
from pssp_opt.reports.analysis.observations import Observation
from pssp_opt.reports.analysis.replicates import SeedGroup, is_neighbour
from pssp_opt.search.confirmation import STUDY_SPLIT
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.pruners.rung_table import STAGE_END
from pssp_opt.search.space.search_space import Dimension

MAX_LEVELS = 12
_KERNEL_LENGTH_SCALE, _KERNEL_AMPLITUDE = 0.7, 1.0
# Each tuple below has a value for each of these fractions of a stage's steps.
_SCALE_FRACTIONS = (1 / 16, 1 / 4, STAGE_END)
# The typical ratio of an effect at the rung to the final effect, and the ratio's uncertainty:
_EFFECT_SCALES, _EFFECT_SCALE_ERRORS = (3.0, 1.7, 1.0), (2.0, 0.7, 0.2)
# The fraction of a convergence speed effect that remains at the rung, and its uncertainty:
_SPEED_SCALES, _SPEED_SCALE_ERRORS = (1.0, 0.3, 0.0), (0.0, 0.15, 0.0)
_EARLY_NOISE_SCALES = (1.0, 0.4, 0.0)


class DesignMatrix:
    """Features with a row for each of `final`, then of `seed_groups`, then of `intermediate`."""

    def __init__(
        self,
        definition: StudyDefinition,
        final: Sequence[Observation],
        seed_groups: Sequence[SeedGroup],
        intermediate: Sequence[Observation],
    ) -> None:
        self._definition = definition
        self._groups = [*([row] for row in final), *seed_groups, *([row] for row in intermediate)]
        self._rows = [group[0] for group in self._groups]
        self._is_complete = np.zeros(len(self._rows), dtype=bool)
        self._is_complete[: len(final)] = [not row.is_imputed for row in final]
        self._is_intermediate = np.array([row.rung is not None for row in self._rows])
        self.rung_features = _encode_one_hot([row.rung for row in self._rows])[:, 1:]
        """[rows, rungs]: an intercept for each rung, whose scores are far below the final ones."""
        self.fold_features = np.array([[float(row.fold_count > 0)] for row in self._rows])
        """[rows, 1]: an intercept for cross-validation scores, which are from other chains."""
        self.scores = np.array([statistics.fmean(r.score for r in group) for group in self._groups])

    def select_levels(self, name: str, observations: Sequence[Observation]) -> list[Any]:
        """Return the values of `name` at which its curve is fitted, within the range tried."""
        dimension, stage = self._definition.space[name], self._definition.get_stage_index(name)
        rows = (row for row in observations if stage < row.stage_count and name in row.params)
        tried = {row.params[name] for row in rows}
        if dimension.choices:
            return [choice for choice in dimension.choices if choice in tried]
        if len(tried) <= 1:
            return list(tried)
        if dimension.size <= MAX_LEVELS:
            return [value for value in dimension.iter_values() if min(tried) <= value <= max(tried)]
        spaced = np.geomspace if dimension.log else np.linspace
        return sorted(set(spaced(min(tried), max(tried), MAX_LEVELS - 1).tolist()))

    def build_effect_features(self, name: str, levels: Sequence[Any]) -> Floats:
        """Return the features of the final effect of `name`, then those of its early deviation."""
        curve = self._build_curve_features(name, levels)
        stage = self._definition.get_stage_index(name)
        # Later stages may compensate for part of an earlier stage's deficit.
        errors = self._get_row_scales(stage, _EFFECT_SCALE_ERRORS)
        scales = [
            self._get_row_scales(stage, _EFFECT_SCALES, default=1.0),
            *[errors] * int(errors.any()),
        ]
        return np.hstack([scale * curve for scale in scales])

    def build_speed_features(self, name: str, levels: Sequence[Any]) -> Floats | None:
        """Return the features of the effect on early scores alone, or None without any."""
        row_scales = [
            self._get_row_scales(self._definition.get_stage_index(name), scales)
            for scales in (_SPEED_SCALES, _SPEED_SCALE_ERRORS)
        ]
        curve = self._build_curve_features(name, levels)
        return np.hstack([scale * curve for scale in row_scales]) if row_scales[0].any() else None

    def build_seed_noise_features(self, stage: str) -> Floats:
        """Return [rows, runs]: the weight of each training run of `stage` in each row's mean."""
        index = self._definition.stages.index(stage)
        runs_by_row = [
            [
                (row.seed, fold, self._definition.get_prefix_key(row.params, index))
                for row in group
                for fold in range(1, row.fold_count + 1) or [STUDY_SPLIT]
            ]
            for group in self._groups
        ]
        runs = _encode_one_hot([run for row_runs in runs_by_row for run in row_runs])
        blocks = np.split(runs, np.cumsum(list(map(len, runs_by_row)))[:-1])
        return self._fill_unreached_rows(np.stack([block.mean(axis=0) for block in blocks]), index)

    def build_residual_features(self, reference: Params | None) -> list[Floats]:
        """Return the residual features of configs, of imputed scores and of stage-end scores.

        A config's residual is the interaction of its hyperparameters. The curves are taken through
        `reference`, if given, so a config that differs from it in one hyperparameter has none.
        """
        has_residual = [
            [row.rung is None and not (reference and is_neighbour(row.params, reference))]
            for row in self._rows
        ]
        configs = _encode_one_hot([row.config_key for row in self._rows]) * np.array(has_residual)
        is_imputed = [row.is_imputed for row in self._rows]
        is_stage_end = [
            row.rung is not None and row.rung.fraction == STAGE_END for row in self._rows
        ]
        errors = [
            np.eye(len(self._rows))[:, mask] for mask in (is_imputed, is_stage_end) if any(mask)
        ]
        return [configs, *errors]

    def build_early_noise_features(self) -> Floats:
        """Return noise features for early scores, scaled up with the gap to the rung's best.

        Low scores have the highest variance, and an outlier must not dominate a curve.
        """
        rungs = (row.rung for row in self._rows)
        scales = np.array(
            [_interpolate_scale(_EARLY_NOISE_SCALES, r.fraction) if r else 0.0 for r in rungs]
        )
        for is_at_rung in self.rung_features.T.astype(bool):
            gaps = self.scores[is_at_rung].max() - self.scores[is_at_rung]
            scales[is_at_rung] *= np.maximum(1, gaps / (np.median(gaps) or 1))
        return np.diag(scales)[:, scales > 0]

    def _build_curve_features(self, name: str, levels: Sequence[Any]) -> Floats:
        dimension, values = (
            self._definition.space[name],
            [row.params.get(name) for row in self._rows],
        )
        features = build_interpolation_matrix(dimension, levels, values)
        curve = self._fill_unreached_rows(
            features, self._definition.get_stage_index(name)
        ) @ build_basis(dimension, levels)
        # Centre the features, or the curve's arbitrary offset would vary between rungs.
        return curve - curve.mean(axis=0) if self._is_intermediate.any() else curve

    def _get_row_scales(self, stage: int, scales: Sequence[float], default: float = 0.0) -> Floats:
        """Return [rows, 1]: the scale of each row's rung in `stage`, or else `default`."""
        rungs = (row.rung for row in self._rows)
        fractions = (r.fraction if r and r.stage == stage else None for r in rungs)
        return np.array([[_interpolate_scale(scales, f) if f else default] for f in fractions])

    def _fill_unreached_rows(self, features: Floats, stage: int) -> Floats:
        """Replace the features of rows that never started `stage` by the complete trials' mean."""
        mean = features[self._is_complete].sum(axis=0) / max(1, self._is_complete.sum())
        return np.where([[stage < row.stage_count] for row in self._rows], features, mean)


def _interpolate_scale(scales: Sequence[float], fraction: float) -> float:
    """Interpolate `scales` at a rung, linearly in the logarithm of its `fraction`."""
    return float(np.interp(np.log2(fraction), np.log2(_SCALE_FRACTIONS), scales))


def compute_rung_weights(effect_weights: Floats, speed_weights: Floats, fraction: float) -> Floats:
    """Return the [draws, weights] of a curve at the rung `fraction`, from its two components."""
    (final, error), (speed, _) = np.hsplit(effect_weights, 2), np.hsplit(speed_weights, 2)
    return (
        _interpolate_scale(_EFFECT_SCALES, fraction) * final
        + _interpolate_scale(_EFFECT_SCALE_ERRORS, fraction) * error
        + _interpolate_scale(_SPEED_SCALES, fraction) * speed
    )


def _encode_one_hot(groups: Sequence[Hashable]) -> Floats:
    columns = {group: index for index, group in enumerate(dict.fromkeys(groups))}
    return np.eye(len(columns))[[columns[group] for group in groups]]


def normalize_values(dimension: Dimension, values: Sequence[float]) -> Floats:
    """Map `values` to [0, 1] over the range of `dimension`, on its linear or log scale."""
    scale = np.log if dimension.log else np.asarray
    low, high = scale([dimension.low, dimension.high])
    return np.asarray((scale(values) - low) / (high - low))


def build_interpolation_matrix(
    dimension: Dimension, levels: Sequence[Any], values: Sequence[Any]
) -> Floats:
    """Return [values, levels]: the linear interpolation weight of each level for each value.

    None, for an inactive hyperparameter, weights all levels equally. So its parent's effect is the
    difference from the mean of the curve.
    """
    if dimension.choices:
        weights = np.array([[float(value == level) for level in levels] for value in values])
    else:
        numbers = [levels[0] if value is None else value for value in values]
        positions, knots = normalize_values(dimension, numbers), normalize_values(dimension, levels)
        weights = np.stack([np.interp(positions, knots, u) for u in np.eye(len(levels))], axis=1)
    weights[[value is None for value in values]] = 1 / len(levels)
    return weights


def build_basis(dimension: Dimension, levels: Sequence[Any]) -> Floats:
    """Return [levels, weights]: a square root of the prior covariance of an effect curve.

    A numeric range has a linear plus a Matérn 3/2 kernel, and so has a list of three or more
    numbers, over their ranks. Other choices are independent.
    """
    if not dimension.choices:
        positions = normalize_values(dimension, levels)
    elif dimension.size > 2 and all(type(choice) in (int, float) for choice in dimension.choices):
        positions = np.searchsorted(sorted(dimension.choices), levels) / (dimension.size - 1)
    else:
        return np.eye(len(levels))
    distances = np.sqrt(3) * np.abs(np.subtract.outer(positions, positions)) / _KERNEL_LENGTH_SCALE
    kernel = _KERNEL_AMPLITUDE**2 * (1 + distances) * np.exp(-distances)
    return np.column_stack(
        [positions - 0.5, np.linalg.cholesky(kernel + 1e-9 * np.eye(len(positions)))]
    )
