"""The `median` and `halving` pruners, which stop a trial permanently after an epoch."""

import math
import statistics
from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from pssp_opt.cache.records import StageRecord
from pssp_opt.search.decisions import Continue, Decision, Stop
from pssp_opt.search.epoch_estimator import EpochEstimator
from pssp_opt.search.history import History, Trial
from pssp_opt.search.pareto import select_cost_peers
from pssp_opt.search.pruners.base import Pruner
from pssp_opt.search.state import SearchState

_REDUCTION_FACTOR = 3


class _EarlyStoppingPruner(Pruner):
    """Compares a stage with its peers: the distinct trainings of that stage in other trials."""

    min_peer_count: ClassVar[int]

    def evaluate_trial(self, state: SearchState, trial: Trial) -> Decision:
        record = trial.stages[-1]
        if record.score is None or self.definition.is_trained(trial.stages):
            return Continue()
        history = select_cost_peers(self.definition, state.history, trial.stages)
        peers, epoch = _list_peers(history, record), len(record.curve)
        scores = [max(peer.curve[:epoch]) for peer in peers]
        if len(peers) < self.min_peer_count or not self._should_stop(
            history, record, peers, scores
        ):
            return Continue()
        better_count = sum(score > record.score for score in scores)
        return Stop(
            f"{record.name} was behind {better_count} of {len(peers)} others after epoch {epoch}"
        )

    @abstractmethod
    def _should_stop(
        self, history: History, record: StageRecord, peers: list[StageRecord], scores: list[float]
    ) -> bool:
        """Return whether to stop `record`. `scores` are its peers' best up to the same epoch."""


class MedianPruner(_EarlyStoppingPruner):
    """Stops a stage whose best score is below the median of its peers at the same epoch."""

    min_peer_count = 4

    def _should_stop(
        self, history: History, record: StageRecord, peers: list[StageRecord], scores: list[float]
    ) -> bool:
        return max(record.curve) < statistics.median(scores)


class HalvingPruner(_EarlyStoppingPruner):
    """Stops a stage outside the best third, unless its extrapolated curve reaches the best."""

    min_peer_count = 2

    def _should_stop(
        self, history: History, record: StageRecord, peers: list[StageRecord], scores: list[float]
    ) -> bool:
        better_count = sum(score > max(record.curve) for score in scores)
        if _REDUCTION_FACTOR * better_count < len(scores) + 1:
            return False
        return not _can_reach_best(record, EpochEstimator(history).estimate_epochs(record), peers)


def _list_peers(history: History, record: StageRecord) -> list[StageRecord]:
    """Return the longest record of each other training of the stage that has got as far."""
    peers: dict[str, StageRecord] = {}
    for other in (other for trial in history for other in trial.stages):
        is_peer = other.name == record.name and other.key != record.key
        is_as_long = len(other.curve) >= len(peers.get(other.key, record).curve)
        # A training that `patience` ended sooner keeps its best score for all later epochs.
        if is_peer and (is_as_long or (other.max_epochs and other.is_trained)):
            peers[other.key] = other
    return list(peers.values())


def _can_reach_best(record: StageRecord, total_epochs: float, peers: Sequence[StageRecord]) -> bool:
    """Return whether `record` could still match the best score of the finished `peers`.

    Its remaining gain is the larger of two estimates: the most that a finished peer gained after
    this epoch, and its own last gain extrapolated linearly in the logarithm of the epoch.
    """
    curves = [peer.curve for peer in peers if peer.is_trained]
    epoch = len(record.curve)
    is_finished = epoch == total_epochs
    if not curves or (epoch == 1 and not is_finished):
        return True
    gain = max(max(curve) - max(curve[:epoch]) for curve in curves)
    if not is_finished:
        log_step_count = math.log(total_epochs / epoch) / math.log(epoch / (epoch - 1))
        gain = max(gain, (record.curve[-1] - record.curve[-2]) * log_step_count)
    return max(record.curve) + gain >= max(map(max, curves))
