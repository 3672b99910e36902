"""Greedy ensemble selection from validation predictions, and its cross-validated gain.

The method is that of Caruana, Niculescu-Mizil, Crew and Ksikes (2004), "Ensemble selection from
libraries of models": forward selection with replacement. It omits their bagging and their
initialisation with several models, and limits the number of distinct members.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from pssp_opt.data.alphabets import UNLABELLED, reduce_probabilities
from pssp_opt.data.chains import Chains
from pssp_opt.data.folds import assign_folds
from pssp_opt.inference.description import EnsembleGain
from pssp_opt.inference.trained_model import average_probabilities
from pssp_opt.metrics.families import FamilyIds
from pssp_opt.metrics.scores import OBJECTIVES, LabelledPredictions, Ratio
from pssp_opt.metrics.uncertainty import run_paired_tests

Probabilities = NDArray[np.float32]
ChainMask = NDArray[np.bool_]
MixingWeights = dict[int, int]
"""The number of times that each member was selected, by candidate index, in order of selection."""

_FOLD_COUNT = 10
_MIN_STEP_COUNT = 20


def select_greedily(
    candidates: Sequence[Probabilities],
    compute_score: Callable[[Probabilities], float],
    max_members: int,
) -> MixingWeights:
    """Return the weights of up to `max_members` candidates whose mean has a high score.

    Each step adds the candidate that gives the best score, which may be a member already. The
    result is the ensemble after the best step. Ties go to the earlier candidate and step.
    """
    selected: list[int] = []
    step_scores, total = [], np.zeros_like(candidates[0])
    for size in range(1, max(_MIN_STEP_COUNT, 2 * max_members) + 1):
        members = sorted(set(selected))
        eligible = members if len(members) == max_members else range(len(candidates))
        scores = {index: compute_score((total + candidates[index]) / size) for index in eligible}
        selected.append(max(scores, key=scores.__getitem__))
        step_scores.append(scores[selected[-1]])
        total += candidates[selected[-1]]
    counts = Counter(selected[: int(np.argmax(step_scores)) + 1])
    divisor = int(np.gcd.reduce(list(counts.values())))
    return {index: count // divisor for index, count in counts.items()}


@dataclass(frozen=True, eq=False)
class EnsembleSelector:
    """Selects an ensemble from the candidates' predictions of the validation `chains`."""

    chains: Chains
    family_ids: FamilyIds
    probabilities: Sequence[Probabilities]
    """Each candidate's (residues, states) probabilities."""
    seed_groups: Sequence[Sequence[int]]
    """The configs that the winner was chosen from, each as the candidate indices of its seeds. The
    config with the best mean score wins, and its first seed is exported."""
    objective: str
    max_members: int

    def select_members(self, mask: ChainMask | None = None) -> MixingWeights:
        """Select by Q in the objective's states, on the chains in `mask` or else on all.

        Q is also the proxy for SOV, which is too slow to compute for each candidate at each step.
        """
        is_scored = self.chains.labels != UNLABELLED
        if mask is not None:
            is_scored &= np.repeat(mask, self.chains.lengths)
        state_count = 3 if self.objective in OBJECTIVES[3] else 8
        observed = self.chains.get_labels(state_count)[is_scored]
        candidates = (values[is_scored] for values in self.probabilities)
        return select_greedily(
            list(map(reduce_probabilities, candidates) if state_count == 3 else candidates),
            lambda values: int(np.count_nonzero(values.argmax(axis=1) == observed)),
            self.max_members,
        )

    def select_winner(self, mask: ChainMask) -> int:
        """Return the candidate that would be the study's winner on the chains in `mask`."""
        scored_mask = mask[self._labelled_chain_mask]

        def compute_mean_score(seeds: Sequence[int]) -> float:
            ratios = (self._objective_ratios[index] for index in seeds)
            return fmean(Ratio(*(term[scored_mask] for term in ratio)).percent for ratio in ratios)

        return max(self.seed_groups, key=compute_mean_score)[0]

    def estimate_gain(self) -> EnsembleGain | None:
        """Cross-validate the gain over the winner. Return None if there is only one family.

        Each fold is predicted by the ensemble and the winner that the other folds select. The
        study's own winner would be an optimistic baseline, since all the folds selected it. The
        interval treats the folds' selections as fixed.
        """
        is_labelled = self._labelled_chain_mask
        family_count = len(np.unique(self.family_ids[is_labelled]))
        if (fold_count := min(_FOLD_COUNT, family_count)) < 2:
            return None
        folds = np.zeros(len(self.chains), dtype=np.int64)
        folds[is_labelled] = assign_folds(self.family_ids[is_labelled].tolist(), fold_count)
        ensemble, winner = (np.empty_like(self.probabilities[0]) for _ in range(2))
        for fold in range(fold_count):
            rows = np.repeat(folds == fold, self.chains.lengths)
            ensemble[rows] = self.average_members(self.select_members(folds != fold))[rows]
            winner[rows] = self.probabilities[self.select_winner(folds != fold)][rows]
        predictions = {"ensemble": self._label(ensemble), "winner": self._label(winner)}
        (test,) = run_paired_tests(predictions, [self.objective], self.family_ids)
        return {
            "difference": test["difference"],
            "interval": test["interval"],
            "families": family_count,
            "folds": fold_count,
        }

    def average_members(self, weights: MixingWeights) -> Probabilities:
        members = (self.probabilities[index] for index in weights)
        return average_probabilities(members, list(weights.values()))

    def _label(self, probabilities: Probabilities) -> LabelledPredictions:
        return LabelledPredictions.from_probabilities(self.chains, probabilities)

    @cached_property
    def _labelled_chain_mask(self) -> ChainMask:
        return self._label(self.probabilities[0]).n_labelled > 0

    @cached_property
    def _objective_ratios(self) -> list[Ratio]:
        return [self._label(values).ratios[self.objective] for values in self.probabilities]
