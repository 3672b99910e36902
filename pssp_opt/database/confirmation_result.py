"""The schema of a finished confirmation's result: its winner, and the scores behind it.

Release 0.1.0 did not store the keys that are marked `NotRequired`.
"""

from typing import NotRequired, TypedDict

from pssp_opt.cache.records import StageRecord
from pssp_opt.config.task import Params
from pssp_opt.metrics.error_analysis import ErrorAnalysis
from pssp_opt.metrics.score_types import Evaluation, Interval


class FinalistCosts(TypedDict):
    """The costs of one training run of a finalist. Each is None if no run completed."""

    train_seconds: float | None
    parameters: int | None
    predict_ms: float | None
    """For 1,000 residues."""


class FinalistResult(FinalistCosts):
    """The scores of one of the search's best trials, retrained with new seeds."""

    trial: int
    params: Params
    search_score: float
    scores: list[float]
    """Its validation score for each seed."""
    mean: float | None
    interval: Interval | None
    dropped: str | None
    """Why it was not trained with every seed, if it was not."""
    tied: bool
    """Whether it is the winner, or not significantly different from the winner."""
    collapsed: NotRequired[list[int]]
    """The seeds with which it predicts one state for nearly every residue."""


class Winner(FinalistResult):
    """The finalist that the confirmation chose."""

    own_split_mean: float
    """Its mean score on the study's validation chains, even if it was chosen on folds."""
    overstated: float
    """The selection bias: its search score minus `own_split_mean`."""


class ScoreTolerance(TypedDict):
    """The score traded for cost, in a confirmation that chose the cheapest near-best finalist."""

    points: float
    """The largest permitted gap between the best mean and the winner's."""
    best: int
    """The trial number of the finalist with the best mean."""
    gap: float
    """The best mean minus the winner's."""
    interval: Interval
    """The confidence interval of `gap`, paired by seed."""
    cost: str
    """The study's second objective, such as `parameters`."""
    costs: list[float]
    """The costs of the winner and of the best finalist, as measured in the search."""


class Ranking(TypedDict):
    """The part of a confirmation result that depends only on validation data."""

    objective: str
    seeds: list[int]
    folds: int | None
    winner: Winner
    best_search_score: float
    tied: list[int]
    """The trial numbers of the winner and of the finalists tied with it."""
    cheapest: int
    """The tied trial that trains fastest."""
    finalists: list[FinalistResult]
    """The winner, then the others from the highest mean."""
    within: NotRequired[ScoreTolerance | None]


class SeedScores(TypedDict):
    """One measure for each of the winner's seeds, with the mean and its interval."""

    scores: list[float]
    mean: float
    interval: Interval | None


class WinnerScores(Evaluation):
    """The winner on one test set. The inherited keys score the seed that `export` writes."""

    seeds: dict[str, SeedScores]
    """By measure."""
    unrelated_seeds: NotRequired[dict[str, SeedScores] | None]
    ensemble: Evaluation
    """The scores of the seeds' averaged probabilities."""
    source: NotRequired[str]
    """The test file."""
    digest: NotRequired[str]
    """Identifies the chains that were scored, so that a changed file is noticed."""


class ScoringLocation(TypedDict):
    """The host and device that scored the winner, and the cache directory with its weights."""

    host: str
    device: str
    cache: str


class ConfirmationResult(Ranking):
    """What `confirm --json` prints and `confirm_study` returns."""

    study: str
    confirmation: str
    """The name of the Optuna study that holds the retraining runs."""
    test: dict[str, WinnerScores]
    """By the test set's name."""
    scored_on: ScoringLocation


class WinnerSeed(TypedDict):
    """One training run of the winner on the study's own split."""

    params: Params
    """The run's `trial`, `seed` and `fold`."""
    stages: list[StageRecord]


class StoredConfirmationResult(ConfirmationResult):
    """A confirmation result as stored, with the extra keys that `export` and the report need."""

    mistakes: ErrorAnalysis | None
    """The error analysis of the winner."""
    members: list[WinnerSeed]
