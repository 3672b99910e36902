"""ASHA's rungs, and the ranking of each stage's trainings at them."""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pssp_opt.cache.records import FIRST_RUNG, StageRecord
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import History, Outcome, Trial
from pssp_opt.search.pareto import compute_peer_cost_limit, estimate_cost

DEFAULT_RUNGS = (1 / 64, FIRST_RUNG, 1 / 4)
STAGE_END = 1.0

# The bandwidth of the Gaussian kernel over known gains, as a fraction of each dimension's range.
_KERNEL_BANDWIDTH = 0.25
# The weight of the median gain, where a training with identical hyperparameters has weight 1.
_MEDIAN_WEIGHT = 0.3


class AshaOptions(NamedTuple):
    """The `pruner_options` of `race`. Stored studies omit defaults, so those must never change."""

    rungs: Sequence[float] = DEFAULT_RUNGS
    """Ascending fractions of a stage's steps, or with `patience` of its `reference_epochs`. Only a
    long training is evaluated at those below `FIRST_RUNG`."""
    reduction_factor: int = 3
    """The best `1 / reduction_factor` of the trainings at a rung are promoted."""

    @classmethod
    def from_definition(cls, definition: StudyDefinition) -> "AshaOptions":
        """Return the study's options, or the defaults if it has another pruner."""
        return cls(**definition.pruner_options) if definition.pruner == "race" else cls()

    @property
    def common_rungs(self) -> list[float]:
        """The rungs at which every training is evaluated, however short it is."""
        return [fraction for fraction in self.rungs if fraction >= FIRST_RUNG]


class Rung(NamedTuple):
    """A point at which trainings are compared. Later rungs sort after earlier ones."""

    stage: int
    fraction: float
    """One of `AshaOptions.rungs`, or `STAGE_END`."""


class RungRank(NamedTuple):
    """The rank of a training at the last rung that it has reached."""

    rung: Rung
    better_count: int
    peer_count: int
    """The number of trainings that it is ranked among, itself included."""


def get_rung_scores(record: StageRecord, rungs: Sequence[float]) -> dict[float, float]:
    """Return the best score so far at each rung that `record` has reached, by fraction."""
    scores: dict[float, float] = {}
    # A diverged stage's length has been cut, so the positions of its rungs are no longer known.
    for epochs, score in () if record.diverged else record.early_scores:
        # A cached stage may have been evaluated at another study's rungs, between these.
        if passed := [rung for rung in rungs if epochs >= rung * record.reference_epochs]:
            scores.setdefault(passed[-1], max([score, *record.curve[: int(epochs)]]))
    if record.score is not None and record.is_trained:
        if record.max_epochs and not record.diverged:
            # `patience` may have ended it before a rung, where its final score then counts.
            unreached = (rung for rung in rungs if rung * record.reference_epochs >= record.epochs)
            scores |= dict.fromkeys(unreached, record.score)
        scores[STAGE_END] = record.score
    return scores


def format_fraction(fraction: float) -> str:
    """Format a rung as "1/16" if it is a unit fraction, and otherwise as "30%"."""
    denominator = round(1 / fraction)
    is_unit_fraction = math.isclose(denominator * fraction, 1)
    return f"1/{denominator}" if is_unit_fraction else f"{100 * fraction:.4g}%"


class RungTable:
    """The scores at every rung, and each training's predicted score at its stage's end.

    Early scores favour high learning rates, so trainings are ranked by the prediction: the score so
    far, plus a kernel regression of the gains that others made from the same rung. A stage that
    several trials share counts once. Failed configs are left out, so that they block no promotion.
    """

    def __init__(self, definition: StudyDefinition, history: History) -> None:
        failed = {trial.config_key for trial in history if trial.outcome == Outcome.FAILED}
        spaces = [definition.space.select_stage(stage) for stage in definition.stages]
        self._definition = definition
        self._rungs = AshaOptions.from_definition(definition).rungs
        self._scores: dict[Rung, dict[str, float]] = defaultdict(dict)
        self._coordinates: dict[str, list[float]] = {}
        self._costs: dict[str, float] = {}
        self._ranks: dict[Rung, dict[str, RungRank]] = {}
        for trial in history:
            for index, record in enumerate(trial.stages):
                if definition.cost:
                    self._costs[record.key] = estimate_cost(definition, trial.stages[: index + 1])
                if trial.config_key not in failed:
                    self._coordinates[record.key] = spaces[index].encode_params(trial.params)
                    for fraction, score in get_rung_scores(record, self._rungs).items():
                        self._scores[Rung(index, fraction)][record.key] = score

    def get_rung_rank(self, trial: Trial) -> RungRank | None:
        """Return the rank of `trial` at its last rung, or None if it has reached none."""
        for index, record in reversed(list(enumerate(trial.stages))):
            if scores := get_rung_scores(record, self._rungs):
                if (rung := Rung(index, max(scores))) not in self._ranks:
                    self._ranks[rung] = self._rank_trainings(rung)
                return self._ranks[rung][record.key]
        return None

    def get_scores(self, rung: Rung) -> Mapping[str, float]:
        """Return the measured score of each training that has reached `rung`, by cache key."""
        return self._scores[rung]

    def predict_final_scores(self, stage: int) -> dict[str, float]:
        """Predict each training's score at the end of `stage` from its last rung, by cache key."""
        rungs = (Rung(stage, fraction) for fraction in (*self._rungs, STAGE_END))
        return {key: end for rung in rungs for key, end in self._predict_from_rung(rung).items()}

    def _rank_trainings(self, rung: Rung) -> dict[str, RungRank]:
        """Rank by predicted score, with ties to the earlier training.

        In a study with a cost, a training is ranked only among those that cost no more.
        """
        predictions = self._predict_from_rung(rung)
        keys = sorted(predictions, key=predictions.__getitem__, reverse=True)
        if not self._definition.cost:
            return {key: RungRank(rung, index, len(keys)) for index, key in enumerate(keys)}
        costs, ranks = np.array([self._costs[key] for key in keys]), {}
        for index, key in enumerate(keys):
            is_peer = costs <= compute_peer_cost_limit(self._definition, self._costs[key])
            ranks[key] = RungRank(rung, int(is_peer[:index].sum()), int(is_peer.sum()))
        return ranks

    def _predict_from_rung(self, rung: Rung) -> dict[str, float]:
        scores = self._scores[rung]
        predictions = np.array(list(scores.values()), dtype=float)
        later = (Rung(rung.stage, f) for f in (*self._rungs, STAGE_END) if f >= rung.fraction)
        for start, end in itertools.pairwise(later):
            predictions += self._predict_gains(start, end, list(scores))
        return dict(zip(scores, predictions.tolist(), strict=True))

    def _predict_gains(self, start: Rung, end: Rung, keys: Sequence[str]) -> NDArray[np.float64]:
        """Predict the gains of `keys` between two rungs, shrunk towards the median known gain."""
        before, after = self._scores[start], self._scores[end]
        known = [key for key in after if key in before]
        if not (known and keys):
            return np.zeros(len(keys))
        gains = np.array([after[key] - before[key] for key in known])
        x, y = (np.array([self._coordinates[key] for key in group]) for group in (keys, known))
        squared_distances = (x**2).sum(1)[:, None] + (y**2).sum(1) - 2 * x @ y.T
        weights, median = np.exp(-squared_distances / (2 * _KERNEL_BANDWIDTH**2)), np.median(gains)
        return np.asarray(median + weights @ (gains - median) / (_MEDIAN_WEIGHT + weights.sum(1)))
