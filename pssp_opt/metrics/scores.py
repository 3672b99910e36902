"""Q and SOV scores, recalls and confusion matrices of a set of predictions."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pssp_opt.data.alphabets import STATES, UNLABELLED, reduce_probabilities
from pssp_opt.data.chains import Chains
from pssp_opt.metrics.overlap import compute_sov_terms, encode_pair
from pssp_opt.metrics.score_types import Measure, Scores

OBJECTIVES = {3: ("q3", "sov3"), 8: ("q8", "q3", "sov8", "sov3")}
MEASURES: tuple[Measure, ...] = ("q3", "sov3", "q8", "sov8")


def get_measure(name: str) -> Measure:
    """Return the validated `name` as a `Measure`, so that it can index `Scores`."""
    return {str(measure): measure for measure in MEASURES}[name]


def accuracy(observed: str, predicted: str) -> float:
    """Return one chain's Q in percent, over any alphabet. An observed '?' is not scored."""
    observed_codes, predicted_codes = encode_pair(observed, predicted)
    return float(100 * (observed_codes == predicted_codes)[observed_codes != UNLABELLED].mean())


class Ratio(NamedTuple):
    """A score's per-chain numerators and denominators, which the bootstrap resamples."""

    numerators: NDArray[Any]
    denominators: NDArray[Any]

    @property
    def percent(self) -> float:
        return float(100 * self.numerators.sum() / self.denominators.sum())

    @property
    def by_chain(self) -> NDArray[np.float64]:
        return np.asarray(100 * self.numerators / self.denominators)


@dataclass(frozen=True, eq=False)
class LabelledPredictions:
    """Predicted states, with the chains that hold the observed ones."""

    chains: Chains
    predicted: Mapping[int, NDArray[Any]]
    """(residues,) indices into `STATES`, by state count."""

    @staticmethod
    def from_probabilities(
        chains: Chains, probabilities: NDArray[np.float32]
    ) -> "LabelledPredictions":
        predicted = {3: reduce_probabilities(probabilities).argmax(axis=1)}
        return LabelledPredictions(
            chains, predicted | {probabilities.shape[1]: probabilities.argmax(axis=1)}
        )

    @property
    def state_counts(self) -> list[int]:
        """The state counts, of 3 and 8, that both the labels and the predictions have."""
        return [
            state_count for state_count in self.predicted if state_count <= self.chains.state_count
        ]

    def select(self, mask: NDArray[np.bool_]) -> "LabelledPredictions":
        rows = np.repeat(mask, self.chains.lengths)
        return LabelledPredictions(
            self.chains.select(mask), {n: p[rows] for n, p in self.predicted.items()}
        )

    @cached_property
    def n_labelled(self) -> NDArray[np.int64]:
        return self._count_by_chain(self.chains.labels != UNLABELLED)

    @cached_property
    def ratios(self) -> dict[str, Ratio]:
        """Each measure's `Ratio` over the chains that have a label."""
        ratios, scored = {}, self.n_labelled > 0
        for state_count in self.state_counts:
            observed, predicted = self.chains.get_labels(state_count), self.predicted[state_count]
            correct = self._count_by_chain(observed == predicted)
            overlap, norm = (
                t[scored] for t in compute_sov_terms(observed, predicted, self.chains.lengths)
            )
            ratios[f"q{state_count}"] = Ratio(correct[scored], self.n_labelled[scored])
            ratios[f"sov{state_count}"] = Ratio(overlap / norm, np.ones(len(norm)))
            ratios[f"sov{state_count}_pooled"] = Ratio(overlap, norm)
        return ratios

    def _count_by_chain(self, flags: NDArray[np.bool_]) -> NDArray[np.int64]:
        return np.add.reduceat(flags, self.chains.starts, dtype=np.int64)

    def compute_confusion_matrix(self, state_count: int) -> NDArray[np.int64]:
        """Return residue counts, with a row per observed state and a column per predicted one."""
        observed = self.chains.get_labels(state_count).astype(np.int64)
        cells = (observed * state_count + self.predicted[state_count])[observed != UNLABELLED]
        return np.bincount(cells, minlength=state_count**2).reshape(state_count, state_count)

    def compute_scores(self) -> Scores:
        percent = {name: ratio.percent for name, ratio in self.ratios.items()}
        return {
            "chains": len(self.chains),
            "residues": self.chains.n_labelled,
            "q3": percent.get("q3"),
            "sov3": percent.get("sov3"),
            "sov3_pooled": percent.get("sov3_pooled"),
            "per_state3": self._compute_recalls(3),
            "q8": percent.get("q8"),
            "sov8": percent.get("sov8"),
            "sov8_pooled": percent.get("sov8_pooled"),
            "per_state8": self._compute_recalls(8),
        }

    def _compute_recalls(self, state_count: int) -> dict[str, float | None] | None:
        if state_count not in self.state_counts:
            return None
        return {
            STATES[state_count][code]: float(100 * row[code] / row.sum()) if row.any() else None
            for code, row in enumerate(self.compute_confusion_matrix(state_count))
        }


def score_chains(chains: Chains, probabilities: NDArray[np.float32]) -> Scores:
    """Score (residues, states) probabilities."""
    return LabelledPredictions.from_probabilities(chains, probabilities).compute_scores()
