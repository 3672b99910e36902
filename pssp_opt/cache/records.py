"""The progress, scores and cost of one stage's training, without its weights."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypedDict

from pssp_opt.models.settings import TYPICAL_EPOCHS

if TYPE_CHECKING:
    # `--help` imports this module, and must not wait for NumPy.
    from pssp_opt.metrics.score_types import Scores

COLLAPSE_DESCRIPTION = "it predicts one state for nearly every residue"

FIRST_RUNG = 1 / 16
"""The fraction of a stage's steps at which ASHA evaluates every training, however short."""

# The recall of one state, in percent, from which a model counts as collapsed.
_COLLAPSE_RECALL_PERCENT = 95


class ValidationScores(TypedDict, total=False):
    """A stage's `Scores` on the validation chains, which are empty until an epoch has ended."""

    chains: int
    residues: int
    q3: float | None
    sov3: float | None
    sov3_pooled: float | None
    per_state3: dict[str, float | None] | None
    q8: float | None
    sov8: float | None
    sov8_pooled: float | None
    per_state8: dict[str, float | None] | None


@dataclass
class StageRecord:
    """The progress, scores and cost of training one stage of a model."""

    name: str
    key: str
    """The stage's cache key."""
    epochs: int
    """The planned epoch count. With `patience`, it grows each time the score improves."""
    curve: list[float] = field(default_factory=list)
    """The validation objective after each epoch."""
    scores: ValidationScores = field(default_factory=lambda: ValidationScores())
    """Every validation score at the best epoch."""
    progress: float = 0.0
    """Epochs trained, with the fraction of the current one."""
    seconds: float = 0.0
    """The training time, summed over interruptions. It excludes time spent waiting for a core. On a
    shared GPU, elapsed time is divided among the running stages."""
    threads: int = 1
    pieces: int = 1
    """The micro-batch count: the parts that each batch was split into to fit in memory."""
    weights: str | None = None
    """The digest of the finished weights."""
    cached: bool = False
    parameters: int = 0
    predict_ms: float | None = None
    """The prediction time for 1,000 residues. None on a shared GPU."""
    diverged: bool = False
    """Whether it stopped early on non-finite values, keeping its best epoch."""
    early_scores: list[tuple[float, float]] = field(default_factory=list)
    """ASHA's intermediate evaluations, as (epochs trained, validation objective). They do not
    affect the stage's weights."""
    max_epochs: int | None = None
    """The epoch limit of a stage with `patience`, and otherwise None."""
    resumed_seconds: float = 0.0
    """The part of `seconds` that was already in its checkpoint when this trial reached it."""
    solved_with: str | None = None
    """The key of the wider stage whose solve also gave this one, and whose `seconds` include it."""
    multiply_adds: int = 0
    """The operations of one epoch, for each training residue. Earlier releases stored none."""
    losses: list[tuple[float, float]] = field(default_factory=list)
    """At each evaluation: (epochs trained, mean training loss per residue in that epoch so far).
    A solved stage has none, and earlier releases stored none. Read it as `loss_curve`."""
    learning_rates: list[tuple[float, float]] = field(default_factory=list)
    """As `losses`, with the learning rate of the last step."""

    @property
    def loss_curve(self) -> list[tuple[float, float]]:
        """`losses` up to `progress`, since a trial may stop part-way through a cached stage."""
        return [(epoch, loss) for epoch, loss in self.losses if epoch <= self.progress]

    @property
    def learning_rate_curve(self) -> list[tuple[float, float]]:
        return [(epoch, rate) for epoch, rate in self.learning_rates if epoch <= self.progress]

    @property
    def reference_epochs(self) -> int:
        """The epoch count of which ASHA's rungs are fractions.

        With `patience` it is independent of `epochs`, so that trials are compared after equal work.
        """
        return min(self.max_epochs, TYPICAL_EPOCHS) if self.max_epochs else self.epochs

    @property
    def collapsed(self) -> bool:
        """Whether it predicts one state for nearly every validation residue."""
        for by_state in (self.scores.get("per_state3"), self.scores.get("per_state8")):
            recalls = sorted(recall for recall in (by_state or {}).values() if recall is not None)
            if (
                len(recalls) > 1
                and recalls[-1] >= _COLLAPSE_RECALL_PERCENT
                and recalls[-2] <= 100 - _COLLAPSE_RECALL_PERCENT
            ):
                return True
        return False

    @property
    def is_trained(self) -> bool:
        """Whether it has no epoch left. Its result may not be stored yet."""
        return len(self.curve) == self.epochs

    @property
    def score(self) -> float | None:
        return max(self.curve, default=None)

    @property
    def best_epoch(self) -> int:
        """The first epoch with the best score, counted from 1."""
        return self.curve.index(max(self.curve)) + 1

    def format_checkpoint_name(self, step: int) -> str:
        """Return the file name of its checkpoint at `step` of the epoch. Later ones sort last."""
        return f"checkpoint-{len(self.curve):03}-{step:09}.safetensors"

    def add_epoch(self, scores: "Scores", objective: str, *, selects_best: bool = True) -> bool:
        """Record an epoch's scores, and return whether to keep its weights.

        They are kept if they are the best so far, or always if `selects_best` is false.
        """
        value = get_objective_value(scores, objective)
        is_best = self.score is None or value > self.score or not selects_best
        self.curve.append(value)
        self.progress = len(self.curve)
        if is_best:
            self.scores = {**scores}
        return is_best

    def rescore_best_epoch(self, scores: "Scores", objective: str) -> None:
        """Replace the best epoch's approximate scores with exact ones.

        Other epochs are clamped below it, so that `score` and `best_epoch` match the kept weights.
        """
        value, best_index = get_objective_value(scores, objective), self.best_epoch - 1
        self.curve = [min(other, math.nextafter(value, -math.inf)) for other in self.curve]
        self.curve[best_index] = value
        self.scores = {**scores}


def get_objective_value(scores: "Scores", objective: str) -> float:
    value = dict(scores)[objective]
    assert isinstance(value, float)
    return value
