"""ASHA with promotion (Li et al. 2020), applied stage by stage. Its stored name is `race`."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from pssp_opt.search.decisions import Continue, Decision, Pause
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import (
    Outcome,
    Trial,
    count_running_trials,
    list_paused_trials,
    rank_complete_trials,
)
from pssp_opt.search.pruners.base import Pruner
from pssp_opt.search.pruners.rung_table import (
    STAGE_END,
    AshaOptions,
    Rung,
    RungRank,
    RungTable,
    format_fraction,
)
from pssp_opt.search.state import SearchState

MIN_COMPLETE_CONFIGS = 3
"""How many configs ASHA completes at least, so that `confirm` has finalists to compare."""

# The minimum distance between two regions of the first searched stage, as a fraction of a range.
_MIN_REGION_DISTANCE = 0.25


class AshaPruner(Pruner):
    """Pauses a trial at each rung, unless it is in the best `1 / reduction_factor` there.

    A paused config is promoted if later trials leave it in that fraction. Unlike in the paper,
    trainings are ranked by their predicted final score, queued configs and the prior are never
    paused, and `MIN_COMPLETE_CONFIGS` configs complete once no new one can start.
    """

    can_pause = True

    @property
    def rungs(self) -> Sequence[float]:
        return AshaOptions.from_definition(self.definition).rungs

    def evaluate_trial(self, state: SearchState, trial: Trial) -> Decision:
        record = trial.stages[-1]
        is_evaluated = any(progress == record.progress for progress, _ in record.early_scores)
        is_exempt = _is_always_promoted(self.definition, trial)
        if not (is_evaluated or record.is_trained) or record.cached or is_exempt:
            return Continue()
        # The trial continues if it would be promoted as soon as it was paused.
        trial = replace(trial, outcome=Outcome.PAUSED)
        others = (other for other in state.history if other.number != trial.number)
        state = replace(state, history=[*others, trial])
        policy = _PromotionPolicy(state)
        rank = next((rank for other, rank in policy.paused if other is trial), None)
        if rank is None or trial in policy.list_trials_to_promote():
            return Continue()
        return Pause(f"{policy.format_rank(trial, rank)}; {policy.format_rule(trial, rank)}")

    def list_trials_to_promote(self, state: SearchState) -> list[Trial]:
        return _PromotionPolicy(state).list_trials_to_promote()


def _is_always_promoted(definition: StudyDefinition, trial: Trial) -> bool:
    """Return whether `trial` is a queued config or the prior.

    Early timings include warm-up and omit later stages, so they cannot tell whether the prior will
    finish within `train_time`.
    """
    return trial.proposed_by == "queue" or trial.params == definition.prior


class _PromotionPolicy:
    """ASHA's promotion rules on one state.

    The *entry rungs* are those within the first searched stage, at which most configs stay paused.
    """

    def __init__(self, state: SearchState) -> None:
        self._state, self._definition = state, state.definition
        self._factor = AshaOptions.from_definition(state.definition).reduction_factor
        self._table = RungTable(state.definition, state.history)
        has_budget = len(state.tree.configs) < state.budget.trials
        self._open_stages = state.open_stages if has_budget else []
        self._expects_peers = state.definition.first_searched_stage in self._open_stages

    @cached_property
    def paused(self) -> list[tuple[Trial, RungRank]]:
        """The paused trials and their ranks, by descending rung and then best first."""
        trials = list_paused_trials(self._state.history)
        pairs = [(trial, rank) for trial in trials if (rank := self._table.get_rung_rank(trial))]
        return sorted(pairs, key=lambda pair: (pair[1].rung, -pair[1].better_count), reverse=True)

    def list_trials_to_promote(self) -> list[Trial]:
        history, paused = self._state.history, [trial for trial, _ in self.paused]
        if (top := self._filter_by_time(self._select_top_trials())) or self._expects_peers:
            return top
        if complete := rank_complete_trials(history):
            if (
                diverse := self._filter_by_time(self._select_diverse_trials())
            ) or self._open_stages:
                return diverse
            missing_count = MIN_COMPLETE_CONFIGS - len(complete) - count_running_trials(history)
            return self._filter_by_time(paused[: max(0, missing_count)])
        if self._open_stages or count_running_trials(history):
            return []
        # The study must not end with no result. If none can finish, more time resumes the best.
        return (self._filter_by_time(paused) or paused)[:1]

    def _filter_by_time(self, trials: Iterable[Trial]) -> list[Trial]:
        return list(filter(self._state.time_budget.can_finish_trial, trials))

    def _is_entry_rung(self, rung: Rung) -> bool:
        return rung.stage == self._definition.first_searched_stage and rung.fraction != STAGE_END

    def _count_slots(self, rank: RungRank) -> int:
        """Return `peer_count / reduction_factor`, rounded down only if more peers will come.

        Later stages need no peers, since their parent has already been promoted.
        """
        rounds_down = self._is_entry_rung(rank.rung) and self._expects_peers
        return (math.floor if rounds_down else math.ceil)(rank.peer_count / self._factor)

    def _select_top_trials(self) -> list[Trial]:
        """Return the paused trials that rank within the slots of their rung."""
        paused_counts = Counter(rank.rung for _, rank in self.paused)
        always_promoted_count = sum(
            _is_always_promoted(self._definition, trial) for trial in self._state.tree.configs
        )
        top = []
        for trial, rank in self.paused:
            slot_count = self._count_slots(rank)
            promoted_count = rank.peer_count - paused_counts[rank.rung] - always_promoted_count
            # Ranks shift as predictions change, which would otherwise promote far too many.
            if self._is_entry_rung(rank.rung) and promoted_count >= slot_count:
                slot_count = min(slot_count, 1)
            if rank.better_count < slot_count:
                top.append(trial)
                paused_counts[rank.rung] -= 1
        return top

    def _select_diverse_trials(self) -> list[Trial]:
        """Return the best trials at entry rungs in regions with no finished or running training.

        Early scores can mislead for a whole region, such as one of high learning rates. So up to
        `MIN_COMPLETE_CONFIGS` regions each get a finished first stage.
        """
        stage = self._definition.first_searched_stage
        space = self._state.tree.spaces[stage]
        centres: list[list[float]] = []

        def add_region(trial: Trial) -> bool:
            point = space.encode_params(trial.params)
            is_covered = any(math.dist(point, centre) < _MIN_REGION_DISTANCE for centre in centres)
            if is_covered or len(centres) == MIN_COMPLETE_CONFIGS:
                return False
            centres.append(point)
            return True

        for trial in self._state.tree.configs:
            if trial.outcome == Outcome.RUNNING or any(s.is_trained for s in trial.stages[stage:]):
                add_region(trial)
        return [t for t, rank in self.paused if self._is_entry_rung(rank.rung) and add_region(t)]

    def format_rank(self, trial: Trial, rank: RungRank) -> str:
        """State the score of a paused `trial`, its rank, and any tie or collapse."""
        record, scores = trial.stages[-1], self._table.get_scores(rank.rung)
        score = scores[trial.stages[rank.rung.stage].key]
        tie_count = sum(other == score for other in scores.values()) - 1
        # An evaluation within an epoch stores only its score, which is equal for all collapses.
        stages = (stage for other in self._state.history for stage in other.stages)
        is_collapsed = any(stage.score == score and stage.collapsed for stage in stages)
        notes = ["the score of predicting one state"] * is_collapsed
        notes += [f"tied with {tie_count} other{'s' * (tie_count > 1)}"] * bool(tie_count)
        suffix = f" ({', '.join(notes)})" if notes else ""
        if rank.rung.fraction == STAGE_END:
            position = "its last epoch"
        elif record.max_epochs:
            position = f"epoch {rank.rung.fraction * record.reference_epochs:.2g}"
        else:
            position = f"{format_fraction(rank.rung.fraction)} of its steps"
        return (
            f"{record.name} scored {score:.2f}{suffix} at {position}, "
            f"rank {rank.better_count + 1} of {rank.peer_count}"
            f"{' as cheap' * bool(self._definition.cost)} by expected final score"
        )

    def format_rule(self, trial: Trial, rank: RungRank) -> str:
        """State the rule that keeps `trial` from being promoted."""
        if not (slot_count := self._count_slots(rank)):
            return f"none is promoted until {self._factor} can be compared"
        if rank.better_count >= slot_count:
            return f"only the best 1/{self._factor} are promoted"
        if trial in self._select_top_trials():
            return "too little train_time is left to finish it"
        return f"1/{self._factor} have already been promoted, so only rank 1 is"
